"""Layers on rounded activations, in the forms that reach OpenVINO's fastest integer kernels."""

import numpy as np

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
    rank,
    scalar,
    shape,
    sole_producer,
    users,
)
from pycomp.dialects.core.matching import constant_last
from pycomp.passes.analysis.storage import Stored, centred, stored, uniform
from pycomp.passes.rewrite import Rules

LEVELS = 256
_FEWEST_ROWS = 8
"""With fewer, a product waits for its weights, and MatMul's kernel is as quick as any."""

integer_layers = Rules()


def fake_quantize(emit: onnx.Builder, x: Value, low: float, high: float) -> Value:
    least, most = emit.like(low, x), emit.like(high, x)
    return emit(ngraph.FakeQuantize(x, least, most, least, most, LEVELS))


@integer_layers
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
    ones = TensorData.of(np.ones(weights.shape[1]), FLOAT32)  # the plugin wants a scale
    y = _rows_times(emit, _unsigned_steps(emit, sums.a), weights.transpose((1, 0)), ones)
    y = emit.reshape(y, shape(op.result))
    return emit.sub(y, emit.mul(_as_floats(emit, zero), totals)) if zero else y


def _centred_weights(op: onnx.MatMulInteger) -> TensorData | None:
    """The constant matrix less its zero point, if that is int8."""
    if rank(op.b) != 2 or (weight := centred(op.b, op.b_zero_point)) is None:
        return None
    if weight.codes.dtype is INT8 and uniform(weight.zero_points) == 0:
        return weight.codes
    low, high = weight.step_range()
    return weight.steps().astype(INT8) if INT8.bounds[0] <= low and high <= INT8.bounds[1] else None


def _as_floats(emit: onnx.Builder, zero: Value) -> Value:
    """An unsigned zero point. One from a DynamicQuantizeLinear was a float before."""
    cast = producer(zero, onnx.Cast)
    clip = producer(cast.input, onnx.Clip) if cast and dtype(cast.input) is FLOAT32 else None
    is_whole = clip and producer(clip.input, onnx.Round)
    if clip and is_whole and (scalar(clip.min), scalar(clip.max)) == UINT8.bounds:
        return clip.result
    return emit.cast(zero, FLOAT32)


def _unsigned_steps(emit: onnx.Builder, quantized: Value) -> Value:
    """The integers as floats that the plugin knows to be 8-bit."""
    cast = producer(quantized, onnx.Cast)
    steps = producer(cast.input, ngraph.FakeQuantize) if cast else None
    if steps and (scalar(steps.output_low), scalar(steps.output_high)) == (0, LEVELS - 1):
        return steps.result
    return fake_quantize(emit, emit.cast(quantized, FLOAT32), 0, LEVELS - 1)


@integer_layers
def product_with_bias(op: onnx.Add, emit: onnx.Builder) -> Value | None:
    y, bias = constant_last(op)
    matmul = sole_producer(y, onnx.MatMul)
    return _linear(emit, matmul, bias) if matmul and _is_bias(bias, y) else None


@integer_layers
def product_alone(op: onnx.MatMul | onnx.Gemm, emit: onnx.Builder) -> Value | None:
    if isinstance(op, onnx.Gemm):
        is_plain = op.alpha == op.beta == 1 and not op.trans_a
        return (
            _linear(emit, op, op.c)
            if is_plain and (not op.c or _is_bias(op.c, op.result))
            else None
        )
    match users(op.result):
        case [onnx.Add() as add] if _is_bias(constant_last(add)[1], op.result):
            return None  # `product_with_bias` takes both
    return _linear(emit, op, None)


def _is_bias(value: Value, y: Value) -> bool:
    return constant(value) is not None and shape(value) == shape(y)[-1:]


def _linear(emit: onnx.Builder, op: onnx.MatMul | onnx.Gemm, bias: Value | None) -> Value | None:
    if not producer(op.a, ngraph.FakeQuantize) or rank(op.b) != 2 or not (weight := stored(op.b)):
        return None
    if isinstance(rows := product(shape(op.a)[:-1]), int) and rows < _FEWEST_ROWS:
        return None
    has_outputs_first = isinstance(op, onnx.Gemm) and op.trans_b
    weight = weight if has_outputs_first else weight.transpose((1, 0))
    if (scales := _scales(weight)) is None:
        return None
    return emit.reshape(_rows_times(emit, op.a, weight.codes, scales, bias), shape(op.result))


def _scales(weight: Stored) -> TensorData | None:
    """One for each output, if the weight is int8 with no zero point and its outputs come first."""
    if weight.codes.dtype is not INT8 or weight.rounded_to is not FLOAT32:
        return None
    parameters = weight.per_index(0) if uniform(weight.zero_points) == 0 else None
    return parameters and parameters[0]


def _rows_times(
    emit: onnx.Builder, x: Value, codes: TensorData, scales: TensorData, bias: Value | None = None
) -> Value:
    """As a convolution, whose integer kernel is twice as quick as MatMul's without VNNI."""
    outputs, inputs = codes.shape
    rows = emit.reshape(x, [1, 1, product(shape(x)[:-1]), inputs])
    kept = emit.constant(codes.reshape([outputs, inputs, 1, 1]))
    filters = emit(onnx.DequantizeLinear(kept, emit.constant(scales), axis=0))
    image = emit.transpose(rows, (0, 3, 1, 2))
    sums = emit(onnx.Conv(image, filters, bias, strides=(1, 1), dilations=(1, 1), pads=(0,) * 4))
    return emit.transpose(sums, (0, 2, 3, 1))
