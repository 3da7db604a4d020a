"""Operators on more than five axes, which no browser must take, as operators on fewer."""

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from pycomp.dialects import webnn
from pycomp.dialects.core import Op, Value, constant, rank, size, static_shape
from pycomp.dialects.core.shapes import with_rank, with_size
from pycomp.passes.rewrite import Rules
from pycomp.passes.to_webnn.builder import Builder

fewer_axes = Rules()

PORTABLE_RANK = 5

_ELEMENTWISE = webnn.Unary | webnn.Binary | webnn.Predicate | webnn.Prelu | webnn.Where | webnn.Cast
_ALONG_AN_AXIS = (
    webnn.Softmax | webnn.CumulativeSum | webnn.ArgExtreme | webnn.Split | webnn.BatchNormalization
)


def _fits(op: Op) -> bool:
    return all(rank(value) <= PORTABLE_RANK for value in (*op.operands, *op.results))


def _in_place_of(op: Op, emit: Builder, smaller: Op) -> list[Value]:
    pairs = zip(emit.results(smaller), op.results, strict=True)
    return [emit.reshape(new, static_shape(old)) for new, old in pairs]


def _runs(shape: Sequence[int], keys: Sequence[object]) -> list[list[int]]:
    """The axes longer than 1, in groups of neighbours with equal keys."""
    long_axes = [axis for axis, length in enumerate(shape) if length > 1]
    return [list(run) for _, run in groupby(long_axes, lambda axis: keys[axis])]


def _merged(shape: Sequence[int], runs: Sequence[Sequence[int]]) -> list[int]:
    return [math.prod(shape[axis] for axis in run) for run in runs]


def _aligned(x: Value, to_rank: int) -> list[int]:
    return list(map(int, with_rank(static_shape(x), to_rank)))


@fewer_axes
def elementwise(op: _ELEMENTWISE, emit: Builder) -> list[Value] | None:
    if _fits(op) or (isinstance(op, webnn.Cast) and constant(op.input)):  # a stored weight
        return None
    full = static_shape(op.result)
    shapes = [_aligned(each, len(full)) for each in op.operands]
    runs = _runs(full, [[shape[axis] == 1 for shape in shapes] for axis in range(len(full))])
    operands = [
        emit.reshape(each, _merged(shape, runs))
        if len(runs) <= PORTABLE_RANK
        else emit.flatten(emit.expand(each, full))
        for each, shape in zip(op.operands, shapes, strict=True)
    ]
    names = (field.name for field in op.operand_fields)
    return _in_place_of(op, emit, op.but(**dict(zip(names, operands, strict=True))))


