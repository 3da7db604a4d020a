"""RoiAlign as gathers or matrix products."""

from functools import reduce
from typing import NamedTuple

from pycomp.dialects import onnx
from pycomp.dialects.core import Dim, Value, dtype, shape, supported
from pycomp.passes.decompose import decompose
from pycomp.passes.decompose.precision import widened
from pycomp.passes.decompose.sampling import Tap, linear_taps, weighted_corners

_SAMPLES_NEAR_A_PIXEL = 6
"""Adaptive samples lie over half a pixel apart, so at most this many weigh on one pixel."""


class _Bins(NamedTuple):
    """Along one axis of the image: where each region starts and how long its bins are."""

    start: Value
    length: Value
    number: int
    size: Dim


def _bins(emit: onnx.Builder, op: onnx.RoiAlign) -> list[_Bins]:
    """For the rows and for the columns, with values of shape [regions, 1]."""
    centred = op.coordinate_transformation_mode == "half_pixel"
    boxes = emit.sub(emit.mul(widened(emit, op.rois), op.spatial_scale), 0.5 * centred)
    left, top, right, bottom = emit.split(boxes, [1] * 4, 1)
    sides = (top, bottom, op.output_height), (left, right, op.output_width)
    bins = []
    for (start, end, number), size in zip(sides, shape(op.input)[2:], strict=True):
        length = emit.sub(end, start) if centred else emit.max(emit.sub(end, start), 1)
        bins.append(_Bins(start, emit.div(length, number), number, size))
    return bins


def _is_inside(emit: onnx.Builder, at: Value, size: Dim) -> Value:
    return emit.cast(emit.equal(emit.clip(at, -1, size), at), dtype(at))


@decompose
def fixed_samples(op: onnx.RoiAlign, emit: onnx.Builder) -> Value | None:
    if (ratio := op.sampling_ratio) == 0:
        return None
    taps = []
    for other_axis, (start, length, number, size) in zip((2, 1), _bins(emit, op), strict=True):
        places = [(index + 0.5) / ratio for index in range(number * ratio)]
        at = emit.unsqueeze(emit.add(start, emit.mul(length, places)), other_axis)
        inside, pair = _is_inside(emit, at, size), linear_taps(emit, emit.clip(at, 0, size - 1))
        taps.append([Tap(place, emit.mul(weight, inside)) for place, weight in pair])
    x, images = widened(emit, op.input), emit.unsqueeze(op.batch_indices, 1, 2)
    is_max = op.mode == "max"
    y = reduce(
        emit.max if is_max else emit.add, weighted_corners(emit, x, images, taps, zeros=False)
    )
    regions, channels, height, width = shape(op.result)
    for rows, rest in ((height, width * ratio * channels), (height * width, channels)):
        samples = emit.reshape(y, [regions * rows, ratio, rest])
        y = emit((onnx.ReduceMax if is_max else onnx.ReduceMean)(samples, axes=(1,)))
    y = emit.transpose(emit.reshape(y, [regions, height, width, channels]), (0, 3, 1, 2))
    return emit.cast(y, dtype(op.input))


@decompose
def adaptive_samples(op: onnx.RoiAlign, emit: onnx.Builder) -> Value:
    """An average of bilinear samples is a product with one matrix per axis and region."""
    supported(op.mode == "avg", "a maximum needs a sampling_ratio, which fixes how many samples")
    (batch, channels, height, width), regions = shape(op.input), shape(op.rois)[0]
    rows, columns = (_averaging_matrices(emit, bins) for bins in _bins(emit, op))
    if batch != 1:
        chosen = emit.equal(
            emit.unsqueeze(op.batch_indices, 1), emit.arange(batch, dtype(op.batch_indices))
        )
        chosen = emit.unsqueeze(emit.cast(chosen, dtype(rows)), 1, 3)
        rows = emit.mul(emit.unsqueeze(rows, 2), chosen)
    x = emit.transpose(widened(emit, op.input), (0, 2, 1, 3))
    y = emit.matmul(
        emit.reshape(rows, [regions * op.output_height, batch * height]),
        emit.reshape(x, [batch * height, channels * width]),
    )
    y = emit.reshape(y, [regions, op.output_height * channels, width])
    y = emit.matmul(y, emit.transpose(columns, (0, 2, 1)))
    y = emit.reshape(y, [regions, op.output_height, channels, op.output_width])
    return emit.cast(emit.transpose(y, (0, 2, 1, 3)), dtype(op.input))


def _averaging_matrices(emit: onnx.Builder, bins: _Bins) -> Value:
    """[regions, bins, pixels]: each pixel's share in the mean of each bin's samples."""
    element = dtype(bins.start)
    start, length = emit.unsqueeze(bins.start, 2, 3), emit.unsqueeze(bins.length, 2, 3)
    count = emit(onnx.Ceil(length))
    divisor = emit.max(count, 1)
    spacing = emit.div(length, divisor)
    corners = emit.mul(emit.unsqueeze(emit.arange(bins.number, element), 1, 2), length)
    first = emit.add(emit.add(start, corners), emit.mul(spacing, 0.5))
    pixels = emit.unsqueeze(emit.arange(bins.size, element), 1)
    skipped = emit.div(emit.sub(emit.sub(pixels, 1), first), emit.max(spacing, 0.5))
    skipped = emit.max(emit.min(emit(onnx.Floor(skipped)), emit.sub(count, 1)), 0)
    samples = emit.add(skipped, list(range(_SAMPLES_NEAR_A_PIXEL)))
    at = emit.add(first, emit.mul(samples, spacing))
    distance = emit(onnx.Abs(emit.sub(emit.clip(at, 0, bins.size - 1), pixels)))
    exists = emit.mul(
        emit.cast(emit.less(samples, count), element), _is_inside(emit, at, bins.size)
    )
    weights = emit.mul(emit.max(emit.sub(1, distance), 0), exists)
    return emit.sum(emit.div(weights, divisor), [3], keepdims=False)
