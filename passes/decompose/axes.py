"""Ops of a high rank as ops of a low one, by merging axes that they treat alike."""

from collections.abc import Hashable, Sequence
from itertools import groupby

from pycomp.dialects import onnx
from pycomp.dialects.core import Dim, Shape, Value, product, rank, shape, size
from pycomp.dialects.core.shapes import reduced, with_rank, with_size
from pycomp.passes.decompose import decompose
from pycomp.passes.decompose.formulas import around

LOW_RANK = 4
"""Every target computes at this rank."""


def _runs(dims: Shape, kinds: Sequence[Hashable]) -> list[list[int]]:
    """The axes longer than 1, in runs of one kind."""
    axes = (axis for axis, dim in enumerate(dims) if dim != 1)
    return [list(run) for _, run in groupby(axes, kinds.__getitem__)]


def _merged(dims: Shape, runs: Sequence[Sequence[int]]) -> list[Dim]:
    return [product(dims[axis] for axis in run) for run in runs]


@decompose
def elementwise(op: onnx.Elementwise, emit: onnx.Builder) -> Value | None:
    dims = shape(op.result)
    if len(dims) <= LOW_RANK:
        return None
    shapes = [with_rank(shape(operand), len(dims)) for operand in op.operands]
    columns = list(zip(*shapes, strict=True))
    runs = _runs(dims, [tuple(dim == 1 for dim in column) for column in columns])
    is_plain = all(set(column) <= {1, dim} for column, dim in zip(columns, dims, strict=True))

    def lowered(x: Value | None) -> Value | None:
        if x is None or rank(x) == 0:
            return x
        if is_plain and len(runs) <= LOW_RANK:
            return emit.reshape(x, _merged(with_rank(shape(x), len(dims)), runs))
        return emit.reshape(emit.expand(x, dims), [product(dims)])

    operands = {field.name: lowered(getattr(op, field.name)) for field in op.operand_fields}
    return emit.reshape(emit(op.but(**operands)), dims)


@decompose
def reduction(op: onnx.Reduce, emit: onnx.Builder) -> Value | None:
    x, dims = op.data, shape(op.data)
    if len(dims) <= LOW_RANK:
        return None
    runs = _runs(dims, [axis in op.axes for axis in range(len(dims))])
    if len(runs) > LOW_RANK:
        runs = [[axis for axis in range(len(dims)) if axis not in op.axes], list(op.axes)]
        x = emit.transpose(x, runs[0] + runs[1])
    axes = tuple(index for index, run in enumerate(runs) if run[0] in op.axes)
    result = emit(op.but(data=emit.reshape(x, _merged(dims, runs)), axes=axes))
    return emit.reshape(result, reduced(dims, op.axes, op.keepdims))


@decompose
def along_one_axis(
    op: onnx.Normalizing | onnx.ArgReduce | onnx.Cumulative, emit: onnx.Builder
) -> Value | None:
    if rank(op.operands[0]) <= LOW_RANK:
        return None
    operand = {op.operand_fields[0].name: around(emit, op.operands[0], op.axis)}
    return emit.reshape(emit(op.but(**operand, axis=1)), shape(op.result))


@decompose
def concat(op: onnx.Concat, emit: onnx.Builder) -> Value | None:
    if rank(op.result) <= LOW_RANK:
        return None
    joined = emit.concat([around(emit, part, op.axis) for part in op.inputs], 1)
    return emit.reshape(joined, shape(op.result))


@decompose
def gather(op: onnx.Gather, emit: onnx.Builder) -> Value | None:
    if max(rank(op.data), rank(op.indices), rank(op.result)) <= LOW_RANK:
        return None
    indices = emit.reshape(op.indices, [size(op.indices)])
    return emit.reshape(emit.gather(around(emit, op.data, op.axis), indices, 1), shape(op.result))


@decompose
def slice_by_axis(op: onnx.Slice, emit: onnx.Builder) -> Value | None:
    if rank(op.data) <= LOW_RANK:
        return None
    x, bounds = op.data, (onnx.known_sizes(each, "bounds") for each in (op.starts, op.ends))
    for axis, start, end, step in zip(op.axes, *bounds, op.steps, strict=True):
        part = emit.slice(around(emit, x, axis), 1, start, end, step)
        x = emit.reshape(part, with_size(shape(x), axis, shape(part)[1]))
    return x


@decompose
def pad_by_axis(op: onnx.Pad, emit: onnx.Builder) -> Value | None:
    if rank(op.data) <= LOW_RANK:
        return None
    x = op.data
    for axis, (before, after) in enumerate(op.amounts()):
        if (before, after) != (0, 0):
            pads = emit.sizes([0, before, 0, 0, after, 0])
            padded = emit(op.but(data=around(emit, x, axis), pads=pads))
            x = emit.reshape(padded, with_size(shape(x), axis, shape(padded)[1]))
    return x


@decompose
def transpose(op: onnx.Transpose, emit: onnx.Builder) -> Value | None:
    """Brings the axes to their places one by one; those that stay neighbours go together."""
    x, dims = op.data, shape(op.data)
    if len(dims) <= LOW_RANK:
        return None
    waiting = [axis for axis, dim in enumerate(dims) if dim != 1]
    wanted, placed = [axis for axis in op.perm if axis in waiting], list[int]()
    while wanted != waiting:
        start = end = waiting.index(wanted[0])
        while wanted and waiting[end : end + 1] == wanted[:1]:
            end, wanted = end + 1, wanted[1:]
        if start:
            groups = [placed, waiting[:start], waiting[start:end], waiting[end:]]
            x = emit.transpose(emit.reshape(x, _merged(dims, groups)), (0, 2, 1, 3))
        placed, waiting = placed + waiting[start:end], waiting[:start] + waiting[end:]
    return emit.reshape(x, shape(op.result))
