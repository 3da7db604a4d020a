"""Attention masks that overflow to minus infinity in 16 bits.

That is harmless, unless it happens to a whole row, as for a padding token in front of a causal
mask: softmax then gives NaN. Keeping every attention in float32 for that would be slow.
"""

from xdsl.dialects.builtin import ModuleOp

from pycomp.dialects import onnx
from pycomp.dialects.core import Value, constant, dtype, program, rank
from pycomp.passes.analysis.magnitudes import likely_contents
from pycomp.passes.precision.float_range import FloatRange

_ABSORBING = -(2.0**29)
"""Adding a score to less than this changes nothing in float32, bar one rounding."""


def level_masks(module: ModuleOp, limits: FloatRange) -> None:
    """Shift each row of such a mask so that its greatest number is 0, which softmax cannot tell.

    Where the mask was so large that it absorbed a row's scores, the query becomes 0 instead.
    """
    levelled: dict[tuple[object, Value], tuple[Value, Value]] = {}
    for op in list(program.operations(program.body(module))):
        if isinstance(op, onnx.Attending) and op.mask and _may_lose_a_row(op.mask, limits):
            emit = onnx.Builder(op)
            if (key := (op.parent, op.mask)) not in levelled:
                levelled[key] = _levelled(emit, op.mask)
            mask, has_scores = levelled[key]
            op.operands = [emit.mul(op.q, has_scores), op.k, op.v, mask, *op.operands[4:]]


def _may_lose_a_row(mask: Value, limits: FloatRange) -> bool:
    if not limits.overflows(likely_contents(mask)):
        return False
    data = constant(mask)
    return data is None or bool((abs(data.array().max(-1)) > limits.most).any())


def _levelled(emit: onnx.Builder, mask: Value) -> tuple[Value, Value]:
    peaks = emit(onnx.ReduceMax(mask, axes=(rank(mask) - 1,), keepdims=True))
    has_scores = emit.cast(emit.binary(onnx.Greater, peaks, _ABSORBING), dtype(mask))
    return emit.sub(mask, peaks), has_scores
