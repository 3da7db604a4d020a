"""Cancelling a Transpose or Reshape against its inverse, across the element-wise ops between."""

from collections.abc import Callable

from pycomp.dialects import onnx
from pycomp.dialects.core import Value, constant, producer, rank, shape, size, users
from pycomp.dialects.core.shapes import with_rank
from pycomp.passes.optimize.simplify import simplify

_MAX_OPS = 16


@simplify
def between_transposes(op: onnx.Transpose, emit: onnx.Builder) -> Value | None:
    def comes_free(x: Value) -> bool:
        if there := producer(x, onnx.Transpose):
            undone = len(there.perm) == len(op.perm) and [there.perm[a] for a in op.perm]
            return undone == sorted(op.perm)
        return constant(x) is not None

    def moved(x: Value) -> Value:
        if there := producer(x, onnx.Transpose):
            return there.data
        return emit.transpose(emit.reshape(x, with_rank(shape(x), len(op.perm))), op.perm)

    return _without_detour(op, emit, comes_free, moved)


@simplify
def between_reshapes(op: onnx.Reshape, emit: onnx.Builder) -> Value | None:
    old, new = shape(op.data), shape(op.result)

    def comes_free(x: Value) -> bool:
        if there := producer(x, onnx.Reshape):
            return shape(there.data) == new and shape(x) == old
        is_row = (size(x),) == shape(x)[-1:] == old[-1:] == new[-1:]
        return constant(x) is not None and (is_row or size(x) == 1)

    def moved(x: Value) -> Value:
        there = producer(x, onnx.Reshape)
        return there.data if there else emit.reshape(x, [] if size(x) == 1 else [size(x)])

    return _without_detour(op, emit, comes_free, moved)


def _without_detour(
    back: onnx.Transpose | onnx.Reshape,
    emit: onnx.Builder,
    comes_free: Callable[[Value], bool],
    moved: Callable[[Value], Value],
) -> Value | None:
    """Rebuild the element-wise ops before `back` in its layout, if that costs nothing."""
    between: list[onnx.Elementwise] = []
    waiting, sources = [back.data], dict[Value, None]()
    while waiting and len(between) <= _MAX_OPS:
        value = waiting.pop()
        op = producer(value, onnx.Elementwise)
        if op is None or op.parent is not back.parent:
            sources[value] = None
        elif op not in between and all(user is back or user in between for user in users(value)):
            sources.pop(value, None)
            between.append(op)
            waiting += (operand for operand in op.operands if rank(operand))
        elif op not in between:
            sources[value] = None
    if waiting or not between or not all(map(comes_free, sources)):
        return None
    if all(constant(source) for source in sources):
        return None
    new = {source: moved(source) for source in sources}
    for op in reversed(between):
        operands = zip(op.operand_fields, op.slots, strict=False)
        new[op.result] = emit(op.but(**{field.name: new[x] for field, x in operands if x in new}))
    return new[back.data]