@fewer_axes
def expand(op: webnn.Expand, emit: Builder) -> Value | None:
    if _fits(op):
        return None
    x = emit.reshape(op.input, _aligned(op.input, len(op.new_shape)))
    for axis, length in enumerate(op.new_shape):
        x = emit.repeat(x, axis, length // static_shape(x)[axis])
    return x


@fewer_axes
def transpose(op: webnn.Transpose, emit: Builder) -> Value | None:
    if _fits(op):
        return None
    shape = static_shape(op.input)
    order = [axis for axis in op.order if shape[axis] > 1]
    # Axes that stay neighbours all move by the same distance.
    shifts = {axis: order.index(axis) - at for at, axis in enumerate(sorted(order))}
    runs = _runs(shape, [shifts.get(axis) for axis in range(len(shape))])
    x = emit.reshape(op.input, _merged(shape, runs))
    permutation = np.argsort([order.index(run[0]) for run in runs]).tolist()
    if len(runs) <= PORTABLE_RANK:
        return emit.reshape(emit.transpose(x, permutation), static_shape(op.result))
    current, sizes = list(range(len(runs))), static_shape(x)
    for done, run in enumerate(permutation):  # bring one axis at a time to its place
        at = current.index(run)
        view = _merged(sizes, [current[:done], current[done:at], [run], current[at + 1 :]])
        x = emit.transpose(emit.reshape(x, view), [0, 2, 1, 3])
        current.insert(done, current.pop(at))
    return emit.reshape(x, static_shape(op.result))


@fewer_axes
def along_an_axis(op: _ALONG_AN_AXIS, emit: Builder) -> list[Value] | None:
    if _fits(op):
        return None
    return _in_place_of(op, emit, op.but(input=emit.around(op.input, op.axis), axis=1))


@fewer_axes
def concat(op: webnn.Concat, emit: Builder) -> list[Value] | None:
    if _fits(op):
        return None
    return _in_place_of(op, emit, webnn.Concat([emit.around(x, op.axis) for x in op.inputs], 1))


@fewer_axes
def gather(op: webnn.Gather, emit: Builder) -> list[Value] | None:
    if _fits(op):
        return None
    smaller = webnn.Gather(emit.around(op.input, op.axis), emit.flatten(op.indices), axis=1)
    return _in_place_of(op, emit, smaller)


@fewer_axes
def tuples_of_indices(op: webnn.GatherND | webnn.ScatterND, emit: Builder) -> list[Value] | None:
    if rank(op.indices) <= PORTABLE_RANK:
        return None
    parts = static_shape(op.indices)[-1]
    count = size(op.indices) // parts
    changes = {"indices": emit.reshape(op.indices, [count, parts])}
    if isinstance(op, webnn.ScatterND):
        changes["updates"] = emit.reshape(op.updates, [count, *static_shape(op.input)[parts:]])
    return _in_place_of(op, emit, op.but(**changes))


@fewer_axes
def slice_or_pad(op: webnn.Slice | webnn.Pad, emit: Builder) -> Value | None:
    if _fits(op):
        return None
    x = op.input
    for axis, length in enumerate(static_shape(op.result)):
        view = emit.around(x, axis)
        if isinstance(op, webnn.Slice):
            view = emit.slice(
                view, 1, op.starts[axis], length, op.strides[axis] if op.strides else 1
            )
        else:
            amounts = op.beginning_padding[axis], op.ending_padding[axis]
            view = emit.pad(view, {1: amounts}, op.value)
        x = emit.reshape(view, with_size(static_shape(x), axis, length))
    return x


def _as_rows(emit: Builder, x: Value, axes: Sequence[int]) -> tuple[Value, list[int]]:
    """A matrix whose rows run over these axes, and the order that it has all axes in."""
    others = [axis for axis in range(rank(x)) if axis not in axes]
    order = [*others, *axes]
    return emit.reshape(emit.transpose(x, order), _merged(static_shape(x), [others, axes])), order


@fewer_axes
def reduction(op: webnn.Reduction, emit: Builder) -> list[Value] | None:
    if _fits(op):
        return None
    rows, _ = _as_rows(emit, op.input, op.reduced_axes)
    return _in_place_of(op, emit, op.but(input=rows, axes=(1,)))


@fewer_axes
def layer_normalization(op: webnn.LayerNormalization, emit: Builder) -> Value | None:
    if _fits(op):
        return None
    rows, order = _as_rows(emit, op.input, range(1, rank(op.input)) if op.axes is None else op.axes)
    scale, bias = (each and emit.flatten(each) for each in (op.scale, op.bias))
    rows = emit(op.but(input=rows, scale=scale, bias=bias, axes=(1,)))
    moved = emit.reshape(rows, [static_shape(op.input)[axis] for axis in order])
    return emit.transpose(moved, np.argsort(order))


@fewer_axes
def matmul(op: webnn.Matmul, emit: Builder) -> list[Value] | None:
    if _fits(op):
        return None
    batch = static_shape(op.result)[:-2]

    def stacked(x: Value) -> Value:
        *own, rows, columns = static_shape(x)
        if math.prod(own) == 1:
            return emit.reshape(x, [rows, columns])
        full = emit.expand(x, [*batch, rows, columns])
        return emit.reshape(full, [math.prod(batch), rows, columns])

    return _in_place_of(op, emit, webnn.Matmul(stacked(op.a), stacked(op.b)))
