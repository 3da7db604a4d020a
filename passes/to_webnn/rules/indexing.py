"""Reading and writing by index, and running sums."""

import numpy as np

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import (
    FLOAT32,
    INT32,
    Dim,
    Value,
    constant,
    dtype,
    product,
    shape,
)
from pycomp.passes.to_webnn.builder import Lowerer
from pycomp.passes.to_webnn.rules import lower

_MOST_COMPARED = 1024
"""Up to this many run-time indices of a scatter are compared with each other."""
_MOST_UPDATES = 1 << 29
"""So many int32 indices fill the largest tensor that a browser takes."""
_BASE = 4
"""Beyond `_MOST_COMPARED`, duplicates are resolved digit by digit in this base."""


@lower
def gather(op: onnx.Gather, emit: Lowerer) -> Value:
    x, indices = emit[op.data], emit.resolve(op.indices)
    length = shape(x)[op.axis]
    if data := constant(indices):
        places = data.array().reshape(-1)
        if isinstance(length, int):
            return emit.reshape(emit.take(x, places % length, op.axis), shape(op.result))
        if places.min(initial=0) >= 0 and places.size:
            return emit.reshape(emit.take(x, places, op.axis), shape(op.result))
        if places.size == 1:
            last = emit.slice(x, op.axis, length + int(places[0]), 1)
            return emit.reshape(last, shape(op.result))
    at = emit.indices(op.indices, [length])
    picked = emit(webnn.Gather(x, emit.reshape(at, shape(at) or [1]), op.axis))
    return emit.reshape(picked, shape(op.result))


@lower
def gather_elements(op: onnx.GatherElements, emit: onnx.Builder) -> Value | None:
    """Cast the indices to int32 first, so that the decomposition's offsets need no narrowing."""
    if dtype(op.indices) is INT32:
        return None
    return emit(op.but(indices=emit.cast(op.indices, INT32)))


@lower
def gather_nd(op: onnx.GatherND, emit: Lowerer) -> Value | None:
    if op.batch_dims:
        return None
    lengths = shape(op.data)[: int(shape(op.indices)[-1])]
    return emit(webnn.GatherND(emit[op.data], emit.indices(op.indices, lengths)))


@lower
def scatter_nd(op: onnx.ScatterND, emit: Lowerer) -> Value | None:
    """Models do repeat indices, though they should not. Then the last wins, as in onnxruntime."""
    if op.reduction != "none":
        return None
    outer, parts = shape(op.indices)[:-1], int(shape(op.indices)[-1])
    indexed, width = shape(op.data)[:parts], product(shape(op.data)[parts:])
    length, count = product(indexed), product(outer)
    rows = emit.reshape(emit.widened(op.data), [length, width])
    updates = emit.reshape(emit.widened(op.updates), [count, width])
    strides = [product(indexed[axis + 1 :]) for axis in range(parts)]
    if (fixed := constant(emit.resolve(op.indices))) and isinstance(length, int):
        places = (
            fixed.array().reshape(-1, parts).astype(np.int64)
            % np.array(indexed)
            @ np.array(strides)
        )
        last = np.sort(len(places) - 1 - np.unique(places[::-1], return_index=True)[1])
        at, updates = emit.constant(places[last, None], INT32), emit.take(updates, last, 0)
    else:
        tuples = emit.cast(emit.reshape(emit.indices(op.indices, indexed), [count, parts]), INT32)
        offsets = emit.mul(tuples, emit.sizes(strides))
        at = emit(webnn.ReduceSum(offsets, (1,), keep_dimensions=True))
        if count != 1:  # a browser may keep any of the updates to a row, or their sum
            at = _only_the_last(emit, at, length)
            rows = emit.concat([rows, emit.slice(rows, 0, 0, 1)], 0)
    rows = emit.slice(emit(webnn.ScatterND(rows, at, updates)), 0, 0, length)
    return emit.cast(emit.reshape(rows, shape(op.data)), dtype(emit[op.data]))


def _only_the_last(emit: Lowerer, at: Value, spare: Dim) -> Value:
    """The indices, with `spare` in place of each that a later update overwrites.

    A few are compared pairwise. Of many, the greatest update number for each index is found one
    digit at a time: each update scatters a flag for its digit, and drops out if it finds a greater
    digit flagged at its index.
    """
    count = shape(at)[0]
    numbers = emit.line(count, 1, INT32)
    if isinstance(count, int) and count <= _MOST_COMPARED:
        is_rival = emit(webnn.Equal(at, emit.reshape(at, [count])))
        rivals = emit.where(is_rival, emit.reshape(numbers, [count]), 0)
        last = emit(webnn.ReduceMax(rivals, (1,), keep_dimensions=True))
        return emit.where(emit(webnn.Equal(numbers, last)), at, spare)
    zeros = emit.expand(emit.constant(0, FLOAT32), [spare + 1, _BASE])
    ones = emit.expand(emit.constant(1, FLOAT32), [count])
    most = count if isinstance(count, int) else _MOST_UPDATES
    for power in reversed(range(len(np.base_repr(most - 1, _BASE)))):
        digits = emit.div(numbers, _BASE**power)
        numbers = emit.sub(numbers, emit.mul(digits, _BASE**power))
        flags = emit(webnn.ScatterND(zeros, emit.concat([at, digits], 1), ones))
        flagged = emit.mul(emit.binary(webnn.Min, emit(webnn.GatherND(flags, at)), 1), range(_BASE))
        greatest = emit(webnn.ReduceMax(flagged, (1,), keep_dimensions=True))
        at = emit.where(emit(webnn.Equal(digits, emit.cast(greatest, INT32))), at, spare)
    return at


@lower
def cumulative_sum(op: onnx.CumSum, emit: Lowerer) -> Value:
    sums = emit(webnn.CumulativeSum(emit.widened(op.x), op.axis, op.exclusive, op.reverse))
    return emit.wrapped(sums, dtype(op.result))
