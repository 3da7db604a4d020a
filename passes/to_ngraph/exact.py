"""Exact forms of arithmetic that OpenVINO's CPU plugin ("the plugin") only approximates."""

import math
from functools import partial

from pycomp.dialects import ngraph
from pycomp.dialects.core import BFLOAT16, FLOAT32, INT32, DType, Value, dtype, scalar, shape
from pycomp.passes.decompose.exact import leading_bits, refined_quotient
from pycomp.passes.to_ngraph.builder import Lowerer


def float_quotient(emit: Lowerer, a: Value, b: Value) -> Value:
    """`a / b`, correctly rounded. The plugin multiplies by a reciprocal, which can be 1 ulp off."""
    if shape(a) != shape(b) and scalar(b) is None:
        # A long elementwise chain that also broadcasts can exhaust the plugin's registers.
        dims = emit(ngraph.ShapeOf(emit.add(a, b)))
        flat = (emit(ngraph.Broadcast(each, dims)) for each in (a, b))
        a, b = (emit(ngraph.Reshape(each, emit.integers([-1]), False)) for each in flat)
        return emit(ngraph.Reshape(_refined_quotient(emit, a, b), dims, False))
    return _refined_quotient(emit, a, b)


def _refined_quotient(emit: Lowerer, a: Value, b: Value) -> Value:
    a = emit.unfused(a)  # or the factors of a dequantized value are regrouped
    divide = partial(emit.binary, ngraph.Divide)
    rough = emit.unfused(divide(a, b))  # or it may be fused into a sum, without its rounding
    better = refined_quotient(emit, a, b, rough, divide)
    return emit.select(emit.less(emit(ngraph.Abs(better)), math.inf), better, rough)


def as_float(emit: Lowerer, x: Value, to: DType) -> Value:
    """A Convert that really rounds."""
    return emit.cast(rounded(emit, x, to) if to.bits == 16 else x, to)


def rounded(emit: Lowerer, x: Value, to: DType) -> Value:
    """The nearest value of a 16-bit float type, as float32. The plugin skips such a Convert."""
    with emit.full_precision():
        return _rounded(emit, emit.cast(x, FLOAT32), to)


def _rounded(emit: Lowerer, x: Value, to: DType) -> Value:
    magnitude = emit(ngraph.Abs(x))
    if to is BFLOAT16:  # its range is that of float32, so large values are split scaled down
        large = emit.mul(leading_bits(emit, emit.mul(x, 2.0**-20), 8), 2.0**20)
        near = emit.select(emit.less(magnitude, 1), leading_bits(emit, x, 8), large)
        return emit.select(emit.less(magnitude, math.inf), near, x)
    subnormal = emit.mul(emit(ngraph.Round(emit.mul(x, 2.0**24), "half_to_even")), 2.0**-24)
    near = emit.select(emit.less(magnitude, 2.0**-14), subnormal, leading_bits(emit, x, 11))
    return emit.select(emit.less(magnitude, 65520), near, emit.mul(x, FLOAT32.bounds[1]))


def truncated(emit: Lowerer, x: Value) -> Value:
    """Floats without their fractions."""
    return emit.mul(emit(ngraph.Sign(x)), emit(ngraph.Floor(emit(ngraph.Abs(x)))))


def integer_quotient(emit: Lowerer, a: Value, b: Value) -> Value:
    """`a / b` of int32, toward zero. The plugin divides in float32, which holds only 24 bits."""
    rough = emit.binary(ngraph.Divide, a, b)
    near = emit.add(rough, emit.binary(ngraph.Divide, emit.sub(a, emit.mul(rough, b)), b))
    sign_a, sign_b = _sign(emit, a), _sign(emit, b)
    rest = emit.mul(emit.sub(a, emit.mul(near, b)), sign_a)
    outward = emit.mul(sign_a, sign_b)
    # Negated, since the least integer has no absolute value.
    fits = emit.less(emit.mul(b, emit.mul(sign_b, -1)), emit.mul(rest, -1))
    near = emit.select(fits, near, emit.add(near, outward))
    return emit.select(emit.less(rest, 0), emit.sub(near, outward), near)


def _sign(emit: Lowerer, x: Value) -> Value:
    return emit.select(emit.less(x, 0), emit.like(-1, x), 1)


def wrapped(emit: Lowerer, x: Value, to: DType) -> Value:
    """An integer modulo the range of a narrower type. A Convert saturates, or does nothing."""
    x, low, mask = emit.cast(x, INT32), to.bounds[0], 2**to.bits - 1
    if not low:
        return emit.binary(ngraph.BitwiseAnd, x, mask)
    sign_bit = emit.binary(ngraph.BitwiseAnd, x, -low)
    return emit.sub(emit.binary(ngraph.BitwiseAnd, x, mask >> 1), sign_bit)


def integer_extreme(
    emit: Lowerer, kind: type[ngraph.ReduceMax | ngraph.ReduceMin], x: Value, axes: Value
) -> Value:
    """The reduction, with its axes kept. It is done in float32, so by halves of 16 bits."""
    whole = emit.cast(x, INT32)
    high = emit.binary(ngraph.BitwiseRightShift, whole, 16)
    best = emit(kind(high, axes, keep_dims=True))
    loser = 0 if kind is ngraph.ReduceMax else 0xFFFF
    low = emit.binary(ngraph.BitwiseAnd, whole, 0xFFFF)
    rivals = emit.select(emit.binary(ngraph.Equal, high, best), low, loser)
    shifted = emit.binary(ngraph.BitwiseLeftShift, best, 16)
    joined = emit.binary(ngraph.BitwiseOr, shifted, emit(kind(rivals, axes, keep_dims=True)))
    return emit.cast(joined, dtype(x))
