"""Exact forms of ops that runtimes approximate, for results that reach a step (`analysis.steps`).

A target decorates its rule for an exact form with `before_a_step`, and lists it ahead of the usual
one. Most need only an exact Div and Mul: `exact_forms` decomposes the other ops into those.
"""

import math
from collections.abc import Callable
from functools import reduce, wraps
from typing import TypeVar

from pycomp.dialects import onnx
from pycomp.dialects.core import Emit, Value, constant, dtype, scalar
from pycomp.passes.analysis.steps import may_be_exact, step_follows
from pycomp.passes.decompose import activations, linear, pooling, reduction
from pycomp.passes.decompose.formulas import in_float32
from pycomp.passes.decompose.windows import MAX_TAPS
from pycomp.passes.rewrite import Replacement, Rules

OpT = TypeVar("OpT", bound=onnx.OnnxOp)
EmitT = TypeVar("EmitT", bound=Emit)
_MOST_FACTORS = 24
"""No higher power of a whole number above 1 is exact in float32, bar those of 2."""


def before_a_step(rule: Callable[[OpT, EmitT], Replacement]) -> Callable[[OpT, EmitT], Replacement]:
    """Make a rule apply only where an error in the result's last bit can reach a step.

    What it emits is marked to stay in float32, which the exact forms assume.
    """

    @wraps(rule)
    def guarded(op: OpT, emit: EmitT) -> Replacement:
        if not step_follows(op.result):
            return None
        with emit.full_precision():
            return rule(op, emit)

    return guarded


def is_power_of_two(value: Value) -> bool:
    """Whether it is a constant that scales without rounding."""
    return abs(math.frexp(scalar(value) or 0)[0]) == 0.5


def rounds_by_a_constant(op: onnx.Mul) -> bool:
    """Whether it matters if a runtime moves the factor into a layer, or fuses it with a sum."""
    factors = [each for each in op.operands if constant(each) is not None]
    return bool(factors) and not is_power_of_two(factors[0]) and may_be_exact(op.result)


exact_forms = Rules()
"""Rules for ops that most runtimes approximate: their mean of 41 ones is below 1, for example."""


@exact_forms
@before_a_step
def reciprocal(op: onnx.Reciprocal, emit: onnx.Builder) -> Value:
    return emit.div(1, op.input)


@exact_forms
@before_a_step
def softsign(op: onnx.Softsign, emit: onnx.Builder) -> Value:
    return activations.softsign(op, emit)


@exact_forms
@before_a_step
def mean(op: onnx.ReduceMean, emit: onnx.Builder) -> Value | list[Value] | None:
    if not dtype(op.data).is_float or not may_be_exact(op.data):
        return None
    return in_float32(op, emit) or reduction.mean(op, emit)


@exact_forms
@before_a_step
def l2_norm(op: onnx.ReduceL2, emit: onnx.Builder) -> Value | list[Value]:
    return in_float32(op, emit) or reduction.l2_norm(op, emit)


@exact_forms
@before_a_step
def average(op: onnx.AveragePool, emit: onnx.Builder) -> Value | list[Value] | None:
    if not may_be_exact(op.input) or sum(op.kernel_shape) > MAX_TAPS:
        return None
    return in_float32(op, emit) or pooling.sum_over_count(op, emit)


@exact_forms
@before_a_step
def scaled_product(op: onnx.Gemm, emit: onnx.Builder) -> Value | None:
    """Runtimes move `alpha` into the weights, and ten times 3 * 0.1 does not add up to 3."""
    if op.alpha == op.beta == 1 or not may_be_exact(op.result):
        return None
    return linear.gemm(op, emit)


@exact_forms
@before_a_step
def small_power(op: onnx.Pow, emit: onnx.Builder) -> Value | None:
    """Runtimes go through a logarithm, so that 7 to the 4th is not 2401."""
    exponent = scalar(op.b)
    if exponent is None or op.a.type != op.result.type or not dtype(op.a).is_float:
        return None
    if exponent < 0:
        return emit.div(1, emit.pow(op.a, -exponent))
    if exponent == 0.5:
        return emit(onnx.Sqrt(op.a))
    if exponent not in range(1, _MOST_FACTORS + 1):
        return None
    return reduce(emit.mul, [op.a] * int(exponent))
