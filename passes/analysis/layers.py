"""Which ops are layers with float weights? Each is seen as one matrix that multiplies rows."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from xdsl.ir import Operation

from pycomp.dialects import onnx
from pycomp.dialects.core import Array, TensorData, Value, constant, dtype, producer, rank, shape

__all__ = ["Kind", "Layer", "layer_of"]

Kind: TypeAlias = Literal["product", "convolution", "grouped", "depthwise", "transposed", "table"]


@dataclass(frozen=True, eq=False)
class Layer:
    """For a convolution, a row is the patch of the input that one output position reads."""

    op: onnx.OnnxOp
    kind: Kind
    matrix: TensorData
    """[outputs, channels of one group * taps]. A table's rows count as outputs."""
    groups: int = 1
    taps: int = 1
    """The size of a convolution's kernel."""

    @property
    def weight_index(self) -> int:
        """Which operand the weights are."""
        return 0 if self.kind == "table" else 1

    @property
    def input(self) -> Value | None:
        """The operand whose rows the matrix multiplies, if the result is just that and a bias."""
        op = self.op
        is_odd_gemm = isinstance(op, onnx.Gemm) and (op.trans_a or op.alpha != 1)
        return None if is_odd_gemm or self.kind in ("transposed", "table") else op.operands[0]

    @property
    def channel_axis(self) -> int:
        """Of the input and of the result."""
        return 1 if isinstance(self.op, onnx.Convolution) else -1

    @property
    def is_padded(self) -> bool:
        return isinstance(self.op, onnx.Conv) and (any(self.op.pads) or not self.op.pads)

    def along_channels(self, vector: Array) -> Array:
        """A number for each channel, shaped to broadcast to the input or to the result."""
        trailing = rank(self.op.result) - 2 if self.channel_axis == 1 else 0
        return vector.reshape(-1, *(1,) * trailing)

    def by_group(self, per_channel: Array) -> Array:
        """A number for each input channel, as [groups, 1, columns of the matrix]."""
        return per_channel.repeat(self.taps).reshape(self.groups, 1, -1)

    def as_operand(self, matrix: Array) -> Array:
        """A matrix like the layer's, in the shape that the op takes its weights in."""
        op, dims = self.op, tuple(map(int, shape(self.op.operands[self.weight_index])))
        if self.kind == "transposed":
            return matrix.reshape(dims[1], dims[0], *dims[2:]).swapaxes(0, 1)
        return matrix.T if reads_outputs_last(op) else matrix.reshape(dims)

    def some_rows(self, x: Array, count: int, random: np.random.Generator) -> Array:
        """Up to `count` rows of an input, as [rows, channels * taps]."""
        op = self.op
        if not isinstance(op, onnx.Conv):
            rows = x.reshape(-1, x.shape[-1])
            return rows[random.choice(len(rows), min(count, len(rows)), replace=False)]
        windows = op.windows(x.shape[2:])
        sizes = (len(x), *(max(int(window.steps), 0) for window in windows))
        picks = random.choice(math.prod(sizes), min(count, math.prod(sizes)), replace=False)
        images, *steps = np.unravel_index(picks, sizes)
        places, inside = [], np.array(True)
        for axis, (window, step) in enumerate(zip(windows, steps, strict=True)):
            others = tuple(1 + each for each in range(len(windows)) if each != axis)
            place = np.expand_dims(window.positions()[step], others)
            places.append(place.clip(0, int(window.size) - 1))
            inside = inside & (place == places[-1])
        images = images.reshape(-1, *(1,) * len(windows))
        patches = np.moveaxis(x, 1, -1)[images, *places] * inside[..., None]
        return np.moveaxis(patches, -1, 1).reshape(len(picks), x.shape[1] * self.taps)


def layer_of(op: Operation) -> Layer | None:
    """None for other ops, and for weights that are computed, empty or quantized already."""
    if isinstance(op, onnx.Gather):
        table = _float_weights(op.data) if op.axis == 0 and rank(op.data) == 2 else None
        return Layer(op, "table", table) if table else None
    if isinstance(op, onnx.MatMul | onnx.Gemm):
        if rank(op.b) != 2 or (weights := _float_weights(op.b)) is None:
            return None
        return Layer(
            op, "product", weights.transpose((1, 0)) if reads_outputs_last(op) else weights
        )
    if not isinstance(op, onnx.Convolution) or (weights := _float_weights(op.weight)) is None:
        return None
    taps = math.prod(weights.shape[2:])
    kind: Kind = "convolution" if op.group == 1 else "grouped"
    if isinstance(op, onnx.ConvTranspose):
        if op.group != 1:
            return None
        kind, weights = "transposed", weights.transpose((1, 0, *range(2, len(weights.shape))))
    elif op.group > 1 and weights.shape[1] == 1:
        kind = "depthwise"
    return Layer(
        op, kind, weights.reshape([weights.shape[0], weights.shape[1] * taps]), op.group, taps
    )


def reads_outputs_last(op: Operation) -> bool:
    """Whether it takes its weights as [inputs, outputs]."""
    return isinstance(op, onnx.MatMul) or (isinstance(op, onnx.Gemm) and not op.trans_b)


def _float_weights(value: Value) -> TensorData | None:
    """A constant, also behind the transpose or the widening cast that folding leaves."""
    if (swap := producer(value, onnx.Transpose)) and swap.perm == (1, 0):
        return (weights := _float_weights(swap.data)) and weights.transpose((1, 0))
    cast = producer(value, onnx.Cast)
    data = constant(cast.input if cast and cast.to.holds(dtype(cast.input)) else value)
    return data if data and data.size and data.dtype.is_float and data.dtype.bits >= 16 else None
