"""Attention, in the forms that the CPU plugin fuses."""

import numpy as np

from pycomp.dialects import ngraph, onnx
from pycomp.dialects.core import INT32, Dim, Shape, Value, dtype, rank, shape
from pycomp.dialects.core.dims import may_equal, symbols, unknown
from pycomp.dialects.core.shapes import with_rank
from pycomp.passes.decompose.attention_parts import attention_by_products
from pycomp.passes.options import current_options
from pycomp.passes.to_ngraph.builder import Lowerer
from pycomp.passes.to_ngraph.rules import lower


@lower
def attention(op: onnx.Attention, emit: Lowerer) -> list[Value] | None:
    if shape(op.q)[:2] != shape(op.k)[:2] or shape(op.k)[:2] != shape(op.v)[:2]:
        return None
    return None if _prefers_products(op) else _attend(op, emit, emit[op.k], emit[op.v])


@lower
def grouped_attention(op: onnx.Attention, emit: onnx.Builder) -> Value | None:
    """The kernel takes no groups, so a group's queries become the rows of one head."""
    (batch, heads, queries, size), (key_batch, groups, keys, _) = shape(op.q), shape(op.k)
    if heads == groups or batch != key_batch or symbols([heads, groups]):
        return None
    rows, mask = heads // groups * queries, op.mask
    if mask is not None and with_rank(shape(mask), 4)[1:3] != (1, 1):
        outer, own = with_rank(shape(mask), 4)[:2]
        kept = 1 if own == 1 else groups
        mask = emit.expand(mask, [outer, kept * (heads // groups), queries, keys])
        mask = emit.reshape(mask, [outer, kept, rows, keys])
    q = emit.reshape(op.q, [batch, groups, rows, size])
    if _prefers_products(op):
        y = attention_by_products(emit, q, op.k, op.v, mask, op.scale)
    else:
        y = emit(op.but(q=q, mask=mask))
    return emit.reshape(y, shape(op.result))


@lower
def cached_attention(op: onnx.CachedAttention, emit: Lowerer) -> list[Value]:
    """The plugin fuses this pattern into one node, which appends in place and copies no head."""
    beams = emit[op.beams] if op.beams else emit.constant(np.arange(int(shape(op.q)[0])), INT32)
    k, v = (
        _repeated(emit, _appended(emit, name, emit[new], beams, shape(new)), shape(op.q)[1])
        for name, new in ((op.key_cache, op.k), (op.value_cache, op.v))
    )
    return _attend(op, emit, k, v)


@lower
def kept(op: onnx.Kept, emit: Lowerer) -> Value:
    """The plugin computes a variable's initial value only after a reset."""
    initial = emit[op.input]
    held = emit(ngraph.ReadValue(initial, op.cache, dtype(initial), shape(op.input)))
    emit(ngraph.Assign(held, op.cache))
    return emit.gather(held, _origins(emit, op.cache, emit[op.beams])) if op.beams else held


def _prefers_products(op: onnx.Attention) -> bool:
    """Whether one query may meet many keys, as in generation, in a model without state.

    The plugin makes the same kernel of either form there, but for the op it first copies all
    keys into a transpose, which takes longer than one query's attention.
    """
    queries, keys = shape(op.q)[2], shape(op.k)[2]
    return may_equal(queries, 1) and queries != keys and not current_options().decoder


def _attend(op: onnx.Attending, emit: Lowerer, k: Value, v: Value) -> list[Value]:
    q = emit[op.q]
    mask = emit.like(0, q) if op.mask is None else emit[op.mask]
    if op.mask is None and current_options().decoder:
        # Beside a fused cache, OpenVINO 2024.6 reads a column for each key of any mask.
        mask = emit(ngraph.Broadcast(mask, emit.sizes([1, 1, 1, shape(op.k)[2]])))
    mask = emit.unsqueeze(mask, 0) if rank(mask) == 1 else mask
    return emit.sized(ngraph.ScaledDotProductAttention(q, k, v, mask, emit.like(op.scale, q)))


def _appended(emit: Lowerer, variable: str, new: Value, beams: Value, dims: Shape) -> Value:
    """The cache with the new rows appended. The plugin's fusion needs the Gather of beams."""
    batch, groups, _, size = dims
    empty = emit(ngraph.Broadcast(emit.like(0, new), emit.sizes([batch, groups, 0, size])))
    held = emit(ngraph.ReadValue(empty, variable, dtype(new), (batch, groups, unknown(), size)))
    whole = emit(ngraph.Concat([emit.gather(held, beams), new], axis=2))
    emit(ngraph.Assign(whole, variable))
    return whole


def _origins(emit: Lowerer, cache: str, beams: Value) -> Value:
    """For each entry of the batch, the entry of the first step that it descends from.

    The first step's beams mean nothing, so the variable starts with a mark for "itself".
    """
    variable, (batch,) = f"{cache}/origins", shape(beams)
    unset = emit(ngraph.Broadcast(emit.like(-1, beams), emit.sizes([batch])))
    last = emit.gather(emit(ngraph.ReadValue(unset, variable, INT32, (unknown(),))), beams)
    own = emit(ngraph.CumSum(emit.mul(unset, -1), emit.integers(0), exclusive=True))
    origins = emit.select(emit.less(last, 0), own, last)
    emit(ngraph.Assign(origins, variable))
    return origins


def _repeated(emit: Lowerer, x: Value, heads: Dim) -> Value:
    """A key or a value with a head for each of the query's."""
    _, groups, _, size = shape(x)
    if groups == heads:
        return x
    repeats = emit.integers([1, 1, int(heads // groups), 1, 1])
    copies = emit(ngraph.Broadcast(emit.unsqueeze(x, 2), repeats))
    pattern = emit.integers([0, int(heads), -1, int(size)])
    return emit(ngraph.Reshape(copies, pattern, special_zero=True))
