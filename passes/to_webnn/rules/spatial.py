"""Convolution, pooling and resizing of images. Other ranks are decomposed into these."""

from collections.abc import Sequence
from typing import Final

import numpy as np

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import Value, dtype, producer, rank, shape
from pycomp.dialects.core.dims import symbols
from pycomp.passes.to_webnn.builder import Lowerer
from pycomp.passes.to_webnn.portability import is_stored
from pycomp.passes.to_webnn.rules import lower


def _padding(pads: Sequence[int]) -> tuple[int, ...]:
    top, left, bottom, right = pads
    return top, bottom, left, right


@lower
def convolution(op: onnx.Conv | onnx.ConvTranspose, emit: Lowerer) -> Value | None:
    bias = emit.optional(op.bias)
    if bias is None or is_stored(bias):
        return _convolved(op, emit, bias)
    y = _convolved(op, emit, None)  # Core ML takes only a constant bias
    return y and emit.add(y, emit.reshape(bias, [*shape(bias), 1, 1]))


def _convolved(
    op: onnx.Conv | onnx.ConvTranspose, emit: Lowerer, bias: Value | None
) -> Value | None:
    if len(shape(op.input)) != 4 or not op.pads:
        return None
    x, filter = emit[op.input], emit[op.weight]
    geometry = _padding(op.pads), op.strides, op.dilations, op.group
    if isinstance(op, onnx.Conv):
        return emit(webnn.Conv2d(x, filter, bias, *geometry))
    if any(extra >= step for extra, step in zip(op.output_padding, op.strides, strict=True)):
        return None
    emit.must_hold(op.result)
    return emit(webnn.ConvTranspose2d(x, filter, bias, *geometry, output_padding=op.output_padding))


@lower
def shuffle_convolved(op: onnx.DepthToSpace, emit: Lowerer) -> Value | None:
    """Channels last, as the convolution before will be, so that only one transpose remains."""
    if not producer(emit.resolve(op.input), onnx.Conv):
        return None
    (batch, _, height, width), channels, block = shape(op.input), shape(op.result)[1], op.blocksize
    x = emit.transpose(emit[op.input], (0, 2, 3, 1))
    if op.mode == "DCR":
        depth, order = [block, block, channels], (0, 2, 1, 3, 4)
    else:
        depth, order = [channels, block, block], (0, 3, 1, 4, 2)
    x = emit.transpose(emit.reshape(x, [batch * height, width, *depth]), order)
    x = emit.reshape(x, [batch, height * block, width * block, channels])
    return emit.transpose(x, (0, 3, 1, 2))


@lower
def pool(op: onnx.MaxPool | onnx.AveragePool, emit: Lowerer) -> Value | None:
    counts_padding = isinstance(op, onnx.AveragePool) and op.count_include_pad
    if rank(op.input) != 4 or (counts_padding and any(op.floor_pads())):
        return None
    emit.must_hold(op.result)
    kind = webnn.MaxPool2d if isinstance(op, onnx.MaxPool) else webnn.AveragePool2d
    geometry = op.kernel_shape, _padding(op.floor_pads()), op.strides, op.dilations
    return emit(kind(emit[op.input], *geometry))


@lower
def resize(op: onnx.Resize, emit: Lowerer) -> Value | None:
    """Only where the operator's one way of sampling picks the very pixels that ONNX's does."""
    axes = op.resized_axes()
    if rank(op.input) != 4 or not dtype(op.input).is_float or op.mode == "cubic":
        return None
    emit.must_hold(op.input, op.result)
    pair = next((pair for pair in ((2, 3), (1, 2)) if set(axes) <= set(pair)), None)
    if pair is None or not all(_samples_centers(op, axis) for axis in axes):
        return None
    sizes = tuple(shape(op.result)[axis] for axis in pair)
    mode: Final = "linear" if op.mode == "linear" else "nearest-neighbor"
    return emit(webnn.Resample2d(emit[op.input], mode, sizes=sizes, axes=pair))


def _samples_centers(op: onnx.Resize, axis: int) -> bool:
    if symbols([shape(op.input)[axis], shape(op.result)[axis]]):
        return _always_samples_centers(op, axis)
    size, indices, weights, outside = op.taps(axis)
    count = len(indices)
    if op.mode == "nearest":  # browsers break ties differently; whole multiples have none
        fits = count % size == 0 and np.array_equal(indices[:, 0], np.arange(count) * size // count)
    else:
        centers = np.clip((np.arange(count) + 0.5) * size / count - 0.5, 0, size - 1)
        fits = weights.shape[1] <= 2 and np.allclose((indices * weights).sum(1), centers, 0, 1e-6)
    return fits and not outside.any()


def _always_samples_centers(op: onnx.Resize, axis: int) -> bool:
    """The same for open sizes."""
    if op.mode == "nearest":
        return op.repeats(axis) is not None
    size, resized, scales = shape(op.input)[axis], shape(op.result)[axis], op.given_scales()
    is_multiple = isinstance(factor := resized // size, int) and resized == size * factor
    if scales and not (is_multiple and factor == scales[axis]):
        return False
    if op.antialias and not is_multiple:
        return False
    if op.coordinate_transformation_mode == "pytorch_half_pixel":  # it differs for one pixel
        return is_multiple or (isinstance(resized, int) and resized > 1)
    return op.coordinate_transformation_mode in ("half_pixel", "half_pixel_symmetric")
