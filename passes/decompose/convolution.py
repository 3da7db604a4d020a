"""Convolutions as plainer ones, and last of all as a matrix product."""

from pycomp.dialects import onnx
from pycomp.dialects.core import Value, product, rank, shape
from pycomp.passes.decompose import decompose
from pycomp.passes.decompose.windows import as_image, biased, pad_windows, tap_slice, tap_slices


@decompose
def one_axis_as_image(op: onnx.Convolution, emit: onnx.Builder) -> Value | None:
    if rank(op.input) != 3:
        return None
    x, weight = emit.unsqueeze(op.input, 2), emit.unsqueeze(op.weight, 2)
    return emit.squeeze(emit(op.but(input=x, weight=weight, **as_image(op))), 2)


@decompose
def automatic_padding(op: onnx.Conv, emit: onnx.Builder) -> Value | None:
    if op.auto_pad == "NOTSET":
        return None
    x = pad_windows(emit, op.input, op.windows())
    return emit(op.but(input=x, auto_pad="NOTSET", pads=(0, 0) * len(op.strides)))


@decompose
def volume_as_images(op: onnx.Conv, emit: onnx.Builder) -> Value | None:
    """As a 2-D convolution: depth joins the batch, and the kernel's depth the channels."""
    if rank(op.input) <= 4:
        return None
    depth, count = op.windows()[0], len(op.strides)
    (batch, channels, _, *sizes), (outputs, inputs, layers, *kernel) = (
        shape(op.input),
        shape(op.weight),
    )
    x = emit.pad(op.input, [(0, 0), (0, 0), (depth.before, depth.after), *[(0, 0)] * (count - 1)])
    x = emit.move_axis(x, 2, 1)
    flat = [batch * depth.steps, channels, 1, product(sizes)]
    seen = [emit.reshape(tap_slice(emit, x, 1, depth, tap), flat) for tap in range(layers)]
    planar = op.but(
        input=emit.reshape(emit.concat(seen, 2), [flat[0], channels * layers, *sizes]),
        weight=emit.reshape(op.weight, [outputs, inputs * layers, *kernel]),
        strides=op.strides[1:],
        dilations=op.dilations[1:],
        pads=op.pads[1:count] + op.pads[count + 1 :],
    )
    y = emit(planar)
    return emit.move_axis(emit.reshape(y, [batch, depth.steps, *shape(y)[1:]]), 1, 2)


@decompose
def matrix_product(op: onnx.Conv, emit: onnx.Builder) -> Value:
    batch, channels = shape(op.input)[:2]
    windows, places = op.windows(), product(shape(op.result)[2:])
    seen = tap_slices(emit, pad_windows(emit, op.input, windows), windows)
    columns = emit.concat([emit.reshape(part, [batch, channels, 1, places]) for part in seen], 2)
    outputs, depth = shape(op.weight)[0], product(shape(op.weight)[1:])
    y = emit.matmul(
        emit.reshape(op.weight, [op.group, outputs // op.group, depth]),
        emit.reshape(columns, [batch, op.group, depth, places]),
    )
    return biased(emit, emit.reshape(y, shape(op.result)), op.bias)
