"""The pieces of attention, for the code that imports, fuses and decomposes it."""

import math

import numpy as np

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    Sym,
    Value,
    constant,
    dtype,
    producer,
    rank,
    shape,
)
from pycomp.dialects.core.shapes import with_rank, with_size
from pycomp.passes.analysis.ranges import contents


def swap_last_axes(emit: onnx.Builder, x: Value) -> Value:
    """One Transpose, even of a value that is a Transpose itself."""
    before = producer(x, onnx.Transpose)
    x, perm = (before.data, before.perm) if before else (x, tuple(range(rank(x))))
    return emit.transpose(x, (*perm[:-2], perm[-1], perm[-2]))


def grouped_product(emit: onnx.Builder, a: Value, b: Value) -> Value:
    """`a @ b`, where heads of `a` share those of `b`. Stacking their rows saves repeating `b`."""
    (batch, heads, rows, inner), (_, groups, _, columns) = shape(a), shape(b)
    stacked = emit.reshape(a, [batch, groups, heads // groups * rows, inner])
    return emit.reshape(emit.matmul(stacked, b), [batch, heads, rows, columns])


def scaled_scores(emit: onnx.Builder, q: Value, k: Value, scale: float) -> Value:
    """`scale * q @ k.T`. The smaller tensor is scaled, unless the product could overflow."""
    keys, size = shape(k)[2:]
    few_keys = not isinstance(keys - size, Sym) and keys < size and dtype(q).bits > 16
    q = q if scale == 1 or few_keys else emit.mul(q, scale)
    scores = grouped_product(emit, q, swap_last_axes(emit, k))
    return emit.mul(scores, scale) if scale != 1 and few_keys else scores


def attention_by_products(
    emit: onnx.Builder, q: Value, k: Value, v: Value, mask: Value | None, scale: float
) -> Value:
    scores = scaled_scores(emit, q, k, scale)
    scores = scores if mask is None else emit.add(scores, mask)
    return grouped_product(emit, emit(onnx.Softmax(scores, axis=3)), v)


def additive(emit: onnx.Builder, visible: Value, like: Value, hidden: float = -math.inf) -> Value:
    """A mask to add to scores, from one that is true where a key takes part."""
    return emit.where(visible, emit.like(0, like), hidden)


def for_keys(emit: onnx.Builder, mask: Value, k: Value) -> Value:
    """The mask as `onnx.Attention` takes it: of rank 4, with a column for every key."""
    dims = with_rank(shape(mask), 4)
    return emit.expand(emit.reshape(mask, dims), with_size(dims, 3, shape(k)[2]))


def without_empty_rows(emit: onnx.Builder, mask: Value) -> tuple[Value, Value | None]:
    """The mask with its fully masked rows cleared, and a factor that zeroes their outputs."""
    if not may_hide_a_row(mask):
        return mask, None
    visible = emit.cast(emit.greater(mask, -math.inf), dtype(mask))
    kept = emit(onnx.ReduceMax(visible, axes=(rank(mask) - 1,), keepdims=True))
    return emit.where(emit.greater(kept, 0), mask, 0), kept


def may_hide_a_row(mask: Value) -> bool:
    if (data := constant(mask)) is not None:
        return bool(np.isneginf(data.array()).all(-1).any())
    return contents(mask).minus_infinity
