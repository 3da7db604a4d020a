"""Quantized models on OpenVINO's integer kernels, which only a FakeQuantize layer unlocks.

A CPU without VNNI adds pairs of 8-bit products in 16 bits, and saturates. That cannot happen to
unsigned activations and weights within ±64; for anything else the user has to ask.
"""

from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from pycomp.dialects import ngraph, onnx
from pycomp.dialects.core import (
    FLOAT32,
    INT8,
    UINT8,
    TensorData,
    Value,
    constant,
    dtype,
    producer,
    product,
    program,
    rank,
    scalar,
    shape,
)
from pycomp.passes.last_bits import may_hold_ties
from pycomp.passes.rewrite import Rules, sweep

SAFE_WEIGHT = 64
LEVELS = 256

Quantized = onnx.DequantizeLinear | onnx.MatMulInteger | onnx.ConvInteger
on_integers, on_floats = Rules(), Rules()


@dataclass(frozen=True)
class UseInt8Kernels(ModulePass):
    """Run a quantized model on integer kernels, if those are exact for it on any CPU."""

    name = "use-ngraph-int8-kernels"
    inexact: bool = False
    """Use them even where a CPU without VNNI may saturate."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        ops = program.operations(program.body(op))
        # One FakeQuantize makes the plugin look for integers everywhere: it is all or nothing.
        if quantized := [each for each in ops if isinstance(each, Quantized)]:
            sweep(on_integers if self.inexact or all(map(_is_safe, quantized)) else on_floats, op)


def _is_safe(op: Quantized) -> bool:
    if not isinstance(op, onnx.DequantizeLinear):
        return dtype(op.operands[0]) is UINT8 and _are_small_weights(op.operands[1])
    if dtype(op.x).bits != 8:
        return True
    if _is_second_factor(op.result):
        return _are_small_weights(op.x)
    return dtype(op.x) is UINT8 or _is_looked_up(op.x)


def _are_small_weights(value: Value) -> bool:
    data = constant(value)
    return data is not None and data.dtype is INT8 and max(map(abs, data.extremes())) <= SAFE_WEIGHT


def _is_looked_up(value: Value) -> bool:
    """Whether these are rows of an embedding table."""
    rows = producer(value, onnx.Gather)
    return rows is not None and constant(rows.data) is not None


def _is_second_factor(value: Value) -> bool:
    """Whether it stands where weights do, at once or after being moved about."""

    def multiplies(user: Operation, index: int) -> bool:
        if isinstance(user, onnx.Movement | onnx.Concat):
            return any(map(_is_second_factor, user.results))
        return index > 0 and isinstance(
            user, onnx.MatMul | onnx.Gemm | onnx.Convolution | onnx.Attention
        )

    return any(multiplies(use.operation, use.index) for use in value.uses)


def _round_trip(op: onnx.DequantizeLinear) -> tuple[Value, float, float, float] | None:
    """For a pair that quantizes and dequantizes alike: x, the scale, and the range of steps."""
    first = producer(op.x, onnx.QuantizeLinear)
    if first is None or first.to not in (INT8, UINT8) or dtype(op.result) is not FLOAT32:
        return None
    scale = scalar(op.scale)
    zero, other = (scalar(each.zero_point) if each.zero_point else 0 for each in (op, first))
    if scale is None or scale <= 0 or scale != scalar(first.scale) or zero is None or zero != other:
        return None
    low, high = first.to.bounds
    return (first.x, scale, low - zero, high - zero) if dtype(first.x) is FLOAT32 else None


@on_integers
def fake_quantize(op: onnx.DequantizeLinear, emit: onnx.Builder) -> Value | None:
    if (pair := _round_trip(op)) is None:
        return None
    x, scale, low, high = pair
    if may_hold_ties(x, scale):  # FakeQuantize rounds them otherwise
        x = emit.mul(_steps(emit, x, emit.like(scale, x)), scale)
    return _fake_quantize(emit, x, low * scale, high * scale)


@on_floats
def round_in_floats(op: onnx.DequantizeLinear, emit: onnx.Builder) -> Value | None:
    if (pair := _round_trip(op)) is None:
        return None
    x, scale, low, high = pair
    return emit.mul(emit.clip(_steps(emit, x, emit.like(scale, x)), low, high), scale)


@on_integers
def dynamic_steps(op: onnx.DynamicQuantizeLinear, emit: onnx.Builder) -> list[Value] | None:
    if may_hold_ties(op.x):
        return None
    axes = tuple(range(rank(op.x)))
    low = emit.min(emit(onnx.ReduceMin(op.x, axes=axes, keepdims=False)), 0)
    high = emit.max(emit(onnx.ReduceMax(op.x, axes=axes, keepdims=False)), 0)
    scale = emit.where(emit.less(low, high), emit.div(emit.sub(high, low), op.levels), 1)
    zero = _steps(emit, emit(onnx.Abs(low)), scale)
    steps = _fake_quantize(emit, emit.add(_steps(emit, op.x, scale), zero), 0, op.levels)
    return [emit.cast(steps, UINT8), scale, emit.cast(zero, UINT8)]


def _steps(emit: onnx.Builder, x: Value, scale: Value) -> Value:
    is_exact = may_hold_ties(x, scalar(scale))
    return emit(onnx.Round(emit.div(x, scale) if is_exact else emit.mul(x, emit.div(1, scale))))


def _fake_quantize(emit: onnx.Builder, x: Value, low: float, high: float) -> Value:
    least, most = emit.like(low, x), emit.like(high, x)
    return emit(ngraph.FakeQuantize(x, least, most, least, most, LEVELS))


@on_integers
def integer_product(op: onnx.Cast, emit: onnx.Builder) -> Value | None:
    """A MatMulInteger whose sums are read as floats."""
    sums = producer(op.input, onnx.MatMulInteger)
    if sums is None or op.to is not FLOAT32 or (weights := _centred_weights(sums)) is None:
        return None
    zero = sums.a_zero_point
    if dtype(sums.a) is not UINT8 or (zero and product(shape(zero)[-1:]) != 1):
        return None
    totals = weights.array().sum(0)
    if zero and 2 * LEVELS * abs(totals).max() > FLOAT32.exact_integers[1]:
        return None  # the zero point's share would cancel against sums that are rounded already
    y = emit.reshape(_rows_times(emit, _unsigned_steps(emit, sums.a), weights), shape(op.result))
    return emit.sub(y, emit.mul(emit.cast(zero, FLOAT32), totals)) if zero else y


def _centred_weights(op: onnx.MatMulInteger) -> TensorData | None:
    """The constant matrix less its zero point, if that is int8."""
    weights, zero = constant(op.b), scalar(op.b_zero_point) if op.b_zero_point else 0
    if weights is None or zero is None or rank(op.b) != 2 or not weights.size:
        return None
    low, high = weights.extremes()
    if low - zero < INT8.bounds[0] or high - zero > INT8.bounds[1]:
        return None
    return (weights - zero if zero else weights).astype(INT8)


def _unsigned_steps(emit: onnx.Builder, quantized: Value) -> Value:
    """The integers as floats that the plugin knows to be 8-bit."""
    cast = producer(quantized, onnx.Cast)
    steps = producer(cast.input, ngraph.FakeQuantize) if cast else None
    if steps and (scalar(steps.output_low), scalar(steps.output_high)) == (0, LEVELS - 1):
        return steps.result
    return _fake_quantize(emit, emit.cast(quantized, FLOAT32), 0, LEVELS - 1)


def _rows_times(emit: onnx.Builder, x: Value, weights: TensorData) -> Value:
    """As a convolution, whose integer kernel is twice as quick as MatMul's without VNNI."""
    inputs, outputs = weights.shape
    rows = emit.reshape(x, [1, 1, product(shape(x)[:-1]), inputs])
    stored = emit.constant(weights.transpose((1, 0)).reshape([outputs, inputs, 1, 1]))
    # The plugin knows integer weights by their scale, so they get one.
    ones = emit.like(np.ones((outputs, 1, 1, 1)), x)
    filters = emit(ngraph.Multiply(emit(ngraph.Convert(stored, FLOAT32)), ones))
    image = emit.transpose(rows, (0, 3, 1, 2))
    sums = emit(onnx.Conv(image, filters, strides=(1, 1), dilations=(1, 1), pads=(0,) * 4))
    return emit.transpose(sums, (0, 2, 3, 1))
