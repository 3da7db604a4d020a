"""Layers that lose their float32 mark, and so run in bfloat16 on CPUs that have it.

The plugin replaces some layers before it chooses precisions, and the replacements are unmarked.
Each remedy writes the replacement itself, with a barrier that keeps it from being fused back.
"""

from pycomp.dialects import ngraph
from pycomp.dialects.core import (
    FLOAT32,
    TensorData,
    Value,
    constant,
    dtype,
    producer,
    scalar,
    users,
)
from pycomp.dialects.core.matching import constant_last
from pycomp.passes.lowering import Fault
from pycomp.passes.to_ngraph.faults.fusions import keep_apart
from pycomp.passes.to_ngraph.shorthands import Builder

_WithConstant = ngraph.Add | ngraph.Multiply


def _is_marked(op: ngraph.Layer) -> bool:
    """Dequantizing is left alone, since the integer kernels depend on its form."""
    if not op.full_precision or dtype(op.result) is not FLOAT32:
        return False
    return not all(map(constant, op.operands)) and not _holds_codes(op.operands[0])


def _holds_codes(value: Value) -> bool:
    if centred := producer(value, ngraph.Subtract):
        value = centred.a
    cast = producer(value, ngraph.Convert)
    is_narrow = cast is not None and dtype(cast.data).is_integer and dtype(cast.data).bits <= 8
    return is_narrow or producer(value, ngraph.FakeQuantize) is not None


def negative_as_product(op: ngraph.Negative, emit: Builder) -> Value:
    return emit.unfused(emit.mul(op.data, -1))


def difference_as_sum(op: ngraph.Subtract, emit: Builder) -> Value:
    if (data := constant(op.b)) is not None:
        return emit.add(op.a, data * -1)
    # A fused multiply-add would skip the product's rounding, which exact arithmetic relies on.
    a = emit.unfused(op.a) if isinstance(op.a.owner, ngraph.Multiply | ngraph.Divide) else op.a
    return emit.add(a, emit.unfused(emit.mul(op.b, -1)))


def _is_marked_quotient(op: ngraph.Divide) -> bool:
    """An RMS normalization is left alone: it becomes one kernel, which sums in float32."""
    root = producer(op.b, ngraph.Sqrt)
    shifted = root and producer(root.data, ngraph.Add)
    return _is_marked(op) and not (shifted and producer(shifted.a, ngraph.ReduceMean))


def quotient_as_product(op: ngraph.Divide, emit: Builder) -> Value:
    if (data := constant(op.b)) is not None:
        return emit.mul(op.a, TensorData.of(1, FLOAT32) / data)
    return emit.mul(op.a, emit.unfused(emit.binary(ngraph.Power, op.b, -1)))


def _repeats_precise_values(op: ngraph.Broadcast) -> bool:
    return op.full_precision and dtype(op.result) is FLOAT32 and scalar(op.data) not in (0, 1)


def broadcast_as_product(op: ngraph.Broadcast, emit: Builder) -> list[Value]:
    ones = emit.unfused(emit(op.but(data=emit.like(1, op.data))))
    return emit.sized(ngraph.Multiply(op.data, ones))


def _absorbs_a_constant(op: ngraph.MatMul) -> bool:
    readers = users(op.result)
    is_fused = len(readers) == 1 and isinstance(readers[0], _WithConstant)
    return is_fused and _is_marked(op) and any(map(constant, readers[0].operands))


def _may_be_regrouped(op: _WithConstant) -> bool:
    """The plugin merges two steps with constants, as in `(x + a) * b`, into new layers."""
    x, other = constant_last(op)
    if constant(other) is None or not _is_marked(op) or not isinstance(x.owner, _WithConstant):
        return False
    is_in_order = isinstance(x.owner, ngraph.Multiply) and isinstance(op, ngraph.Add)
    return not is_in_order and any(map(constant, x.owner.operands))


def in_its_own_step(op: _WithConstant, emit: Builder) -> Value:
    x, other = constant_last(op)
    return emit(op.but(a=emit.unfused(x), b=other))


_LOSES_MARK = "computes in bfloat16 the layers that it replaces this float32 layer with"

FAULTS = (
    Fault(ngraph.Negative, _LOSES_MARK, _is_marked, negative_as_product),
    Fault(ngraph.Subtract, _LOSES_MARK, _is_marked, difference_as_sum),
    Fault(ngraph.Divide, _LOSES_MARK, _is_marked_quotient, quotient_as_product),
    Fault(ngraph.Broadcast, _LOSES_MARK, _repeats_precise_values, broadcast_as_product),
    Fault(ngraph.MatMul, _LOSES_MARK, _absorbs_a_constant, keep_apart),
    Fault(_WithConstant, _LOSES_MARK, _may_be_regrouped, in_its_own_step),
)
