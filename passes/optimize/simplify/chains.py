"""Merging chains of reshapes, transposes, slices and the like, or folding them into their user."""

from pycomp.dialects import onnx
from pycomp.dialects.core import Value, producer, rank, shape, sole_producer
from pycomp.dialects.core.shapes import broadcast
from pycomp.passes.optimize.simplify import simplify


def _keeps_order(transpose: onnx.Transpose, ignored: tuple[int, ...] = ()) -> bool:
    """Whether it only moves axes of size 1, and `ignored` ones."""
    dims = shape(transpose.data)
    moved = [axis for axis in transpose.perm if dims[axis] != 1 and axis not in ignored]
    return moved == sorted(moved)


@simplify
def reshapes(op: onnx.Reshape, emit: onnx.Builder) -> Value | None:
    if (inner := producer(op.data, onnx.Reshape)) is None or onnx.sizes(op.shape) is None:
        return None
    return emit.reshape(inner.data, shape(op.result))


@simplify
def transposes(op: onnx.Transpose, emit: onnx.Builder) -> Value | None:
    if inner := producer(op.data, onnx.Transpose):
        return emit.transpose(inner.data, [inner.perm[axis] for axis in op.perm])
    return emit.reshape(op.data, shape(op.result)) if _keeps_order(op) else None


@simplify
def transposed_factors(op: onnx.Gemm, emit: onnx.Builder) -> Value | None:
    if (swap := producer(op.a, onnx.Transpose)) and swap.perm == (1, 0):
        return emit(op.but(a=swap.data, trans_a=not op.trans_a))
    if (swap := producer(op.b, onnx.Transpose)) and swap.perm == (1, 0):
        return emit(op.but(b=swap.data, trans_b=not op.trans_b))
    return None


@simplify
def transpose_before_reduction(op: onnx.Reduce, emit: onnx.Builder) -> Value | None:
    if (inner := sole_producer(op.data, onnx.Transpose)) is None:
        return None
    axes = tuple(sorted(inner.perm[axis] for axis in op.axes))
    if not _keeps_order(inner, axes):
        return None
    return emit.reshape(emit(op.but(data=inner.data, axes=axes)), shape(op.result))


@simplify
def slices(op: onnx.Slice, emit: onnx.Builder) -> Value | None:
    if (inner := sole_producer(op.data, onnx.Slice)) is None:
        return None
    bounds, runs = {}, list(zip(inner.runs(), op.runs(), strict=True))
    for axis in sorted({*inner.axes, *op.axes}):
        first, second = runs[axis]
        start, step = int(first.start + second.start * first.step), first.step * second.step
        end = start + int(second.length) * step
        bounds[axis] = (start, end if end >= 0 else -onnx.END, step) if second.length else (0, 0, 1)
    return emit.slices(inner.data, bounds)


@simplify
def concatenations(op: onnx.Concat, emit: onnx.Builder) -> Value | None:
    parts: list[Value] = []
    for part in op.inputs:
        inner = sole_producer(part, onnx.Concat)
        parts += inner.inputs if inner and inner.axis == op.axis else [part]
    return emit.concat(parts, op.axis) if len(parts) > len(op.inputs) else None


@simplify
def expansions(op: onnx.Expand, emit: onnx.Builder) -> Value | None:
    inner = _expansion(op.input)
    return emit.expand(inner.input, shape(op.result)) if inner and _expansion(op.result) else None


@simplify
def expansion_before_broadcast(op: onnx.Elementwise, emit: onnx.Builder) -> Value | None:
    """The op broadcasts anyway, so drop an operand's Expand, or move it after the op."""
    for index, operand in enumerate(op.operands):
        if (inner := _expansion(operand)) is None or not rank(operand):
            continue
        others = (*op.operands[:index], *op.operands[index + 1 :])
        is_absorbed = broadcast(shape(inner.input), *map(shape, others)) == shape(op.result)
        must_be_whole = isinstance(op, onnx.PRelu) and index == 0
        if not must_be_whole and (is_absorbed or operand.has_one_use()):
            result = emit(op.but(**{op.operand_fields[index].name: inner.input}))
            return emit.expand(result, shape(op.result))
    return None


def _expansion(value: Value) -> onnx.Expand | None:
    """The Expand that gives this value, unless its sizes depend on data."""
    op = producer(value, onnx.Expand)
    return op if op and onnx.sizes(op.shape) is not None else None
