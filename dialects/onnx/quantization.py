"""Linear quantization, and products of quantized integers."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np
from xdsl.ir import Attribute, Block

from pycomp.dialects import core
from pycomp.dialects.core import (
    FLOAT32,
    FLOAT64,
    INT8,
    INT32,
    UINT8,
    Array,
    DType,
    TensorData,
    Value,
    broadcast,
    common_dtype,
    dtype,
    rank,
    require,
    shape,
    static_shape,
    tensor,
)
from pycomp.dialects.core.dims import ceildiv
from pycomp.dialects.core.dtypes import convert
from pycomp.dialects.core.shapes import matmul_shape, unify_shapes, with_size
from pycomp.dialects.onnx.base import OnnxOp
from pycomp.dialects.onnx.convolution import Conv
from pycomp.dialects.onnx.windows import AutoPad

__all__ = [
    "ConvInteger",
    "DequantizeLinear",
    "DynamicQuantizeLinear",
    "MatMulInteger",
    "Quantization",
    "QuantizeLinear",
]


class Quantization(OnnxOp):
    """Has a scale and a zero point for the whole of `x`, for each index of `axis`, or by blocks.

    They are scalars, vectors, or have the shape of `x` with one entry for every `block_size`
    elements along `axis`, where the last block may be short.
    """

    x: Value
    scale: Value
    zero_point: Value | None = None
    _: KW_ONLY
    axis: int = 1
    """Never negative. It means nothing beside a scalar scale."""
    block_size: int = 0

    def scale_shape(self) -> core.Shape:
        """The scale's shape at the rank of `x`. Unless it is blocked, that broadcasts."""
        if self.block_size:
            return shape(self.scale)
        ones = (1,) * rank(self.x)
        return with_size(ones, self.axis, shape(self.scale)[0]) if rank(self.scale) else ones

    def blocks(self) -> tuple[core.Shape, core.Shape]:
        """The shapes of `x`, padded to whole blocks, and of the scale, with an axis for a block."""
        dims = shape(self.scale)
        before, after = dims[: self.axis + 1], dims[self.axis + 1 :]
        return (*before, self.block_size, *after), (*before, 1, *after)

    def _check_granularity(self) -> None:
        dims, given = shape(self.x), shape(self.scale)
        require(dtype(self.scale).is_float, "the scale must be a float")
        require(self.block_size >= 0, "block_size must not be negative")
        if self.zero_point is not None:
            unify_shapes(given, shape(self.zero_point), "the scale's and the zero point's shapes")
        if given or self.block_size:
            require(0 <= self.axis < len(dims), f"axis {self.axis} is out of range")
            length = dims[self.axis]
            needed = (
                with_size(dims, self.axis, ceildiv(length, self.block_size))
                if self.block_size
                else (length,)
            )
            unify_shapes(given, needed, "the scale's shape and the one that it needs")

    def _spread(self, parameter: Array, x: Array) -> Array:
        """A scale or zero point that broadcasts to `x`."""
        if self.block_size:
            return parameter.take(np.arange(x.shape[self.axis]) // self.block_size, self.axis)
        trailing = x.ndim - self.axis - 1 if parameter.ndim else 0
        return parameter.reshape(parameter.shape + (1,) * trailing)


class QuantizeLinear(Quantization):
    """`x / scale`, rounded to even, plus the zero point, saturated."""

    name = "onnx.QuantizeLinear"
    _: KW_ONLY
    to: DType
    saturate: bool = True
    """For 8-bit floats: whether what is too large becomes the largest value."""

    def infer(self) -> Attribute:
        self._check_granularity()
        common_dtype(self.x, self.scale)
        require(self.to.is_integer or self.to.is_float, f"cannot quantize to {self.to}")
        if self.zero_point is not None:
            require(dtype(self.zero_point) is self.to, f"the zero point must be {self.to}")
        return tensor(self.to, shape(self.x))

    def evaluate(self, x: Array, scale: Array, zero_point: Array | None) -> Array:
        steps = convert(np.asarray(x / self._spread(scale, x)), dtype(self.x)).astype(np.float64)
        steps = np.rint(steps) if self.to.is_integer else steps
        steps = steps if zero_point is None else steps + self._spread(zero_point, x)
        return np.clip(steps, *self.to.bounds) if self.saturate or self.to.is_integer else steps


class DequantizeLinear(Quantization):
    """`(x - zero_point) * scale`, of the scale's type."""

    name = "onnx.DequantizeLinear"
    dequantizes = True

    def infer(self) -> Attribute:
        self._check_granularity()
        element = common_dtype(self.x, self.zero_point)
        require(element.is_integer or element.is_float, f"cannot dequantize {element}")
        return tensor(dtype(self.scale), shape(self.x))

    def evaluate(self, x: Array, scale: Array, zero_point: Array | None) -> Array:
        steps = x.astype(scale.dtype)
        steps = steps if zero_point is None else steps - self._spread(zero_point, x)
        return np.asarray(steps * self._spread(scale, x))

    def defer(self, x: TensorData, scale: TensorData, zero_point: TensorData | None) -> TensorData:
        wide = FLOAT64 if scale.dtype is FLOAT64 else FLOAT32
        dims, aligned = self.blocks() if self.block_size else (x.shape, self.scale_shape())
        padded = x.shape
        if self.block_size and (short := -x.shape[self.axis] % self.block_size):
            x = x.pad([(0, short * (axis == self.axis)) for axis in range(len(x.shape))])
            padded = x.shape
        steps = x.reshape(dims).astype(wide)
        if zero_point is not None:
            steps -= zero_point.reshape(aligned).astype(wide)
        values = (steps * scale.reshape(aligned).astype(wide)).astype(scale.dtype).reshape(padded)
        if self.block_size:
            return values.slice(self.axis, 0, static_shape(self.x)[self.axis])
        return values


class DynamicQuantizeLinear(OnnxOp):
    """Gives uint8 values, their scale and their zero point, for the range of `x` and 0."""

    name = "onnx.DynamicQuantizeLinear"
    levels: ClassVar[int] = 255
    x: Value

    def infer(self) -> list[Attribute]:
        require(dtype(self.x) is FLOAT32, "takes float32")
        return [tensor(UINT8, shape(self.x)), tensor(FLOAT32, ()), tensor(UINT8, ())]

    def evaluate(self, x: Array) -> list[Any]:
        low, high = x.min(initial=0), x.max(initial=0)
        scale = (high - low) / np.float32(self.levels) if high > low else np.float32(1)
        zero_point = np.clip(np.rint(-low / scale), 0, self.levels)
        return [np.clip(np.rint(x / scale) + zero_point, 0, self.levels), scale, zero_point]


class MatMulInteger(OnnxOp):
    """The product of 8-bit integers less their zero points, each of which broadcasts to its own."""

    name = "onnx.MatMulInteger"
    a: Value
    b: Value
    a_zero_point: Value | None = None
    b_zero_point: Value | None = None

    def infer(self) -> Attribute:
        _check_integers(self.a, self.a_zero_point, shape(self.a))
        _check_integers(self.b, self.b_zero_point, shape(self.b))
        return tensor(INT32, matmul_shape(shape(self.a), shape(self.b)))

    def evaluate(self, a: Array, b: Array, a_zero: Array | None, b_zero: Array | None) -> Array:
        return np.asarray(_centred(a, a_zero) @ _centred(b, b_zero)).astype(np.int64)


class ConvInteger(OnnxOp):
    """Conv of 8-bit integers less their zero points. The weight may have one for each filter."""

    name = "onnx.ConvInteger"
    x: Value
    w: Value
    x_zero_point: Value | None = None
    w_zero_point: Value | None = None
    _: KW_ONLY
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    pads: tuple[int, ...] = ()
    group: int = 1
    auto_pad: AutoPad = "NOTSET"

    def infer(self) -> Attribute:
        _check_integers(self.x, self.x_zero_point, ())
        _check_integers(self.w, self.w_zero_point, shape(self.w)[:1])
        return tensor(INT32, shape(self._in_float().result))

    def evaluate(self, x: Array, w: Array, x_zero: Array | None, w_zero: Array | None) -> Array:
        w_zero = None if w_zero is None else w_zero.reshape(-1, *(1,) * (w.ndim - 1))
        sums = self._in_float().evaluate(_centred(x, x_zero), _centred(w, w_zero), None)
        return sums.astype(np.int64)

    def _in_float(self) -> Conv:
        """A Conv of the same geometry, outside any program."""
        stand_ins = Block(arg_types=[tensor(FLOAT64, shape(each)) for each in (self.x, self.w)])
        return Conv(*stand_ins.args, **self.settings())


def _check_integers(x: Value, zero_point: Value | None, widest: Sequence[core.Dim]) -> None:
    require(common_dtype(x, zero_point) in (INT8, UINT8), "takes 8-bit integers")
    if zero_point is not None:
        spread = broadcast(widest, shape(zero_point))
        unify_shapes(
            widest, spread, "a zero point's shape, broadcast, and the sizes that it covers"
        )


def _centred(x: Array, zero_point: Array | None) -> Array:
    """As float64, which holds the sums exactly and which numpy multiplies far faster."""
    return x.astype(np.float64) - (0 if zero_point is None else zero_point)
