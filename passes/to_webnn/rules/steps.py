"""Exact forms of ops that browsers approximate, for results that reach a Floor or the like.

See `analysis.steps`. The browsers' `div` is exact already.
"""

import math

from xdsl.ir import Operation

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import FLOAT32, Value, dtype
from pycomp.passes.analysis.steps import may_be_exact, step_follows
from pycomp.passes.decompose import normalization
from pycomp.passes.decompose.exact import refined_root
from pycomp.passes.lowering.exactness import before_a_step, exact_forms
from pycomp.passes.rewrite.rules import Index
from pycomp.passes.to_webnn.builder import Lowerer
from pycomp.passes.to_webnn.rules import lower

lower.add(exact_forms)
_EXACT_FORMS = Index(exact_forms)


def needs_exact_form(op: Operation) -> bool:
    is_rough = isinstance(op, onnx.Sqrt | onnx.BatchNormalization) or bool(_EXACT_FORMS[type(op)])
    return is_rough and step_follows(op.results[0])


@lower
@before_a_step
def exact_root(op: onnx.Sqrt, emit: Lowerer) -> Value:
    """The root of 49 is 7.0000005. Those of 0 and infinity are right, and refining spoils them."""
    x = emit.cast(emit[op.input], FLOAT32)
    rough = emit(webnn.Sqrt(x))
    better = refined_root(emit, x, rough, emit.div)
    is_finite = emit.binary(webnn.Lesser, emit(webnn.Abs(better)), math.inf)
    return emit.cast(emit.where(is_finite, better, rough), dtype(emit[op.input]))


@lower
@before_a_step
def exact_normalization(op: onnx.BatchNormalization, emit: onnx.Builder) -> Value | None:
    """The browser's own takes a rough root of the variance."""
    return normalization.batch_normalization(op, emit) if may_be_exact(op.input) else None
