"""Arithmetic. Integers are floats that hold whole numbers."""

import math
from functools import partial

from pycomp.dialects import ncnn, onnx
from pycomp.dialects.core import Value, constant, dtype, scalar, size
from pycomp.passes.to_ncnn import recipes
from pycomp.passes.to_ncnn.builder import Lowerer, lower

_FUNCTIONS: dict[type[onnx.Unary], ncnn.UnaryKind] = {
    onnx.Abs: "abs",
    onnx.Acos: "acos",
    onnx.Asin: "asin",
    onnx.Ceil: "ceil",
    onnx.Cos: "cos",
    onnx.Floor: "floor",
    onnx.Neg: "neg",
    onnx.Reciprocal: "reciprocal",
    onnx.Round: "round",
    onnx.Sin: "sin",
    onnx.Sqrt: "sqrt",
    onnx.Tan: "tan",
}
"""Atan and the hyperbolic functions are decomposed: ncnn's own saturate, and lose NaN."""
_POWERS: dict[float, ncnn.UnaryKind] = {2: "square", 0.5: "sqrt", -0.5: "rsqrt", -1: "reciprocal"}
_MOST_FACTORS = 4


@lower
def function(op: onnx.Unary, emit: Lowerer) -> Value | None:
    if (kind := _FUNCTIONS.get(type(op))) is None:
        return None
    return recipes.wrap(emit, emit.unary(kind, emit[op.input]), dtype(op.result))


@lower
def sign(op: onnx.Sign, emit: Lowerer) -> Value:
    """Earlier releases skip UnaryOp's sign."""
    x = emit[op.input]
    return emit.sub(emit.above(x), emit.is_negative(x))


@lower
def add(op: onnx.Add | onnx.Sub, emit: Lowerer) -> Value:
    total = emit.binary("add" if isinstance(op, onnx.Add) else "sub", *emit.aligned(op.a, op.b))
    return recipes.wrap(emit, total, dtype(op.result))


@lower
def multiply(op: onnx.Mul, emit: Lowerer) -> Value:
    element, (a, b) = dtype(op.result), emit.aligned(op.a, op.b)
    if recipes.wraps(element) and element.bits > 8:  # byte by byte, or 24 bits would not do
        low = recipes.low_bits(emit, b, 8)
        halves = (
            recipes.wrap(emit, emit.mul(a, part), element) for part in (low, emit.sub(b, low))
        )
        return recipes.wrap(emit, emit.add(*halves), element)
    product = emit.unary("square", a) if a is b else emit.mul(a, b)
    return recipes.wrap(emit, product, element)


@lower
def divide(op: onnx.Div, emit: Lowerer) -> Value:
    a, b = emit.aligned(op.a, op.b)
    if dtype(op.result).is_integer:
        return emit.unary("trunc", recipes.divide(emit, a, b))
    return recipes.divide(emit, a, b) if size(op.result) == 1 else emit.div(a, b)


@lower
def extreme(op: onnx.Min | onnx.Max, emit: Lowerer) -> Value:
    return emit.binary("min" if isinstance(op, onnx.Min) else "max", *emit.aligned(op.a, op.b))


@lower
def constant_power(op: onnx.Pow, emit: Lowerer) -> Value | None:
    exponent = scalar(op.b)
    if exponent is None or size(op.b) != 1 or not dtype(op.a).is_float:
        return None
    x = result = emit[op.a]
    if exponent in _POWERS:
        return emit.unary(_POWERS[exponent], x)
    if exponent not in range(1, _MOST_FACTORS + 1):
        layer = partial(ncnn.Power, power=exponent)
        return emit.by_planes(layer, x) if math.isfinite(exponent) else None
    for _ in range(int(exponent) - 1):
        result = emit.mul(result, x)
    return result


@lower
def power(op: onnx.Pow, emit: Lowerer) -> Value | None:
    """BinaryOp's power is right only for a positive base."""
    if not dtype(op.a).is_float:
        return None
    a, b = emit.aligned(op.a, op.b)
    if (base := constant(op.a)) and base.extremes()[0] > 0:
        return emit.binary("pow", a, b)
    return recipes.power(emit, a, b)
