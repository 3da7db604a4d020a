"""Operators that move elements by their position."""

from collections.abc import Sequence
from typing import Final

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import INT32, Value, dtype, rank, shape
from pycomp.passes.from_webnn.rules import raising


@raising
def sizes(op: webnn.SizeValues, emit: onnx.Builder) -> Value:
    return emit.cast(emit.sizes(op.values, dims=op.dims), op.data_type)


@raising
def progression(op: webnn.Progression, emit: onnx.Builder) -> Value:
    return emit.add(emit.mul(emit.arange(op.count, op.data_type), op.step), op.start)


@raising
def reshape(op: webnn.Reshape, emit: onnx.Builder) -> Value:
    return emit.reshape(op.input, op.new_shape)


@raising
def transpose(op: webnn.Transpose, emit: onnx.Builder) -> Value:
    return emit.transpose(op.input, op.order)


@raising
def expand(op: webnn.Expand, emit: onnx.Builder) -> Value:
    return emit.expand(op.input, op.new_shape)


@raising
def tile(op: webnn.Tile, emit: onnx.Builder) -> Value:
    return emit(onnx.Tile(op.input, emit.sizes(op.repetitions)))


@raising
def concat(op: webnn.Concat, emit: onnx.Builder) -> Value:
    return emit.concat(op.inputs, op.axis)


@raising
def split(op: webnn.Split, emit: onnx.Builder) -> Sequence[Value]:
    return emit.split(op.input, op.splits, op.axis)


@raising
def slice(op: webnn.Slice, emit: onnx.Builder) -> Value:
    boxes = zip(op.starts, op.sizes, op.strides or (1,) * len(op.sizes), strict=True)
    bounds = {
        axis: (start, start + size, stride)
        for axis, (start, size, stride) in enumerate(boxes)
        if shape(op.result)[axis] != shape(op.input)[axis]
    }
    return emit.slices(op.input, bounds)


@raising
def reverse(op: webnn.Reverse, emit: onnx.Builder) -> Value:
    axes = range(rank(op.input)) if op.axes is None else op.axes
    return emit.slices(op.input, dict.fromkeys(axes, (-1, -onnx.END, -1)))


@raising
def pad(op: webnn.Pad, emit: onnx.Builder) -> Value:
    pads = emit.sizes(op.beginning_padding + op.ending_padding)
    if op.mode != "constant":
        mode: Final = "edge" if op.mode == "edge" else "reflect"
        return emit(onnx.Pad(op.input, pads, mode=mode))
    element, value = dtype(op.input), op.value
    if element.is_integer:
        value = min(max(element.bounds[0], value), element.bounds[1])
    return emit(onnx.Pad(op.input, pads, emit.like(value, op.input)))


@raising
def triangular(op: webnn.Triangular, emit: onnx.Builder) -> Value:
    reach = max(map(int, shape(op.input)[-2:]))
    diagonal = emit.constant(max(-reach, min(op.diagonal, reach)), INT32)
    return emit(onnx.Trilu(op.input, diagonal, upper=op.upper))
