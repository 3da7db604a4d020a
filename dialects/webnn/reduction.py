"""Operators that combine the elements along axes."""

from typing import ClassVar

from xdsl.ir import Attribute

from pycomp.dialects.core import INT32, INT64, DType, Value, dtype, rank, require
from pycomp.dialects.core.shapes import reduced
from pycomp.dialects.webnn.base import (
    DATA_TYPES,
    FLOATS,
    SUMMABLE,
    Sizes,
    WebNNOp,
    operand,
    require_axes,
)

__all__ = [
    "ArgExtreme",
    "ArgMax",
    "ArgMin",
    "CumulativeSum",
    "ReduceL1",
    "ReduceL2",
    "ReduceLogSum",
    "ReduceLogSumExp",
    "ReduceMax",
    "ReduceMean",
    "ReduceMin",
    "ReduceProduct",
    "ReduceSum",
    "ReduceSumSquare",
    "Reduction",
]


class Reduction(WebNNOp):
    """Reduces all axes by default. With none listed, each element is reduced alone."""

    data_types: ClassVar[tuple[DType, ...]] = FLOATS
    input: Value
    axes: Sizes | None = None
    keep_dimensions: bool = False

    @property
    def reduced_axes(self) -> Sizes:
        return tuple(range(rank(self.input))) if self.axes is None else self.axes

    def infer(self) -> Attribute:
        shape = self.takes(self.input, self.data_types)
        require_axes(self.reduced_axes, len(shape))
        return operand(dtype(self.input), reduced(shape, self.reduced_axes, self.keep_dimensions))


class ReduceL1(Reduction):
    name = "webnn.reduceL1"
    data_types = SUMMABLE


class ReduceProduct(Reduction):
    name = "webnn.reduceProduct"
    data_types = SUMMABLE


class ReduceSum(Reduction):
    name = "webnn.reduceSum"
    data_types = SUMMABLE


class ReduceSumSquare(Reduction):
    name = "webnn.reduceSumSquare"
    data_types = SUMMABLE


class ReduceMax(Reduction):
    name = "webnn.reduceMax"
    data_types = DATA_TYPES


class ReduceMin(Reduction):
    name = "webnn.reduceMin"
    data_types = DATA_TYPES


class ReduceL2(Reduction):
    name = "webnn.reduceL2"


class ReduceLogSum(Reduction):
    name = "webnn.reduceLogSum"


class ReduceLogSumExp(Reduction):
    name = "webnn.reduceLogSumExp"


class ReduceMean(Reduction):
    name = "webnn.reduceMean"


class ArgExtreme(WebNNOp):
    input: Value
    axis: int
    keep_dimensions: bool = False
    output_data_type: DType = INT32

    def infer(self) -> Attribute:
        shape = self.takes(self.input)
        require_axes([self.axis], len(shape))
        require(self.output_data_type in (INT32, INT64), "gives int32 or int64")
        return operand(self.output_data_type, reduced(shape, [self.axis], self.keep_dimensions))


class ArgMax(ArgExtreme):
    name = "webnn.argMax"


class ArgMin(ArgExtreme):
    name = "webnn.argMin"


class CumulativeSum(WebNNOp):
    name = "webnn.cumulativeSum"
    input: Value
    axis: int
    exclusive: bool = False
    reversed: bool = False

    def infer(self) -> Attribute:
        require_axes([self.axis], len(self.takes(self.input, SUMMABLE)))
        return self.input.type
