"""Ops that move elements by their position."""

import math
from collections.abc import Sequence

import numpy as np

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import (
    INT32,
    UINT8,
    Value,
    constant,
    rank,
    scalar,
    static_shape,
    supported,
)
from pycomp.passes.to_webnn.builder import Lowerer
from pycomp.passes.to_webnn.rules import lower


@lower
def reshape(op: onnx.Reshape, emit: Lowerer) -> Value:
    return emit.reshape(emit[op.data], static_shape(op.result))


@lower
def transpose(op: onnx.Transpose, emit: Lowerer) -> Value:
    return emit.transpose(emit[op.data], op.perm)


@lower
def expand(op: onnx.Expand, emit: Lowerer) -> Value:
    return emit.expand(emit[op.input], static_shape(op.result))


@lower
def tile(op: onnx.Tile, emit: Lowerer) -> Value:
    """As expansions, which have a quick form."""
    x = emit[op.input]
    for axis, length in reversed(list(enumerate(static_shape(op.result)))):
        shape = static_shape(x)
        copies = emit.repeat(
            emit.reshape(x, [math.prod(shape[:axis]), math.prod(shape[axis:])]),
            0,
            length // shape[axis],
        )
        x = emit.reshape(copies, [*shape[:axis], length, *shape[axis + 1 :]])
    return x


@lower
def concat(op: onnx.Concat, emit: Lowerer) -> Value:
    emit.must_hold(op.result)
    return emit.concat([emit[part] for part in op.inputs if 0 not in static_shape(part)], op.axis)


@lower
def split(op: onnx.Split, emit: Lowerer) -> Sequence[Value | None]:
    sizes = [static_shape(part)[op.axis] for part in op.results]
    emit.must_hold(*(part for part in op.results if part.uses))
    parts = iter(emit.results(webnn.Split(emit[op.input], tuple(filter(None, sizes)), op.axis)))
    return [next(parts) if size else None for size in sizes]


@lower
def slice(op: onnx.Slice, emit: Lowerer) -> Value:
    emit.must_hold(op.result)
    ranges = [range(run.start, run.start + run.length * run.step, run.step) for run in op.runs()]
    x = emit.box(emit[op.data], [each if each.step > 0 else each[::-1] for each in ranges])
    return emit.reverse(x, [axis for axis, each in enumerate(ranges) if each.step < 0])


@lower
def pad_with_a_value(op: onnx.Pad, emit: Lowerer) -> Value | None:
    if op.mode != "constant":
        return None
    emit.must_hold(op.result)
    x, amounts = emit[op.data], {i: (int(a), int(b)) for i, (a, b) in enumerate(op.amounts())}
    if op.constant_value is None:
        return emit.pad(x, amounts)
    filler = emit[op.constant_value]
    if (number := scalar(filler)) is not None:
        return emit.pad(x, amounts, number)
    is_inside = emit.pad(emit.expand(emit.constant(1, UINT8), static_shape(x)), amounts)
    return emit.where(is_inside, emit.pad(x, amounts), filler)


@lower
def pad_with_own_elements(op: onnx.Pad, emit: Lowerer) -> Value | None:
    if op.mode == "constant":
        return None
    emit.must_hold(op.result)
    x = emit[op.data]
    for axis, (before, after) in enumerate(op.amounts()):
        length, growth = static_shape(x)[axis], (max(int(before), 0), max(int(after), 0))
        kept = range(max(-int(before), 0), length + min(int(after), 0))
        supported(kept, "crops all that it should pad with")
        x = emit.slice(x, axis, kept.start, len(kept))
        if op.mode == "wrap" or (op.mode == "reflect" and max(growth) >= len(kept)):
            sources = np.pad(np.arange(len(kept)), growth, op.mode)
            x = emit.take(x, sources, axis)
        elif any(growth):
            head, tail = (tuple(n * (i == axis) for i in range(rank(x))) for n in growth)
            x = emit(webnn.Pad(x, head, tail, "edge" if op.mode == "edge" else "reflection"))
    return x


@lower
def gather(op: onnx.Gather, emit: Lowerer) -> Value:
    x, indices = emit[op.data], emit[op.indices]
    if data := constant(indices):
        picked = emit.take(x, data.array().reshape(-1) % static_shape(x)[op.axis], op.axis)
        return emit.reshape(picked, static_shape(op.result))
    return emit(webnn.Gather(x, emit.cast(indices, INT32), op.axis))
