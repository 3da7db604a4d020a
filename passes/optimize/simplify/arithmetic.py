"""Arithmetic that changes nothing, or that has a cheaper form with the same results."""

import math

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    Value,
    constant,
    dtype,
    operand_orders,
    producer,
    product,
    scalar,
    shape,
)
from pycomp.passes.optimize.simplify import simplify


@simplify
def neutral_operand(
    op: onnx.Add | onnx.Sub | onnx.Mul | onnx.Div, emit: onnx.Builder
) -> Value | None:
    neutral = int(isinstance(op, onnx.Mul | onnx.Div))
    for x, y in operand_orders(op):
        if scalar(y) == neutral and x.type == op.result.type:
            return x
    return None


@simplify
def small_power(op: onnx.Pow, emit: onnx.Builder) -> Value | None:
    x = op.a
    match scalar(op.b) if shape(x) == shape(op.result) else None:
        case 0.5:
            return emit(onnx.Sqrt(x))
        case 1:
            return x
        case 2:
            return emit.mul(x, x)
        case 3:
            return emit.mul(emit.mul(x, x), x)
    return None


@simplify
def division_by_power_of_two(op: onnx.Div, emit: onnx.Builder) -> Value | None:
    """Only these have an exact reciprocal. Another's error could show in a later Floor or Cast."""
    divisor = scalar(op.b)
    if not divisor or not dtype(op.b).is_float or shape(op.a) != shape(op.result):
        return None
    fraction, exponent = math.frexp(abs(divisor))
    is_exact = fraction == 0.5 and abs(exponent) < 14  # in the range of every float
    return emit.mul(op.a, 1 / divisor) if is_exact else None


@simplify
def instance_of_one_element(op: onnx.InstanceNormalization, emit: onnx.Builder) -> Value | None:
    """A single element is its own mean, so only the bias remains. Kernels would leave an error."""
    dims = shape(op.input)
    if product(dims[2:]) != 1 or not op.epsilon:
        return None
    return emit.expand(emit.reshape(op.bias, dims[1:]), dims)


@simplify
def layer_of_one_element(op: onnx.LayerNormalization, emit: onnx.Builder) -> Value | None:
    dims = shape(op.input)
    if product(dims[op.axis :]) != 1 or not op.epsilon:
        return None
    return emit.expand(op.bias or emit.like(0, op.input), dims)


@simplify
def known_condition(op: onnx.Where, emit: onnx.Builder) -> Value | None:
    if (condition := constant(op.condition)) is None or not condition.size:
        return None
    least, most = condition.extremes()
    return emit.expand(op.x if most else op.y, shape(op.result)) if least == most else None


@simplify
def negated_condition(op: onnx.Where, emit: onnx.Builder) -> Value | None:
    negation = producer(op.condition, onnx.Not)
    return emit.where(negation.input, op.y, op.x) if negation else None
