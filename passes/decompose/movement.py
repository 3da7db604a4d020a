"""Ops that move elements, as plain slices, concatenations and gathers."""

from itertools import accumulate, pairwise

import numpy as np

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    INT32,
    Dim,
    Sym,
    Value,
    dtype,
    product,
    rank,
    scalar,
    shape,
    static_shape,
    supported,
)
from pycomp.dialects.core.dims import maximum, upper_bound
from pycomp.dialects.core.shapes import with_rank, with_size
from pycomp.passes.decompose import decompose
from pycomp.passes.decompose.formulas import positions


@decompose
def split(op: onnx.Split, emit: onnx.Builder) -> list[Value]:
    edges = accumulate(onnx.known_sizes(op.split, "parts"), initial=0)
    return [emit.slice(op.input, op.axis, start, end) for start, end in pairwise(edges)]


@decompose
def strided_slice(op: onnx.Slice, emit: onnx.Builder) -> Value | None:
    if all(step == 1 for step in op.steps):
        return None
    runs = dict(enumerate(op.runs()))
    plain = {axis: runs[axis] for axis in op.axes if runs[axis].step == 1}
    x = emit.slices(
        op.data, {a: (run.start, run.start + run.length, 1) for a, run in plain.items()}
    )
    for axis, (start, length, step) in runs.items():
        if step != 1:
            offsets = emit.mul(emit.arange(length, INT32), step if length != 1 else 0)
            x = emit.gather(x, emit.add(offsets, start), axis)
    return x


@decompose
def tile(op: onnx.Tile, emit: onnx.Builder) -> Value:
    x = op.input
    for axis, count in enumerate(onnx.known_sizes(op.repeats, "repeats")):
        if count != 1:
            dims = shape(x)
            outer, inner = product(dims[:axis]), product(dims[axis:])
            copies = emit.expand(emit.reshape(x, [outer, 1, inner]), [outer, count, inner])
            x = emit.reshape(copies, with_size(dims, axis, dims[axis] * count))
    return x


@decompose
def expand(op: onnx.Expand, emit: onnx.Builder) -> Value:
    onnx.known_sizes(op.shape, "sizes")
    dims = static_shape(op.result)
    x = emit.reshape(op.input, with_rank(static_shape(op.input), len(dims)))
    for axis, count in enumerate(dims):
        if shape(x)[axis] != count:
            copies = emit.gather(emit.around(x, axis), np.zeros(count), 1)
            x = emit.reshape(copies, with_size(shape(x), axis, count))
    return x


@decompose
def arange(op: onnx.Range, emit: onnx.Builder) -> Value | None:
    (count,) = shape(op.result)
    if isinstance(count, Sym) and (scalar(op.start), scalar(op.delta)) == (0, 1):
        return None
    return emit.add(emit.mul(emit.arange(count, dtype(op.result)), op.delta), op.start)


@decompose
def pad_with_a_value(op: onnx.Pad, emit: onnx.Builder) -> Value | None:
    """Crops come last: one may reach into what the other side adds."""
    if op.mode != "constant":
        return None
    x, filler, amounts = op.data, op.constant_value or emit.like(0, op.data), op.amounts()
    growth = [(_growth(before), _growth(after)) for before, after in amounts]
    if growth != amounts and all(isinstance(n, int) for pair in growth for n in pair):
        x = emit.pad(x, growth, filler)
    else:
        for axis, pair in enumerate(growth):
            before, after = (
                [emit.expand(filler, with_size(shape(x), axis, n))] * (n != 0) for n in pair
            )
            x = emit.concat([*before, x, *after], axis)
    starts = [grown - wanted for (grown, _), (wanted, _) in zip(growth, amounts, strict=True)]
    return emit.box(x, starts, shape(op.result))


def _growth(amount: Dim) -> Dim:
    """How much to pad before cropping: at least `amount`, and either constant or never 0.

    A target may have no empty tensors.
    """
    if isinstance(amount, int):
        return max(amount, 0)
    if (bound := upper_bound(amount)) is not None:
        return bound
    return maximum(amount, 1)


@decompose
def pad_with_own_elements(op: onnx.Pad, emit: onnx.Builder) -> Value | None:
    if op.mode == "constant":
        return None
    x = _cropped(emit, op.data, op.amounts())
    for axis, pair in enumerate(op.amounts()):
        length, (before, after) = shape(x)[axis], (maximum(amount, 0) for amount in pair)
        if before == after == 0:
            continue
        supported(length != 0, "crops all that it should pad with")
        places = emit.sub(emit.arange(before + length + after, INT32), before)
        last = emit.like(length - 1, places)
        if op.mode == "edge":
            places = emit.clip(places, 0, last)
        elif op.mode == "wrap":
            places = emit(onnx.Mod(places, emit.like(length, places)))
        else:
            places = emit(onnx.Mod(places, emit.like(maximum(2 * length - 2, 1), places)))
            places = emit.min(places, emit(onnx.Abs(emit.sub(emit.add(last, last), places))))
        x = emit.gather(x, places, axis)
    return x


def _cropped(emit: onnx.Builder, x: Value, amounts: list[tuple[Dim, Dim]]) -> Value:
    """Without what the negative amounts take away."""
    crops = ((maximum(-before, 0), maximum(-after, 0)) for before, after in amounts)
    bounds = {
        axis: (before, shape(x)[axis] - after, 1)
        for axis, (before, after) in enumerate(crops)
        if (before, after) != (0, 0)
    }
    return emit.slices(x, bounds)


@decompose
def triangle(op: onnx.Trilu, emit: onnx.Builder) -> Value:
    rows, columns = (
        positions(emit, shape(op.input)[axis], dtype(op.k), rank(op.input) - axis - 1)
        for axis in range(rank(op.input))[-2:]
    )
    kept = (emit.greater_equal if op.upper else emit.less_equal)(emit.sub(columns, op.k), rows)
    return emit.where(kept, op.input, 0)
