"""Reading and writing by index, triangles and running sums."""

import math

import numpy as np

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import INT32, Value, constant, dtype, known, static_shape
from pycomp.dialects.core.shapes import with_size
from pycomp.passes.to_webnn.builder import Lowerer
from pycomp.passes.to_webnn.rules import lower

_MOST_COMPARED = 1024
"""Up to this many run-time indices of a scatter are compared with each other."""


@lower
def gather_elements(op: onnx.GatherElements, emit: Lowerer) -> Value:
    x, indices = emit[op.data], emit.cast(emit[op.indices], INT32)
    used = with_size(static_shape(indices), op.axis, static_shape(x)[op.axis])
    return emit(webnn.GatherElements(emit.box(x, [range(n) for n in used]), indices, op.axis))


@lower
def gather_nd(op: onnx.GatherND, emit: Lowerer) -> Value | None:
    if op.batch_dims:
        return None
    return emit(webnn.GatherND(emit[op.data], emit.cast(emit[op.indices], INT32)))


@lower
def scatter_nd(op: onnx.ScatterND, emit: Lowerer) -> Value | None:
    """Models do repeat indices, though they should not. Then the last wins, as in onnxruntime."""
    if op.reduction != "none":
        return None
    data, indices = emit[op.data], emit.cast(emit[op.indices], INT32)
    *outer, parts = static_shape(indices)
    indexed, width = static_shape(data)[:parts], math.prod(static_shape(data)[parts:])
    rows = emit.reshape(data, [math.prod(indexed), width])
    updates = emit.reshape(emit[op.updates], [math.prod(outer), width])
    strides = [math.prod(indexed[axis + 1 :]) for axis in range(parts)]
    if fixed := constant(op.indices):
        places = fixed.array().reshape(-1, parts).astype(np.int64) % indexed @ strides
        last = np.sort(len(places) - 1 - np.unique(places[::-1], return_index=True)[1])
        at = emit.constant(places[last, None], INT32)
        rows = emit(webnn.ScatterND(rows, at, emit.take(updates, last, 0)))
    else:
        tuples = emit.from_start(emit.reshape(indices, [math.prod(outer), parts]), indexed)
        at = emit(webnn.ReduceSum(emit.mul(tuples, strides), (1,), keep_dimensions=True))
        rows = _scatter_with_repeats(emit, rows, at, updates)
    return emit.reshape(rows, static_shape(data))


def _scatter_with_repeats(emit: Lowerer, rows: Value, at: Value, updates: Value) -> Value:
    """A browser may keep one of the updates to a row or their sum. Counting them covers both."""
    count, stored = static_shape(at)[0], dtype(rows)
    if count == 1:
        return emit(webnn.ScatterND(rows, at, updates))
    if count <= _MOST_COMPARED:
        rivals = emit.where(emit(webnn.Equal(at, emit.flatten(at))), emit.iota(count), 0)
        updates = emit(webnn.Gather(updates, emit(webnn.ReduceMax(rivals, (1,)))))
    wide = stored if stored.is_float else INT32
    sums = emit(webnn.ScatterND(emit.cast(rows, wide), at, emit.cast(updates, wide)))
    ones = (emit.expand(emit.constant(1, wide), [n, 1]) for n in (static_shape(rows)[0], count))
    return emit.cast(emit.div(sums, emit(webnn.ScatterND(next(ones), at, next(ones)))), stored)


@lower
def trilu(op: onnx.Trilu, emit: Lowerer) -> Value:
    diagonal = known(op.k, "its diagonal").array().item()
    reach = max(static_shape(op.input)[-2:])
    return emit(webnn.Triangular(emit[op.input], op.upper, max(-reach, min(diagonal, reach))))


@lower
def cumulative_sum(op: onnx.CumSum, emit: Lowerer) -> Value:
    x = emit[op.x] if dtype(op.x).is_float else emit.cast(emit[op.x], INT32)
    sums = emit(webnn.CumulativeSum(x, op.axis, op.exclusive, op.reverse))
    return emit.wrapped(sums, dtype(op.result))
