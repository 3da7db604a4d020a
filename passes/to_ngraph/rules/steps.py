"""Exact forms of ops that OpenVINO approximates, for results that reach a step.

See `analysis.steps`.
"""

from pycomp.dialects import onnx
from pycomp.dialects.core import FLOAT32, Value, constant, dtype
from pycomp.passes.lowering.exactness import (
    before_a_step,
    exact_forms,
    is_power_of_two,
    rounds_by_a_constant,
)
from pycomp.passes.rewrite.editing import with_known_sizes
from pycomp.passes.to_ngraph import exact
from pycomp.passes.to_ngraph.builder import Lowerer
from pycomp.passes.to_ngraph.rules import lower

lower.add(exact_forms)


@lower
@before_a_step
def exact_quotient(op: onnx.Div, emit: Lowerer) -> Value | None:
    if is_power_of_two(op.b):
        return None
    a, b = (emit.cast(emit[each], FLOAT32) for each in op.operands)
    quotient = exact.as_float(emit, exact.float_quotient(emit, a, b), dtype(emit[op.a]))
    return with_known_sizes(quotient, op.result)


@lower
@before_a_step
def factor_in_place(op: onnx.Mul, emit: Lowerer) -> Value | None:
    """The plugin rewrites `(x - 77) * 0.1` as `x * 0.1 - 7.7`, and `x * clip(x + 3)` as HSwish."""
    is_gated = any(isinstance(x.owner, onnx.Clip | onnx.Min | onnx.Max) for x in op.operands)
    if not (rounds_by_a_constant(op) or is_gated):
        return None
    a, b = (emit[x] if constant(x) else emit.unfused(emit[x]) for x in op.operands)
    return emit.unfused(emit.mul(a, b))
