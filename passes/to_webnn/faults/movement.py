"""Padding and indexing that Chromium refuses to build, or runs many times slower than this."""

from pycomp.dialects import webnn
from pycomp.dialects.core import INT32, Value, size, static_shape
from pycomp.passes.to_webnn.builder import Builder
from pycomp.passes.to_webnn.faults import faults


@faults
def pad_with_borders(op: webnn.Pad, emit: Builder) -> Value | None:
    """It has no edge padding, and reflects thirty times slower than it concatenates."""
    if op.mode == "constant":
        return None

    def border(x: Value, axis: int, count: int, at_end: bool) -> Value:
        last = static_shape(x)[axis] - 1
        if op.mode == "edge":
            return emit.repeat(emit.slice(x, axis, last * at_end, 1), axis, count)
        return emit.reverse(emit.slice(x, axis, last - count if at_end else 1, count), [axis])

    x = op.input
    for axis, (before, after) in enumerate(
        zip(op.beginning_padding, op.ending_padding, strict=True)
    ):
        head = [border(x, axis, before, at_end=False)] if before else []
        tail = [border(x, axis, after, at_end=True)] if after else []
        x = emit.concat([*head, x, *tail], axis)
    return x


@faults
def gather_elements(op: webnn.GatherElements, emit: Builder) -> Value:
    """It takes only constant indices."""
    picked = emit(
        webnn.Gather(emit.flatten(op.input), flat_offsets(emit, op.input, op.indices, op.axis))
    )
    return emit.reshape(picked, static_shape(op.result))


@faults
def scatter_elements(op: webnn.ScatterElements, emit: Builder) -> Value:
    """It takes only constant indices."""
    offsets = emit.reshape(flat_offsets(emit, op.input, op.indices, op.axis), [size(op.indices), 1])
    result = emit(webnn.ScatterND(emit.flatten(op.input), offsets, emit.flatten(op.updates)))
    return emit.reshape(result, static_shape(op.result))


def flat_offsets(emit: Builder, x: Value, indices: Value, axis: int) -> Value:
    """Where in the flattened `x` each element's index along the axis points, as a vector."""
    length = static_shape(x)[axis]
    indices = emit.around(emit.cast(indices, INT32), axis)
    outer, _, inner = static_shape(indices)
    indices = emit.from_start(emit(webnn.Clamp(indices, -length, length - 1)), length)
    if inner > 1:
        indices = emit.add(emit.mul(indices, inner), emit.iota(inner))
    if outer > 1:
        indices = emit.add(indices, emit.iota(outer, trailing_axes=2, step=length * inner))
    return emit.flatten(indices)
