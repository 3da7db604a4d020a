"""TopK without a sort."""

import math

import numpy as np

from pycomp.dialects import onnx
from pycomp.dialects.core import FLOAT32, INT32, INT64, Dim, Value, dtype, product, shape, supported
from pycomp.passes.decompose import decompose
from pycomp.passes.decompose.formulas import MAX_PAIRS, in_float32, positions

_MAX_ROUNDS = 1024
_ROUND_COST = 1 << 14
"""What starting the ops of one round costs, counted in elements."""


@decompose
def top_k(op: onnx.TopK, emit: onnx.Builder) -> list[Value]:
    if widened := in_float32(op, emit):
        return widened
    (k,) = onnx.known_sizes(op.k, "results' lengths")
    x = emit.move_axis(op.x, op.axis, -1)
    *batch, length = shape(x)
    rows = emit.reshape(x, [product(batch), length])
    count, width = (dim if isinstance(dim, int) else 1 for dim in shape(rows))
    pairs = count * width * width
    rounds = k if isinstance(k, int) and dtype(x).is_float and k <= _MAX_ROUNDS else 0
    ranks_are_cheaper = isinstance(length, int) and rounds * (count * width + _ROUND_COST) >= pairs
    if k == 1:
        indices = emit((onnx.ArgMax if op.largest else onnx.ArgMin)(rows, axis=1))
    elif rounds and (pairs > MAX_PAIRS or not ranks_are_cheaper):
        indices = _by_rounds(emit, rows if op.largest else emit(onnx.Neg(rows)), rounds)
    else:
        supported(pairs <= MAX_PAIRS, f"picking {k} of {length} elements takes too many steps")
        indices = _by_ranks(emit, rows, k, op.largest)
    values = emit(onnx.GatherElements(rows, indices, axis=1))
    return [emit.move_axis(emit.reshape(y, [*batch, k]), -1, op.axis) for y in (values, indices)]


def _by_rounds(emit: onnx.Builder, rows: Value, k: int) -> Value:
    """Take the maximum k times. -inf marks what is taken, so -inf in the data is raised."""
    lowest = FLOAT32.bounds[0]
    raised = emit.max(rows, np.nextafter(np.float32(lowest), 0))
    left = emit.where(emit.less(rows, lowest), lowest, raised)
    places, picks = emit.arange(shape(rows)[1]), []
    for _ in range(k):
        picks.append(emit(onnx.ArgMax(left, axis=1)))
        left = emit.where(emit.equal(places, picks[-1]), -math.inf, left)
    return emit.concat(picks, 1)


def _by_ranks(emit: onnx.Builder, rows: Value, k: Dim, largest: bool) -> Value:
    """An element's rank is the number of those that come before it."""
    length, beats = shape(rows)[1], emit.greater if largest else emit.less
    other, own = emit.unsqueeze(rows, 2), emit.unsqueeze(rows, 1)
    places = emit.arange(length, INT32)
    is_earlier = emit.less(positions(emit, length, INT32, 1), places)
    wins_tie = emit(onnx.And(is_earlier, emit.equal(other, own)))
    ranks = emit.sum(emit.cast(emit(onnx.Or(beats(other, own), wins_tie)), INT32), [1])
    found = emit.where(emit.equal(ranks, positions(emit, k, INT32, 1)), places, 0)
    return emit.cast(emit(onnx.ReduceMax(found, axes=(2,), keepdims=False)), INT64)
