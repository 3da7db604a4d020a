"""Exact forms of ops that ncnn approximates, for results that reach a step (`analysis.steps`)."""

from pycomp.dialects import ncnn, onnx
from pycomp.dialects.core import Value, scalar
from pycomp.passes.analysis.grids import may_hold_ties
from pycomp.passes.analysis.ranges import ordinary_contents
from pycomp.passes.analysis.steps import is_tested, may_be_exact
from pycomp.passes.decompose import activations, reduction
from pycomp.passes.lowering.exactness import before_a_step, exact_forms, rounds_by_a_constant
from pycomp.passes.rewrite import Replacement
from pycomp.passes.to_ncnn import recipes
from pycomp.passes.to_ncnn.builder import Lowerer, lower

_EXPONENT_BITS = 5
_SATURATED = 60
"""Sigmoid is 1 or next to nothing beyond this, and `recipes.divide` can take its Exp."""

lower.add(exact_forms)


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


@lower
@before_a_step
def exact_sigmoid(op: onnx.Sigmoid | onnx.Tanh, emit: Lowerer) -> Value | None:
    """Both layers divide roughly, so that Sigmoid(0) is below a half and Tanh(0) below 0."""
    if not _may_be_round(op.input):
        return None
    is_tanh = isinstance(op, onnx.Tanh)
    x = emit(ncnn.Clip(emit.mul(emit[op.input], -2 if is_tanh else -1), -_SATURATED, _SATURATED))
    decay = emit.unary("exp", x)
    above = emit.sub(1, decay) if is_tanh else emit.constant(1)
    return recipes.divide(emit, above, emit.add(decay, 1))


@lower
@before_a_step
def spelled_out(op: onnx.Swish | onnx.Mish | onnx.Softmax, emit: onnx.Builder) -> Replacement:
    """These divide roughly too: Swish(30) is below 30, and a Softmax never reaches 1."""
    if not _may_be_round(op.input):
        return None
    if isinstance(op, onnx.Softmax):
        return reduction.softmax(op, emit)
    return activations.swish(op, emit) if isinstance(op, onnx.Swish) else activations.mish(op, emit)


def _may_be_round(x: Value) -> bool:
    """Whether it may hold exact numbers, other than the rescaled sums of a quantized layer."""
    return may_be_exact(x) and may_hold_ties(x)
