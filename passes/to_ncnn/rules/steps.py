"""What ncnn computes roughly, in the exact forms that a step after it needs."""

from pycomp.dialects import ncnn, onnx
from pycomp.dialects.core import Value, scalar
from pycomp.passes.analysis.ranges import ordinary_contents
from pycomp.passes.analysis.steps import is_tested
from pycomp.passes.lowering.exactness import before_a_step, by_division, rounds_by_a_constant
from pycomp.passes.to_ncnn import recipes
from pycomp.passes.to_ncnn.builder import Lowerer, lower

_EXPONENT_BITS = 5

lower.add(by_division)


@lower
def quotient_by_zero(op: onnx.Div, emit: Lowerer) -> Value | None:
    """ncnn gives NaN for x / 0, which a test for infinity would miss."""
    if not is_tested(op.result) or not ordinary_contents(op.b).may_be(0):
        return None
    a, b = emit.aligned(op.a, op.b)
    with emit.full_precision():
        is_zero = recipes.negate(emit, recipes.is_nonzero(emit, b))
        quotient = recipes.divide(emit, a, emit.add(b, is_zero))
        return emit.mul(quotient, emit.add(recipes.infinity_where(emit, is_zero), 1))


@lower
@before_a_step
def exact_quotient(op: onnx.Div, emit: Lowerer) -> Value:
    return recipes.divide(emit, *emit.aligned(op.a, op.b))


@lower
@before_a_step
def factor_in_place(op: onnx.Mul, emit: Lowerer) -> Value | None:
    """A layer in full precision is not merged with its neighbours."""
    if not rounds_by_a_constant(op):
        return None
    a, b = emit.aligned(op.a, op.b)
    return emit.mul(a, b)


@lower
@before_a_step
def exact_power(op: onnx.Pow, emit: Lowerer) -> Value | None:
    """ncnn goes through a logarithm. So the exponent's whole part is done by squaring."""
    if scalar(op.b) is not None:
        return None
    square, exponent = emit.aligned(op.a, op.b)
    whole = emit.unary("floor", emit(ncnn.Clip(exponent, 0, 2**_EXPONENT_BITS - 1)))
    result = recipes.power(emit, square, emit.sub(exponent, whole))
    for _ in range(_EXPONENT_BITS):
        is_odd = recipes.low_bits(emit, whole, 1)
        result = emit.mul(result, recipes.choose(emit, is_odd, square, 1))
        square, whole = emit.unary("square", square), emit.unary("floor", emit.mul(whole, 0.5))
    return result
