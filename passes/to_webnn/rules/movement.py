"""Ops that move elements by their position."""

from collections.abc import Sequence

import numpy as np

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import (
    Dim,
    Sym,
    Value,
    dtype,
    scalar,
    shape,
    supported,
)
from pycomp.dialects.core.dims import at_least, maximum, minimum
from pycomp.passes.to_webnn.builder import Lowerer
from pycomp.passes.to_webnn.rules import lower

_WIDEST_OPEN_BORDER = 16
"""Along a dynamic axis, the generated code lists the source index of each padded element."""


@lower
def sizes(op: onnx.Sizes, emit: Lowerer) -> Value:
    emit.must_hold(*op.witnesses)  # the module knows no size that depends on data
    to = emit.element_type(op.to)
    low, high = map(int, to.bounds)  # numbers saturate, as in any constant
    values = (each if isinstance(each, Sym) else max(low, min(each, high)) for each in op.values)
    return emit(webnn.SizeValues(tuple(values), op.dims, to))


@lower
def shape_of(op: onnx.Shape, emit: onnx.Builder) -> Value:
    return emit.sizes(shape(op.data))


@lower
def arange(op: onnx.Range, emit: Lowerer) -> Value | None:
    (count,) = shape(op.result)
    is_plain = isinstance(count, Sym) and (scalar(op.start), scalar(op.delta)) == (0, 1)
    return emit.line(count, 0, emit.element_type(dtype(op.result))) if is_plain else None


@lower
def reshape(op: onnx.Reshape, emit: Lowerer) -> Value:
    return emit.reshape(emit[op.data], shape(op.result))


@lower
def transpose(op: onnx.Transpose, emit: Lowerer) -> Value:
    return emit.transpose(emit[op.data], op.perm)


@lower
def expand(op: onnx.Expand, emit: Lowerer) -> Value:
    return emit.expand(emit[op.input], shape(op.result))


@lower
def concat(op: onnx.Concat, emit: Lowerer) -> Value:
    emit.must_hold(op.result)
    return emit.concat([emit[part] for part in op.inputs if 0 not in shape(part)], op.axis)


@lower
def split(op: onnx.Split, emit: Lowerer) -> Sequence[Value | None] | None:
    sizes = [shape(part)[op.axis] for part in op.results]
    if Sym in map(type, sizes):  # a part may be empty, which only a slice can be
        return None
    emit.must_hold(*(part for part in op.results if part.uses))
    parts = iter(emit.results(webnn.Split(emit[op.input], tuple(filter(None, sizes)), op.axis)))
    return [next(parts) if size else None for size in sizes]


@lower
def slice(op: onnx.Slice, emit: Lowerer) -> Value:
    emit.must_hold(op.result)
    runs = op.runs()
    ascending = [
        run if run.step > 0 else onnx.Run(run.end - run.step, run.length, -run.step) for run in runs
    ]
    x = emit.box(emit[op.data], ascending)
    return emit.reverse(x, [axis for axis, run in enumerate(runs) if run.step < 0])


@lower
def pad_with_a_value(op: onnx.Pad, emit: Lowerer) -> Value | None:
    value = 0 if op.constant_value is None else scalar(emit[op.constant_value])
    before, after = (tuple(pair[side] for pair in op.amounts()) for side in (0, 1))
    if op.mode != "constant" or value is None or not all(at_least(n, 0) for n in before + after):
        return None
    return emit(webnn.Pad(emit[op.data], before, after, value=value))


@lower
def pad_with_borders(op: onnx.Pad, emit: Lowerer) -> Value | None:
    """Joining the borders on is many times quicker than `pad`, or a `gather` of the whole."""
    if op.mode == "constant":
        return None
    amounts = [(int(before), int(after)) for before, after in op.amounts()]
    if any(min(pair) < 0 for pair in amounts):
        return None
    emit.must_hold(op.data, op.result)
    x = emit[op.data]
    for axis, (before, after) in enumerate(amounts):
        length = shape(x)[axis]
        head, tail = (
            [_border(emit, x, axis, op.mode, start, count)] if count else []
            for start, count in ((-before, before), (length, after))
        )
        x = emit.concat([*head, x, *tail], axis)
    return x


def _border(emit: Lowerer, x: Value, axis: int, mode: str, start: Dim, count: int) -> Value:
    """The `count` padding elements from index `start` on, which lies outside the axis."""
    length = shape(x)[axis]

    def source(place: Dim) -> Dim:
        if mode == "edge":
            return minimum(maximum(place, 0), length - 1)
        if mode == "wrap":
            return place % length
        period = maximum(2 * length - 2, 1)
        return minimum(place % period, -place % period)

    if isinstance(length, int):
        return emit.take(x, np.array([source(start + offset) for offset in range(count)]), axis)
    supported(count <= _WIDEST_OPEN_BORDER, "its border is too wide to be listed")
    return emit(webnn.Gather(x, emit.sizes([source(start + n) for n in range(count)]), axis))
