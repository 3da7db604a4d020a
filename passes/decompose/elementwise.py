"""Signs, rounding, comparisons, remainders and integer powers."""

import math

from pycomp.dialects import onnx
from pycomp.dialects.core import BOOL, Value, dtype, scalar, shape, size
from pycomp.passes.decompose import decompose
from pycomp.passes.decompose.exact import halves, leading_bits
from pycomp.passes.decompose.formulas import in_float32, negated_where

_REMAINDER_STEPS = 8
"""Each step takes 11 bits off a float quotient. Where some are left, the remainder is NaN."""
_EXPONENT_BITS = 6
"""Any higher power overflows, unless its base is -1, 0 or 1."""


@decompose
def negate(op: onnx.Neg, emit: onnx.Builder) -> Value:
    return emit.mul(op.input, -1) if dtype(op.input).is_float else emit.sub(0, op.input)


@decompose
def absolute(op: onnx.Abs, emit: onnx.Builder) -> Value:
    x = op.input
    return x if dtype(x).kind == "uint" else negated_where(emit, emit.less(x, 0), x)


@decompose
def sign(op: onnx.Sign, emit: onnx.Builder) -> Value:
    x = op.input
    capped = emit.where(emit.greater(x, 0), 1, x)
    return capped if dtype(x).kind == "uint" else emit.where(emit.less(x, 0), -1, capped)


@decompose
def reciprocal(op: onnx.Reciprocal, emit: onnx.Builder) -> Value:
    return emit.div(1, op.input)


@decompose
def ceil(op: onnx.Ceil, emit: onnx.Builder) -> Value:
    return emit(onnx.Neg(emit(onnx.Floor(emit(onnx.Neg(op.input))))))


@decompose
def is_inf(op: onnx.IsInf, emit: onnx.Builder) -> Value:
    x = op.input
    if op.detect_negative and op.detect_positive:
        return emit.equal(emit(onnx.Abs(x)), math.inf)
    if op.detect_negative or op.detect_positive:
        return emit.equal(x, math.inf if op.detect_positive else -math.inf)
    return emit.full(shape(x), False, BOOL)


@decompose
def greater(op: onnx.Greater | onnx.GreaterOrEqual, emit: onnx.Builder) -> Value:
    return (emit.less if isinstance(op, onnx.Greater) else emit.less_equal)(op.b, op.a)


@decompose
def less_or_equal(op: onnx.LessOrEqual, emit: onnx.Builder) -> Value:
    if dtype(op.a).is_float:  # NaN is neither
        return emit(onnx.Or(emit.less(op.a, op.b), emit.equal(op.a, op.b)))
    return emit(onnx.Not(emit.less(op.b, op.a)))


@decompose
def exclusive_or(op: onnx.Xor, emit: onnx.Builder) -> Value:
    not_both = emit(onnx.Not(emit(onnx.And(op.a, op.b))))
    return emit(onnx.And(emit(onnx.Or(op.a, op.b)), not_both))


@decompose
def equal_truths(op: onnx.Equal, emit: onnx.Builder) -> Value | None:
    return emit(onnx.Not(emit(onnx.Xor(op.a, op.b)))) if dtype(op.a) is BOOL else None


@decompose
def choose_truths(op: onnx.Where, emit: onnx.Builder) -> Value | None:
    if dtype(op.result) is not BOOL:
        return None
    otherwise = emit(onnx.And(emit(onnx.Not(op.condition)), op.y))
    return emit(onnx.Or(emit(onnx.And(op.condition, op.x)), otherwise))


@decompose
def integer_remainder(op: onnx.Mod, emit: onnx.Builder) -> Value | None:
    a, b = op.a, op.b
    if dtype(a).is_float:
        return None
    rest = emit.sub(a, emit.mul(emit.div(a, b), b))
    return rest if op.fmod or dtype(a).kind == "uint" else _with_sign_of(emit, b, rest, b)


@decompose
def float_remainder(op: onnx.Mod, emit: onnx.Builder) -> Value | list[Value]:
    if widened := in_float32(op, emit):
        return widened

    def flat(x: Value) -> Value:
        """Runtimes fuse the steps into one kernel, which has no registers left to broadcast."""
        if (number := scalar(x)) is not None:
            return emit.like(number, x)
        return emit.reshape(emit.expand(x, shape(op.result)), [size(op.result)])

    a, b = flat(op.a), flat(op.b)
    rest = _with_sign_of(emit, a if op.fmod else b, _nearest_remainder(emit, a, b), b)
    return emit.reshape(emit.expand(rest, [size(op.result)]), shape(op.result))


def _with_sign_of(emit: onnx.Builder, leader: Value, rest: Value, divisor: Value) -> Value:
    step = emit(onnx.Abs(divisor))
    raised = emit.where(emit.less(rest, 0), emit.add(rest, step), rest)
    if (number := scalar(leader)) is not None and number > 0:
        return raised
    lowered = emit.where(emit.greater(rest, 0), emit.sub(rest, step), rest)
    return emit.where(emit.less(leader, 0), lowered, raised)


def _nearest_remainder(emit: onnx.Builder, a: Value, b: Value) -> Value:
    """Exactly `a - n * b` for an integer n that makes it smaller than b.

    This is long division. Digits and the halves of b have 12 bits, so their products are exact.
    """

    (high, low), rest = halves(emit, b), a
    for _ in range(_REMAINDER_STEPS):
        digit = emit(onnx.Round(leading_bits(emit, emit.div(rest, b), 12)))
        rest = emit.sub(emit.sub(rest, emit.mul(digit, high)), emit.mul(digit, low))
    bound, result = emit(onnx.Abs(b)), emit.like(math.nan, a)
    for candidate in (rest, a):  # a itself where b is infinite
        result = emit.where(emit.less(emit(onnx.Abs(candidate)), bound), candidate, result)
    return result


@decompose
def integer_power(op: onnx.Pow, emit: onnx.Builder) -> Value | None:
    """By squaring. A negative power truncates, mostly to 0."""
    if not dtype(op.a).is_integer:
        return None
    square, result = op.a, emit.full(shape(op.result), 1, dtype(op.a))
    if (number := scalar(op.b)) is not None and number >= 0:
        for bit in reversed(f"{int(number):b}"):
            result = emit.mul(result, square) if bit == "1" else result
            square = emit.mul(square, square)
        return result
    exponent = emit(onnx.Abs(op.b))
    parity = emit(onnx.Mod(exponent, emit.like(2, exponent), fmod=True))
    exponent = emit.min(exponent, emit.add(parity, 2**_EXPONENT_BITS - 2))
    for _ in range(_EXPONENT_BITS):
        half = emit.div(exponent, 2)
        is_odd = emit.less(emit.add(half, half), exponent)
        result = emit.mul(result, emit.where(is_odd, square, 1))
        square, exponent = emit.mul(square, square), half
    vanishes = emit(onnx.And(emit.less(op.b, 0), emit.greater(emit(onnx.Abs(op.a)), 1)))
    return emit.where(vanishes, 0, result)
