"""Casts. Every blob is float32, so a cast only rounds the values as its type would."""

import math

from pycomp.dialects import ncnn, onnx
from pycomp.dialects.core import BOOL, FLOAT32, DType, Value, constant, dtype, dtypes, supported
from pycomp.passes.decompose.exact import leading_bits
from pycomp.passes.to_ncnn import recipes
from pycomp.passes.to_ncnn.builder import Lowerer, lower

_FORMATS = {
    dtypes.FLOAT16: (11, -14),
    dtypes.BFLOAT16: (8, -100),  # really -126, where ncnn may flush float32 to zero anyway
    dtypes.FLOAT8_E4M3FN: (4, -6),
    dtypes.FLOAT8_E4M3FNUZ: (4, -7),
    dtypes.FLOAT8_E5M2: (3, -14),
    dtypes.FLOAT8_E5M2FNUZ: (3, -15),
}
"""The significant bits of each narrow float, and the exponent of its least normal number."""
_HAVE_INFINITY = (dtypes.FLOAT16, dtypes.BFLOAT16, dtypes.FLOAT8_E5M2)


@lower
def half_constant(op: onnx.Cast, emit: Lowerer) -> Value | None:
    data = constant(op.input)
    is_half = data is not None and data.dtype is dtypes.FLOAT16 and op.to is FLOAT32
    return emit(ncnn.MemoryData(data)) if data and is_half else None


@lower
def cast(op: onnx.Cast, emit: Lowerer) -> Value:
    x, source, to = emit[op.input], dtype(op.input), op.to
    emit.element_type(to)
    if to.holds(source) or to.holds(FLOAT32):
        return x
    if to is BOOL:
        is_set = recipes.is_nonzero(emit, x)
        if not source.is_float:
            return is_set
        return emit.add(is_set, recipes.negate(emit, recipes.is_number(emit, x)))
    if to.is_integer:
        return emit.unary("trunc", x) if source.is_float else recipes.wrap(emit, x, to)
    with emit.full_precision():
        return _narrow_float(emit, x, to, saturate=not op.is_plain)


def _narrow_float(emit: Lowerer, x: Value, to: DType, *, saturate: bool) -> Value:
    supported(to in _FORMATS, f"ncnn cannot round to {to}")
    bits, least_exponent = _FORMATS[to]
    largest = to.bounds[1]
    bound = largest if saturate else min(2 * largest, ncnn.FLT_MAX)
    bounded = emit(ncnn.Clip(x, -bound, bound))
    headroom = 2.0**24 if bound == ncnn.FLT_MAX else 1.0
    normal = emit.mul(leading_bits(emit, emit.mul(bounded, 1 / headroom), bits), headroom)
    shifter = math.ldexp(1.5, least_exponent + 24 - bits)
    subnormal = emit.sub(emit.add(bounded, shifter), shifter)
    is_normal = emit.above(emit.unary("abs", bounded), 2.0**least_exponent)
    result = recipes.choose(emit, is_normal, normal, subnormal)
    if not saturate:
        overflows = emit.above(emit.unary("abs", result), largest)
        if to in _HAVE_INFINITY:
            result = emit.mul(result, emit.add(recipes.infinity_where(emit, overflows), 1))
        else:
            result = recipes.nan_where(emit, overflows, result)
    return recipes.nan_where(emit, recipes.negate(emit, recipes.is_number(emit, x)), result)
