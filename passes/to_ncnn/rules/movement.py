"""Ops that rearrange, join, repeat and pad."""

import math

from pycomp.dialects import ncnn, onnx
from pycomp.dialects.core import (
    Sym,
    Value,
    rank,
    scalar,
    shape,
    size,
    supported,
)
from pycomp.dialects.core.shapes import around, with_size
from pycomp.passes.to_ncnn import views
from pycomp.passes.to_ncnn.builder import Lowerer, lower


@lower
def sizes(op: onnx.Sizes, emit: Lowerer) -> Value:
    numbers = [emit.number(value) for value in op.values]
    return numbers[0] if len(numbers) == 1 else emit(ncnn.Concat(numbers, 0))


@lower
def arange(op: onnx.Range, emit: Lowerer) -> Value | None:
    is_plain = (scalar(op.start), scalar(op.delta)) == (0, 1)
    return emit.iota(size(op.result)) if is_plain else None


@lower
def reshape(op: onnx.Reshape, emit: Lowerer) -> Value:
    onnx.known_sizes(op.shape, "sizes")
    return emit[op.data]


@lower
def shuffle_channels(op: onnx.Transpose, emit: Lowerer) -> Value | None:
    x, dims = emit[op.data], shape(op.data)
    if op.perm != (0, 2, 1, 3, 4) or shape(x) != (dims[1] * dims[2], *dims[3:]):
        return None
    return emit(ncnn.ShuffleChannel(x, int(dims[1]))) if emit.batch(x) == dims[0] else None


@lower
def shuffle_pixels(op: onnx.DepthToSpace, emit: Lowerer) -> Value | None:
    if op.mode != "CRD" or isinstance(shape(op.input)[1], Sym):
        return None
    return emit(ncnn.PixelShuffle(emit.images(op.input), op.blocksize))


@lower
def transpose(op: onnx.Transpose, emit: Lowerer) -> Value:
    return emit.transpose(emit[op.data], shape(op.data), op.perm)


@lower
def concat(op: onnx.Concat, emit: Lowerer) -> Value:
    supported(size(op.result) != 0, "ncnn has no empty tensors")
    parts = [part for part in op.inputs if size(part) != 0]
    if len(parts) == 1:
        return emit[parts[0]]
    others = {with_size(shape(part), op.axis, 1) for part in parts}
    if len(others) == 1:
        leader = next((part for part in parts if not emit.data(emit[part])), parts[0])
        first, (axis,) = emit.along(emit[leader], shape(leader), [op.axis])
        layout = [with_size(shape(first), axis, shape(part)[op.axis]) for part in parts]
        batch = emit.batch(first)
    else:  # equal sizes under different names: each part must go by its own
        axis, batch = 1, 1
        layout = [tuple(around(shape(part), op.axis)) for part in parts]
        if 2 <= rank(op.result) <= ncnn.MAX_RANK and op.axis and emit.has_batch_axis:
            axis, batch = op.axis - 1, shape(parts[0])[0]
            layout = [shape(part)[1:] for part in parts]
    blobs = [emit.view(emit[part], dims, batch) for part, dims in zip(parts, layout, strict=True)]
    return emit(ncnn.Concat(blobs, axis))


@lower
def expand(op: onnx.Expand, emit: Lowerer) -> Value:
    onnx.known_sizes(op.shape, "sizes")
    return emit.expand(emit[op.input], shape(op.input), shape(op.result))


@lower
def pad(op: onnx.Pad, emit: Lowerer) -> Value | None:
    amounts = op.amounts()
    value = 0 if op.constant_value is None else scalar(op.constant_value)
    if op.mode == "wrap" or value is None or not math.fabs(value) <= ncnn.FLT_MAX:
        return None
    if any(isinstance(amount, Sym) or amount < 0 for pair in amounts for amount in pair):
        return None
    x, dims = emit[op.data], shape(op.data)
    for axes in views.axis_groups(
        dims, [axis for axis, pair in enumerate(amounts) if any(pair)], 3
    ):
        x, places = emit.along(x, dims, axes, max_rank=3)
        if op.mode != "constant" and rank(x) == 3 and 0 in places:
            return None  # the packed kernels pad channels only with a constant
        pads = [(0, 0)] * rank(x)
        for axis, place in zip(axes, places, strict=True):
            pads[place] = int(amounts[axis][0]), int(amounts[axis][1])
            dims = with_size(dims, axis, shape(op.result)[axis])
        before, after = zip(*pads, strict=True)
        x = emit(ncnn.Padding(x, before, after, op.mode, value))
    return x
