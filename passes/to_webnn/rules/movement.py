"""Ops that move elements by their position."""

from collections.abc import Sequence

import numpy as np

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import (
    Value,
    scalar,
    static_shape,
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
    value = 0 if op.constant_value is None else scalar(emit[op.constant_value])
    before, after = (tuple(int(pair[side]) for pair in op.amounts()) for side in (0, 1))
    if op.mode != "constant" or value is None or min(before + after, default=0) < 0:
        return None
    return emit(webnn.Pad(emit[op.data], before, after, value=value))


@lower
def pad_with_borders(op: onnx.Pad, emit: Lowerer) -> Value | None:
    """Joining the borders on is many times quicker than `pad`, or a `gather` of the whole."""
    amounts = [(int(before), int(after)) for before, after in op.amounts()]
    if op.mode == "constant" or any(min(pair) < 0 for pair in amounts):
        return None
    emit.must_hold(op.data, op.result)
    x = emit[op.data]
    for axis, (before, after) in enumerate(amounts):
        length = static_shape(x)[axis]
        sources = np.pad(np.arange(length), (before, after), op.mode)
        head, tail = (
            [emit.take(x, border, axis)] if border.size else []
            for border in (sources[:before], sources[before + length :])
        )
        x = emit.concat([*head, x, *tail], axis)
    return x
