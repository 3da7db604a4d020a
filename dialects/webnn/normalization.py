"""Softmax and the normalizations."""

from collections.abc import Sequence
from typing import Literal

from xdsl.ir import Attribute

from pycomp.dialects.core import Value
from pycomp.dialects.webnn.base import (
    FLOATS,
    Sizes,
    WebNNOp,
    require_axes,
    require_like,
)

__all__ = ["BatchNormalization", "InstanceNormalization", "LayerNormalization", "Softmax"]


class Softmax(WebNNOp):
    name = "webnn.softmax"
    input: Value
    axis: int

    def infer(self) -> Attribute:
        require_axes([self.axis], len(self.takes(self.input, FLOATS)))
        return self.input.type


class BatchNormalization(WebNNOp):
    name = "webnn.batchNormalization"
    input: Value
    mean: Value
    variance: Value
    scale: Value | None = None
    bias: Value | None = None
    axis: int = 1
    epsilon: float = 1e-5

    def infer(self) -> Attribute:
        return _normalized(self, [self.axis])


class InstanceNormalization(WebNNOp):
    name = "webnn.instanceNormalization"
    input: Value
    scale: Value | None = None
    bias: Value | None = None
    epsilon: float = 1e-5
    layout: Literal["nchw", "nhwc"] = "nchw"

    def infer(self) -> Attribute:
        self.takes(self.input, rank=4)
        return _normalized(self, [self.layout.index("c")])


class LayerNormalization(WebNNOp):
    """Normalizes all axes but the first by default."""

    name = "webnn.layerNormalization"
    input: Value
    scale: Value | None = None
    bias: Value | None = None
    axes: Sizes | None = None
    epsilon: float = 1e-5

    def infer(self) -> Attribute:
        all_but_first = range(1, len(self.takes(self.input)))
        return _normalized(self, all_but_first if self.axes is None else self.axes)


def _normalized(op: WebNNOp, parameter_axes: Sequence[int]) -> Attribute:
    input, *parameters = op.slots
    assert input is not None
    shape = op.takes(input, FLOATS)
    require_axes(parameter_axes, len(shape))
    for field, value in zip(op.operand_fields[1:], parameters, strict=False):
        require_like(value, input, [shape[axis] for axis in parameter_axes], field.name)
    return input.type
