"""Quantized models on OpenVINO's integer kernels, which only a FakeQuantize layer unlocks.

A CPU without VNNI adds pairs of 8-bit products in 16 bits, and saturates. That cannot happen to
unsigned activations and weights within ±64; for anything else the user has to ask.
"""

from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import OpResult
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
from pycomp.passes.rewrite import Rules, sweep

SAFE_WEIGHT = 64
LEVELS = 256


@dataclass(frozen=True)
class UseInt8Kernels(ModulePass):
    """Run quantized products on integer kernels where those are exact on any CPU."""

    name = "use-int8-kernels"
    inexact: bool = False
    """Use them also where a CPU without VNNI may saturate."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        found = [
            each
            for each in program.operations(program.body(op))
            if isinstance(each, onnx.DequantizeLinear | onnx.MatMulInteger)
        ]
        if not found:
            return
        # The plugin carries quantization far through a graph, so it is all or nothing.
        as_integers = self.inexact or all(
            _is_safe(each) for each in found if isinstance(each, onnx.DequantizeLinear)
        )
        products = any_products if self.inexact else safe_products
        sweep(products + (integer_steps if as_integers else float_steps), op)


def _is_safe(op: onnx.DequantizeLinear) -> bool:
    if dtype(op.x).bits != 8:
        return True
    if (data := constant(op.x)) is not None:
        return len(data.shape) < 2 or (data.dtype is INT8 and _is_small(data))
    return dtype(op.x) is UINT8 and not _is_second_factor(op.result)


def _is_small(weights: TensorData) -> bool:
    return max(map(abs, weights.extremes())) <= SAFE_WEIGHT


def _is_second_factor(value: Value) -> bool:
    """Whether activations stand where weights do, at once or after being moved about."""
    for use in value.uses:
        user = use.operation
        if isinstance(user, onnx.MatMul | onnx.Gemm | onnx.Convolution) and use.index == 1:
            return True
        moves = isinstance(user, onnx.Movement | onnx.Concat)
        if isinstance(user, onnx.Attention) or (
            moves and any(map(_is_second_factor, user.results))
        ):
            return True
    return False


integer_steps, float_steps, safe_products, any_products = Rules(), Rules(), Rules(), Rules()


def _round_trip(op: onnx.DequantizeLinear) -> tuple[Value, float, float, float] | None:
    """For a pair that quantizes and dequantizes alike: x, the scale, and the range of steps."""
    first = producer(op.x, onnx.QuantizeLinear)
    if first is None or first.to not in (INT8, UINT8) or dtype(op.result) is not FLOAT32:
        return None
    scale = scalar(op.scale)
    zero, other = (
        0 if each.zero_point is None else scalar(each.zero_point) for each in (op, first)
    )
    if scale is None or scale <= 0 or scale != scalar(first.scale) or zero is None or zero != other:
        return None
    low, high = first.to.bounds
    return (first.x, scale, low - zero, high - zero) if dtype(first.x) is FLOAT32 else None


@integer_steps
def fake_quantize(op: onnx.DequantizeLinear, emit: onnx.Builder) -> Value | None:
    if (pair := _round_trip(op)) is None:
        return None
    x, scale, low, high = pair
    if not isinstance(x, OpResult):  # an input may hold ties, which FakeQuantize rounds otherwise
        x = emit.mul(_steps(emit, x, emit.like(scale, x)), scale)
    return _fake_quantize(emit, x, low * scale, high * scale)


@float_steps
def stay_in_floats(op: onnx.DequantizeLinear, emit: onnx.Builder) -> Value | None:
    if (pair := _round_trip(op)) is None:
        return None
    x, scale, low, high = pair
    return emit.mul(emit.clip(_steps(emit, x, emit.like(scale, x)), low, high), scale)


def _steps(emit: onnx.Builder, x: Value, scale: Value) -> Value:
    """Exact division is slow, and pointless for a value whose last bit is rounding error."""
    quotient = emit.mul(x, emit.div(1, scale)) if isinstance(x, OpResult) else emit.div(x, scale)
    return emit(onnx.Round(quotient))


def _fake_quantize(emit: onnx.Builder, x: Value, low: float, high: float) -> Value:
    ends = [emit.like(end, x) for end in (low, high)]
    return emit(ngraph.FakeQuantize(x, ends[0], ends[1], ends[0], ends[1], LEVELS))


@safe_products
def safe_product(op: onnx.Cast, emit: onnx.Builder) -> Value | None:
    weights = _centred_weights(op)
    return _product(emit, op, weights) if weights and _is_small(weights) else None


@any_products
def any_product(op: onnx.Cast, emit: onnx.Builder) -> Value | None:
    weights = _centred_weights(op)
    return weights and _product(emit, op, weights)


def _centred_weights(op: onnx.Cast) -> TensorData | None:
    """The int8 matrix of a MatMulInteger whose sums this op reads as floats."""
    sums = producer(op.input, onnx.MatMulInteger)
    if sums is None or op.to is not FLOAT32 or rank(sums.b) != 2 or 0 in shape(sums.b):
        return None
    weights = constant(sums.b)
    zero = 0 if sums.b_zero_point is None else scalar(sums.b_zero_point)
    if weights is None or zero is None:
        return None
    low, high = weights.extremes()
    if low - zero < INT8.bounds[0] or high - zero > INT8.bounds[1]:
        return None
    return (weights - zero if zero else weights).astype(INT8)


def _product(emit: onnx.Builder, op: onnx.Cast, weights: TensorData) -> Value | None:
    """As a convolution, whose integer kernel is as quick with VNNI and twice as quick without."""
    sums = producer(op.input, onnx.MatMulInteger)
    assert sums is not None
    if dtype(sums.a) is not UINT8 or (
        sums.a_zero_point and shape(sums.a_zero_point)[-1:] not in ((), (1,))
    ):
        return None
    zero = sums.a_zero_point and emit.cast(sums.a_zero_point, FLOAT32)
    source = producer(sums.a, onnx.DynamicQuantizeLinear)
    if source and sums.a is source.result:
        offset = emit.cast(source.results[2], FLOAT32)
        steps = emit.add(_steps(emit, source.x, source.results[1]), offset)
    else:
        steps = emit.cast(sums.a, FLOAT32)
    inputs, outputs = weights.shape
    rows = emit.reshape(
        _fake_quantize(emit, steps, 0, LEVELS - 1), [1, 1, product(shape(steps)[:-1]), inputs]
    )
    filters = emit.constant(weights.transpose((1, 0)).reshape([outputs, inputs, 1, 1]))
    # The plugin knows integer weights by their scale, so they get one.
    scaled = emit(
        ngraph.Multiply(
            emit(ngraph.Convert(filters, FLOAT32)), emit.like(np.ones((outputs, 1, 1, 1)), steps)
        )
    )
    image = emit(
        onnx.Conv(
            emit.transpose(rows, (0, 3, 1, 2)),
            scaled,
            strides=(1, 1),
            dilations=(1, 1),
            pads=(0,) * 4,
        )
    )
    y = emit.reshape(emit.transpose(image, (0, 2, 3, 1)), shape(op.result))
    return y if zero is None else emit.sub(y, emit.mul(zero, weights.array().sum(0)))
