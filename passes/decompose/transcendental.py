"""Functions that few targets have, from exp, log and tanh, to the precision of float32."""

import math

from pycomp.dialects import onnx
from pycomp.dialects.core import Value
from pycomp.passes.decompose import decompose
from pycomp.passes.decompose.formulas import (
    in_float32,
    keeping_nan,
    logarithm,
    negated_where,
    polynomial,
)

# Abramowitz and Stegun, Handbook of Mathematical Functions, 4.4.49 and 7.1.26.
_ATAN = (
    *(1, -0.3333314528, 0.1999355085, -0.1420889944, 0.1065626393),
    *(-0.0752896400, 0.0429096138, -0.0161657367, 0.0028662257),
)
_ERF = (0, 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429)
_ERF_SCALE = 0.3275911
_FAR = 4096
"""From here on, float32 cannot tell `x * x + 1` from `x * x`."""
_HUGE = 1e30
"""Stands in for an infinite divisor, by which some runtimes give NaN."""

Inverse = onnx.Asin | onnx.Acos | onnx.Atan | onnx.Asinh | onnx.Acosh | onnx.Atanh


@decompose
def widen(
    op: Inverse | onnx.Sinh | onnx.Cosh | onnx.Expm1 | onnx.Log1p | onnx.Erf, emit: onnx.Builder
) -> list[Value] | None:
    return in_float32(op, emit)


@decompose
def expm1(op: onnx.Expm1, emit: onnx.Builder) -> Value:
    x = op.input
    series = emit.mul(x, polynomial(emit, x, [1 / math.factorial(n) for n in range(1, 8)]))
    is_far = emit.greater(emit(onnx.Abs(x)), 0.25)
    return emit.where(is_far, emit.sub(emit(onnx.Exp(x)), 1), series)


@decompose
def log1p(op: onnx.Log1p, emit: onnx.Builder) -> Value:
    x = op.input
    s = emit.div(x, emit.add(x, 2))  # log1p(x) is 2 atanh(s)
    series = emit.mul(s, polynomial(emit, emit.mul(s, s), [2 / n for n in (1, 3, 5, 7)]))
    is_near = emit.less(emit(onnx.Abs(x)), 0.25)
    return emit.where(is_near, series, logarithm(emit, emit.add(x, 1)))


@decompose
def erf(op: onnx.Erf, emit: onnx.Builder) -> Value:
    x = op.input
    t = emit.div(1, emit.add(emit.mul(emit(onnx.Abs(x)), _ERF_SCALE), 1))
    tail = emit.mul(polynomial(emit, t, _ERF), emit(onnx.Exp(emit(onnx.Neg(emit.mul(x, x))))))
    return negated_where(emit, emit.less(x, 0), emit.sub(1, tail))


@decompose
def tan(op: onnx.Tan, emit: onnx.Builder) -> Value:
    return emit.div(emit(onnx.Sin(op.input)), emit(onnx.Cos(op.input)))


@decompose
def atan(op: onnx.Atan, emit: onnx.Builder) -> Value:
    x = op.input
    is_steep = emit.greater(emit(onnx.Abs(x)), 1)
    t = emit.where(is_steep, emit.div(1, emit.clip(x, -_HUGE, _HUGE)), x)
    angle = emit.mul(t, polynomial(emit, emit.mul(t, t), _ATAN))
    upright = emit.where(emit.less(x, 0), emit.like(-math.pi / 2, x), math.pi / 2)
    return emit.where(is_steep, emit.sub(upright, angle), angle)


@decompose
def asin(op: onnx.Asin, emit: onnx.Builder) -> Value:
    x = op.input
    cosine = emit(onnx.Sqrt(emit.mul(emit.sub(1, x), emit.add(x, 1))))
    return emit.mul(emit(onnx.Atan(emit.div(x, emit.add(cosine, 1)))), 2)


@decompose
def acos(op: onnx.Acos, emit: onnx.Builder) -> Value:
    below, above = (emit(onnx.Sqrt(gap)) for gap in (emit.sub(1, op.input), emit.add(op.input, 1)))
    return emit.mul(emit(onnx.Atan(emit.div(below, above))), 2)


@decompose
def sinh(op: onnx.Sinh, emit: onnx.Builder) -> Value:
    return emit.mul(emit(onnx.Tanh(op.input)), emit(onnx.Cosh(op.input)))


@decompose
def cosh(op: onnx.Cosh, emit: onnx.Builder) -> Value:
    root = emit(onnx.Exp(emit.mul(emit(onnx.Abs(op.input)), 0.5)))  # exp itself overflows first
    half = emit.mul(emit.mul(root, 0.5), root)
    return keeping_nan(emit, op.input, emit.add(half, emit.div(0.25, emit.min(half, _HUGE))))


@decompose
def asinh(op: onnx.Asinh, emit: onnx.Builder) -> Value:
    x = emit(onnx.Abs(op.input))
    square = emit.mul(x, x)
    excess = emit.add(x, emit.div(square, emit.add(emit(onnx.Sqrt(emit.add(square, 1))), 1)))
    return negated_where(emit, emit.less(op.input, 0), _area(emit, x, excess))


@decompose
def acosh(op: onnx.Acosh, emit: onnx.Builder) -> Value:
    x = op.input
    gap = emit.sub(x, 1)
    root = emit.mul(emit(onnx.Sqrt(gap)), emit(onnx.Sqrt(emit.add(x, 1))))
    return _area(emit, x, emit.add(gap, root))


def _area(emit: onnx.Builder, x: Value, excess: Value) -> Value:
    """`log(1 + excess)`, which for large x is `log(2x)`."""
    far = emit.add(logarithm(emit, x), math.log(2))
    return emit.where(emit.greater(x, _FAR), far, emit(onnx.Log1p(excess)))


@decompose
def atanh(op: onnx.Atanh, emit: onnx.Builder) -> Value:
    up, down = (emit(onnx.Log1p(x)) for x in (op.input, emit(onnx.Neg(op.input))))
    return emit.mul(emit.sub(up, down), 0.5)
