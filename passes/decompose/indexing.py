"""Gathers and scatters of every kind, as Gather along the rows of a flattened tensor."""

import numpy as np

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    INT32,
    Array,
    Dim,
    Shape,
    Value,
    constant,
    dtype,
    product,
    rank,
    shape,
    size,
    supported,
)
from pycomp.passes.decompose import decompose
from pycomp.passes.decompose.formulas import MAX_PAIRS, extreme, from_start, positions

_REDUCTIONS: dict[str, tuple[type[onnx.Reduce], type[onnx.Binary]]] = {
    "add": (onnx.ReduceSum, onnx.Add),
    "mul": (onnx.ReduceProd, onnx.Mul),
    "min": (onnx.ReduceMin, onnx.Min),
    "max": (onnx.ReduceMax, onnx.Max),
}


def _flat_index(emit: onnx.Builder, coordinates: list[Value], dims: Shape) -> Value:
    flat, *rest = coordinates
    for coordinate, length in zip(rest, dims[1:], strict=True):
        flat = emit.add(emit.mul(flat, length), coordinate)
    return flat


def _element_index(emit: onnx.Builder, indices: Value, dims: Shape, axis: int) -> Value:
    """Which elements of the flattened data the indices along one axis name."""
    flat = emit.mul(from_start(emit, indices, dims[axis]), product(dims[axis + 1 :]))
    offsets = emit.like(0, indices)
    for other, count in enumerate(shape(indices)):
        if other != axis and count != 1:
            steps = positions(emit, count, dtype(indices), len(dims) - other - 1)
            offsets = emit.add(offsets, emit.mul(steps, product(dims[other + 1 :])))
    return emit.add(flat, offsets)


def _row_index(emit: onnx.Builder, indices: Value, dims: Shape, batch_dims: int = 0) -> Value:
    """The flat row index of each tuple, once the batch and the indexed axes are merged."""
    batch, length = product(dims[:batch_dims]), int(shape(indices)[-1])
    count = product(shape(indices)[batch_dims:-1])
    tuples, lengths = emit.reshape(indices, [batch, count, length]), dims[batch_dims:][:length]
    coordinates = [
        from_start(emit, emit.slice(tuples, 2, axis, axis + 1), dim)
        for axis, dim in enumerate(lengths)
    ]
    if batch != 1 or not length:
        coordinates, lengths = (
            [positions(emit, batch, dtype(tuples), 2), *coordinates],
            (batch, *lengths),
        )
    flat = emit.expand(_flat_index(emit, coordinates, lengths), [batch, count, 1])
    return emit.reshape(flat, [batch * count])


def _as_rows(emit: onnx.Builder, x: Value, axes: int) -> Value:
    return emit.reshape(x, [product(shape(x)[:axes]), product(shape(x)[axes:])])


@decompose
def gather_elements(op: onnx.GatherElements, emit: onnx.Builder) -> Value:
    places = _element_index(emit, op.indices, shape(op.data), op.axis)
    return emit.gather(emit.reshape(op.data, [size(op.data)]), places)


@decompose
def gather_nd(op: onnx.GatherND, emit: onnx.Builder) -> Value:
    rows = _as_rows(emit, op.data, op.batch_dims + int(shape(op.indices)[-1]))
    places = _row_index(emit, op.indices, shape(op.data), op.batch_dims)
    return emit.reshape(emit.gather(rows, places), shape(op.result))


@decompose
def scatter_elements(op: onnx.ScatterElements, emit: onnx.Builder) -> Value:
    places = _element_index(emit, op.indices, shape(op.data), op.axis)
    data, updates = (emit.reshape(x, [size(x)]) for x in (op.data, op.updates))
    tuples = emit.reshape(places, [size(updates), 1])
    flat = emit(onnx.ScatterND(data, tuples, updates, reduction=op.reduction))
    return emit.reshape(flat, shape(op.data))


@decompose
def scatter_nd(op: onnx.ScatterND, emit: onnx.Builder) -> Value:
    """Each row looks for the updates that name it."""
    rows = _as_rows(emit, op.data, int(shape(op.indices)[-1]))
    updates = _as_rows(emit, op.updates, rank(op.indices) - 1)
    places = _row_index(emit, op.indices, shape(op.data))
    if op.reduction == "none":
        sources = _sources(emit, places, shape(rows)[0])
        result = emit.gather(emit.concat([rows, updates], 0), sources)
    else:
        totals = _totals(emit, places, updates, shape(rows)[0], op.reduction)
        result = emit.binary(_REDUCTIONS[op.reduction][1], rows, totals)
    return emit.reshape(result, shape(op.data))


def _hits(emit: onnx.Builder, places: Value, rows: Dim) -> Value:
    """A `[rows, updates]` matrix that is true where an update goes to a row."""
    pairs = rows * size(places)
    supported(
        not isinstance(pairs, int) or pairs <= MAX_PAIRS,
        f"would have to compare each of {size(places)} indices with each of {rows} places",
    )
    return emit.equal(positions(emit, rows, dtype(places), 1), places)


def _sources(emit: onnx.Builder, places: Value, rows: Dim) -> Value:
    """Where each row comes from, if the updates follow the old rows. The last update wins."""
    if (known := constant(places)) is not None and isinstance(rows, int):
        sources = np.arange(rows)
        sources[known.array()] = rows + np.arange(known.size)
        return emit.constant(sources, INT32)
    new = emit.add(emit.arange(size(places), INT32), rows)
    candidates = emit.where(_hits(emit, places, rows), new, positions(emit, rows, INT32, 1))
    return emit(onnx.ReduceMax(candidates, axes=(1,), keepdims=False))


def _totals(emit: onnx.Builder, places: Value, updates: Value, rows: Dim, reduction: str) -> Value:
    """For each row, its updates reduced."""
    element, (count, width) = dtype(updates), shape(updates)
    neutral = {"add": 0, "mul": 1}.get(reduction, extreme(element, greatest=reduction == "min"))
    if (known := constant(places)) is not None and isinstance(rows, int):
        spare = emit.concat([updates, emit.full([1, width], neutral, element)], 0)
        groups = emit.gather(spare, _grouped(known.array(), rows))
    else:
        hits, volume = _hits(emit, places, rows), rows * count * width
        if isinstance(volume, int) and volume > MAX_PAIRS:
            supported(reduction == "add", "has too many updates to compare them with every place")
            return emit.matmul(emit.cast(hits, element), updates)
        groups = emit.where(emit.unsqueeze(hits, 2), updates, neutral)
    return emit(_REDUCTIONS[reduction][0](groups, axes=(1,), keepdims=False))


def _grouped(places: Array, rows: int) -> Array:
    """For each row, the indices of its updates, padded with the index after the last update."""
    order = np.argsort(places, kind="stable")
    ordered = places[order]
    turn = np.arange(places.size) - np.searchsorted(ordered, ordered)
    most = int(turn.max(initial=0)) + 1
    supported(rows * most <= MAX_PAIRS, "has too many updates to one place")
    table = np.full((rows, most), places.size)
    table[ordered, turn] = order
    return table
