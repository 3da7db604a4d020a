"""Ops of a high rank as ops of a low one, by merging axes that they treat alike."""

from pycomp.dialects import onnx
from pycomp.dialects.core import Value, product, rank, shape, size
from pycomp.dialects.core.shapes import merged, reduced, runs_of, with_rank, with_size
from pycomp.passes.decompose import decompose

LOW_RANK = 4
"""Every target computes at this rank."""


@decompose
def elementwise(op: onnx.Elementwise, emit: onnx.Builder) -> Value | None:
    dims = shape(op.result)
    if len(dims) <= LOW_RANK:
        return None
    shapes = [with_rank(shape(operand), len(dims)) for operand in op.operands]
    columns = list(zip(*shapes, strict=True))
    groups = runs_of(dims, [tuple(dim == 1 for dim in column) for column in columns])
    is_plain = all(set(column) <= {1, dim} for column, dim in zip(columns, dims, strict=True))

    def lowered(x: Value | None) -> Value | None:
        if x is None or rank(x) == 0:
            return x
        if is_plain and len(groups) < len(dims):
            return emit.reshape(x, merged(with_rank(shape(x), len(dims)), groups))
        return emit.reshape(emit.expand(x, dims), [product(dims)])

    operands = {field.name: lowered(getattr(op, field.name)) for field in op.operand_fields}
    return emit.reshape(emit(op.but(**operands)), dims)


@decompose
def reduction(op: onnx.Reduce, emit: onnx.Builder) -> Value | None:
    x, dims = op.data, shape(op.data)
    if len(dims) <= LOW_RANK:
        return None
    groups = runs_of(dims, [axis in op.axes for axis in range(len(dims))])
    if len(groups) > LOW_RANK:
        groups = [[axis for axis in range(len(dims)) if axis not in op.axes], list(op.axes)]
        x = emit.transpose(x, groups[0] + groups[1])
    axes = tuple(index for index, run in enumerate(groups) if run[0] in op.axes)
    result = emit(op.but(data=emit.reshape(x, merged(dims, groups)), axes=axes))
    return emit.reshape(result, reduced(dims, op.axes, op.keepdims))


@decompose
def along_one_axis(
    op: onnx.Normalizing | onnx.ArgReduce | onnx.Cumulative, emit: onnx.Builder
) -> Value | None:
    if rank(op.operands[0]) <= LOW_RANK:
        return None
    operand = {op.operand_fields[0].name: emit.around(op.operands[0], op.axis)}
    return emit.reshape(emit(op.but(**operand, axis=1)), shape(op.result))


@decompose
def concat(op: onnx.Concat, emit: onnx.Builder) -> Value | None:
    if rank(op.result) <= LOW_RANK:
        return None
    joined = emit.concat([emit.around(part, op.axis) for part in op.inputs], 1)
    return emit.reshape(joined, shape(op.result))


@decompose
def gather(op: onnx.Gather, emit: onnx.Builder) -> Value | None:
    if max(rank(op.data), rank(op.indices), rank(op.result)) <= LOW_RANK:
        return None
    indices = emit.reshape(op.indices, [size(op.indices)])
    return emit.reshape(emit.gather(emit.around(op.data, op.axis), indices, 1), shape(op.result))


@decompose
def slice_by_axis(op: onnx.Slice, emit: onnx.Builder) -> Value | None:
    if rank(op.data) <= LOW_RANK:
        return None
    x, bounds = op.data, (onnx.known_sizes(each, "bounds") for each in (op.starts, op.ends))
    for axis, start, end, step in zip(op.axes, *bounds, op.steps, strict=True):
        part = emit.slice(emit.around(x, axis), 1, start, end, step)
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
            padded = emit(op.but(data=emit.around(x, axis), pads=pads))
            x = emit.reshape(padded, with_size(shape(x), axis, shape(padded)[1]))
    return x


@decompose
def expand_by_axis(op: onnx.Expand, emit: onnx.Builder) -> Value | None:
    dims = shape(op.result)
    if len(dims) <= LOW_RANK:
        return None
    onnx.known_sizes(op.shape, "sizes")
    x = emit.reshape(op.input, with_rank(shape(op.input), len(dims)))
    for axis in reversed(range(len(dims))):
        if (own := shape(x)[axis]) != dims[axis]:
            x = emit.repeat(x, axis, dims[axis] // int(own))
    return x


@decompose
def transpose_neighbours(op: onnx.Transpose, emit: onnx.Builder) -> Value | None:
    """Axes that stay neighbours become one. They all move by the same distance."""
    dims = shape(op.data)
    if len(dims) <= LOW_RANK:
        return None
    order = [axis for axis in op.perm if dims[axis] != 1]
    shifts = {axis: order.index(axis) - at for at, axis in enumerate(sorted(order))}
    groups = runs_of(dims, [shifts.get(axis) for axis in range(len(dims))])
    if len(groups) == len(dims):
        return None
    perm = sorted(range(len(groups)), key=lambda index: order.index(groups[index][0]))
    moved = emit.transpose(emit.reshape(op.data, merged(dims, groups)), perm)
    return emit.reshape(moved, shape(op.result))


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
            x = emit.transpose(emit.reshape(x, merged(dims, groups)), (0, 2, 1, 3))
        placed, waiting = placed + waiting[start:end], waiting[:start] + waiting[end:]
    return emit.reshape(x, shape(op.result))
