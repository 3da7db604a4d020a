"""`y[a:b] = x`, which exporters write as a scatter to a grid of indices.

With open sizes the grid is no constant, and a scatter would compare each index with each place.
"""

from typing import NamedTuple

import numpy as np

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    INT32,
    Array,
    Dim,
    Unsupported,
    Value,
    constant,
    dtype,
    is_static,
    producer,
    rank,
    shape,
    supported,
)
from pycomp.dialects.core.dims import at_least, compact
from pycomp.dialects.core.shapes import with_rank
from pycomp.passes.decompose import decompose
from pycomp.passes.decompose.formulas import positions

_NO_GRID = "its indices are no grid"
_REACH = 12


class _Ramp(NamedTuple):
    """A tensor whose element at `i` is `first + sum(steps * i)`. An axis of size 1 has step 0."""

    first: Dim
    steps: tuple[int, ...]


@decompose
def assign_to_slices(op: onnx.ScatterND, emit: onnx.Builder) -> Value | None:
    if op.reduction != "none" or (is_static(op.data) and constant(op.indices) is not None):
        return None
    try:
        runs = _runs(op.indices, shape(op.data))
    except Unsupported:
        return None
    dims = shape(op.data)
    new = emit.reshape(op.updates, [*(run.length for run in runs), *dims[len(runs) :]])
    amounts: list[tuple[Dim, Dim]] = [(0, 0)] * len(dims)
    is_new = emit.constant(True)
    for axis, run in enumerate(runs):
        if run != (0, dims[axis], 1):
            new = emit.repeat(new, axis, run.step) if run.step != 1 else new
            amounts[axis] = run.start, compact(dims[axis] - run.end)
            places = positions(emit, dims[axis], INT32, len(dims) - axis - 1)
            is_new = emit(onnx.And(is_new, _is_in(emit, places, run)))
    return emit.where(is_new, emit.reshape(emit.pad(new, amounts), dims), op.data)


def _is_in(emit: onnx.Builder, places: Value, run: onnx.Run) -> Value:
    inside = emit(onnx.And(emit.greater_equal(places, run.start), emit.less(places, run.end)))
    if run.step == 1:
        return inside
    rest = emit.binary(onnx.Mod, emit.sub(places, run.start), run.step)
    return emit(onnx.And(inside, emit.equal(rest, 0)))


def _runs(indices: Value, dims: tuple[Dim, ...]) -> list[onnx.Run]:
    """The slice of each axis that the indices cover, if they list a grid in row-major order."""
    *grid, count = shape(indices)
    joined = producer(indices, onnx.Concat)
    parts = joined.inputs if joined and joined.axis == len(grid) else [indices]
    supported(len(parts) == count, _NO_GRID)
    waiting = [axis for axis, length in enumerate(grid) if length != 1]
    runs = []
    for part, length in zip(parts, dims, strict=False):
        first, steps = _ramp(part, _REACH)
        supported(shape(part)[:-1] == tuple(grid), _NO_GRID)
        if any(steps):
            axis = waiting.pop(0) if waiting else 0
            supported(steps[axis] > 0 and steps.count(0) == len(steps) - 1, _NO_GRID)
            runs.append(onnx.Run(first, grid[axis], steps[axis]))
        else:
            runs.append(onnx.Run(first + (length if at_least(-1, first) else 0), 1))
        supported(at_least(first, 0) or (at_least(-1, first) and not any(steps)), _NO_GRID)
    supported(not waiting, _NO_GRID)
    return runs


def _ramp(value: Value, reach: int) -> _Ramp:
    supported(reach and dtype(value).is_integer and dtype(value).bits >= 32, _NO_GRID)
    first, steps = _ramp_from(value, reach - 1)
    pairs = zip(steps, shape(value), strict=True)
    return _Ramp(first, tuple(0 if length == 1 else step for step, length in pairs))


def _ramp_from(value: Value, reach: int) -> _Ramp:
    if (data := constant(value)) is not None:
        return _ramp_in(data.array().astype(np.int64))
    match op := value.owner:
        case onnx.Sizes() if len(op.values) == 1:
            return _Ramp(op.values[0], (0,) * rank(value))
        case onnx.Range():
            (start,), (delta,) = (onnx.known_sizes(x, "bounds") for x in (op.start, op.delta))
            return _Ramp(start, (int(delta),))
        case onnx.Cast():
            return _ramp(op.input, reach)
        case onnx.Slice():
            first, steps = _ramp(op.data, reach)
            pairs = list(zip(steps, op.runs(), strict=True))
            first += sum(step * run.start for step, run in pairs)
            return _Ramp(first, tuple(step * run.step for step, run in pairs))
        case onnx.Expand():
            first, steps = _ramp(op.input, reach)
            sizes = zip(with_rank(shape(op.input), rank(value)), shape(value), strict=True)
            supported(all(old in (1, new) for old, new in sizes), _NO_GRID)
            return _Ramp(first, (0,) * (rank(value) - len(steps)) + steps)
        case onnx.Reshape():
            first, steps = _ramp(op.data, reach)
            long = [pair for pair in zip(shape(op.data), steps, strict=True) if pair[0] != 1]
            supported([n for n, _ in long] == [n for n in shape(value) if n != 1], _NO_GRID)
            return _Ramp(first, tuple(0 if n == 1 else long.pop(0)[1] for n in shape(value)))
    raise Unsupported(_NO_GRID)


def _ramp_in(array: Array) -> _Ramp:
    supported(array.size, _NO_GRID)
    gaps = [np.unique(np.diff(array, axis=axis)) for axis in range(array.ndim)]
    supported(all(len(each) <= 1 for each in gaps), _NO_GRID)
    return _Ramp(int(array.flat[0]), tuple(int(each.sum()) for each in gaps))
