"""Attention with an open number of keys, whose kernel the plugin makes on the first call.

If that call has one key and nothing is added to the scores, all later calls are wrong. Adding the
same number to every score keeps the kernel fused and right, and does not change the softmax.
"""

from pycomp.dialects import ngraph
from pycomp.dialects.core import Dim, Sym, Value, constant, dtype, producer, rank, shape
from pycomp.dialects.core.dims import at_least
from pycomp.dialects.core.matching import constant_last
from pycomp.passes.lowering import Fault
from pycomp.passes.to_ngraph.shorthands import Builder

_SHIFT = 2**-10
"""Small enough to cost no bits, and too large for the plugin to drop as zero."""
_EFFECT = "is wrong in every later call if the first one has a single key and no mask"


def _may_be_one(dim: Dim) -> bool:
    return isinstance(dim, Sym) and not at_least(dim, 2)


def _is_unmasked(op: ngraph.ScaledDotProductAttention) -> bool:
    if op.causal or not _may_be_one(shape(op.key)[-2]):
        return False
    if op.mask is None or not rank(op.mask):  # the plugin ignores a scalar
        return True
    return (mask := constant(op.mask)) is not None and not mask.array().any()


def with_even_mask(op: ngraph.ScaledDotProductAttention, emit: Builder) -> list[Value]:
    return emit.sized(op.but(mask=emit.constant([[_SHIFT]], dtype(op.query))))


def _is_of_unmasked_scores(op: ngraph.SoftMax) -> bool:
    scores = op.data
    while scaling := producer(scores, ngraph.Multiply) or producer(scores, ngraph.Divide):
        scores, _ = constant_last(scaling)
    return _may_be_one(shape(op.data)[op.axis]) and bool(producer(scores, ngraph.MatMul))


def shifted(op: ngraph.SoftMax, emit: Builder) -> Value:
    return emit(op.but(data=emit.add(op.data, _SHIFT)))


FAULTS = (
    Fault(ngraph.ScaledDotProductAttention, _EFFECT, _is_unmasked, with_even_mask),
    Fault(ngraph.SoftMax, _EFFECT, _is_of_unmasked_scores, shifted),
)
