"""Resize along an axis of dynamic size: the source indices and weights are computed at run time.

That is done in float32 and in onnxruntime's order, since rounding can decide the nearest element.
"""

from typing import NamedTuple

from pycomp.dialects import onnx
from pycomp.dialects.core import FLOAT32, INT32, Dim, Value, dtype, rank, shape
from pycomp.dialects.core.dims import maximum
from pycomp.dialects.core.shapes import with_size
from pycomp.dialects.onnx.resize import TIE


class OpenStretch(NamedTuple):
    """As `onnx.Stretch`, with a scale that is a float32 scalar of the program."""

    size: Dim
    resized: Dim
    scale: Value
    start: float = 0.0
    end: float = 1.0


def real(emit: onnx.Builder, size: Dim) -> Value:
    return emit.cast(emit.sizes([size], dims=()), FLOAT32)


def stretched(
    emit: onnx.Builder, op: onnx.Resize, x: Value, axis: int, stretch: OpenStretch
) -> Value:
    with emit.full_precision():
        at = _coordinates(emit, op, stretch)
        if op.mode == "nearest":
            places, weights = _nearest(emit, op, at), None
        else:
            places, weights = _neighbours(emit, op, emit.unsqueeze(at, 1), stretch)
        indices = emit.cast(emit.min(emit.max(places, 0), stretch.size - 1), INT32)
    if weights is None:
        return emit.gather(x, indices, axis)
    neighbours = emit.gather(emit.around(x, axis), indices, 1)
    terms = emit.mul(neighbours, emit.unsqueeze(emit.cast(weights, dtype(x)), 2))
    return emit.reshape(emit.sum(terms, [2]), with_size(shape(x), axis, stretch.resized))


def is_outside(
    emit: onnx.Builder, op: onnx.Resize, x: Value, axis: int, stretch: OpenStretch
) -> Value:
    """Where the result of a crop is the extrapolation value, shaped to broadcast against `x`."""
    with emit.full_precision():
        at = emit.unsqueeze(_coordinates(emit, op, stretch), *range(1, rank(x) - axis))
        return emit(onnx.Or(emit.less(at, 0), emit.greater(at, stretch.size - 1)))


def _coordinates(emit: onnx.Builder, op: onnx.Resize, stretch: OpenStretch) -> Value:
    """Where each element of the result lies in the input."""
    size, resized, scale, start, end = stretch
    at, last = emit.arange(resized, FLOAT32), real(emit, size - 1)
    gaps = real(emit, maximum(resized - 1, 1))
    is_single = emit.less(real(emit, resized), 2)
    centres = emit.div(emit.add(at, 0.5), scale)
    match op.coordinate_transformation_mode:
        case "asymmetric":
            return emit.div(at, scale)
        case "tf_half_pixel_for_nn":
            return emit.where(emit.equal(scale, 1), at, centres)
        case "align_corners":
            return emit.div(emit.mul(at, last), gaps)
        case "tf_crop_and_resize":
            offsets = emit.div(emit.mul(emit.mul(at, end - start), last), gaps)
            spread = emit.add(emit.mul(last, start), offsets)
            return emit.where(is_single, emit.mul(last, (start + end) / 2), spread)
        case "pytorch_half_pixel":
            return emit.where(is_single, at, emit.sub(centres, 0.5))
        case "half_pixel_symmetric":
            unused = emit.sub(1, emit.div(resized, emit.mul(scale, size)))
            centres = emit.add(emit.mul(emit.mul(real(emit, size), 0.5), unused), centres)
    return emit.sub(centres, 0.5)


def _nearest(emit: onnx.Builder, op: onnx.Resize, at: Value) -> Value:
    below = emit(onnx.Ceil(at) if op.nearest_mode == "ceil" else onnx.Floor(at))
    if op.nearest_mode in ("floor", "ceil"):
        return below
    halfway = 0.5 + (TIE if op.nearest_mode == "round_prefer_floor" else -TIE)
    return emit.add(below, emit.cast(emit.greater(emit.sub(at, below), halfway), FLOAT32))


def _neighbours(
    emit: onnx.Builder, op: onnx.Resize, at: Value, stretch: OpenStretch
) -> tuple[Value, Value]:
    """A row of places for each element of the result, and their weights."""
    radius: Dim = 1 if op.mode == "linear" else 2
    if op.antialias:  # it widens the filter by up to size / (resized - 0.5)
        radius = maximum(
            radius * 2 * stretch.size // maximum(2 * stretch.resized - 1, 1) + 1, radius
        )
    offsets = emit.sub(emit.arange(2 * radius, FLOAT32), radius - 1)
    places = emit.add(emit(onnx.Floor(at)), offsets)
    distance = emit(onnx.Abs(emit.sub(places, at)))
    if op.antialias:
        distance = emit.mul(distance, emit.min(stretch.scale, 1))
    if op.mode == "linear":
        weights = emit.max(emit.sub(1, distance), 0)
    else:
        weights = _cubic_weights(emit, distance, op.cubic_coeff_a)
    if op.exclude_outside:
        inside = onnx.And(emit.greater_equal(places, 0), emit.less(places, stretch.size))
        weights = emit.where(emit(inside), weights, 0)
    if op.antialias or op.exclude_outside:
        totals = emit.sum(weights, [1])
        weights = emit.div(weights, emit.where(emit.equal(totals, 0), 1, totals))
    return places, weights


def _cubic_weights(emit: onnx.Builder, distance: Value, a: float) -> Value:
    """Keys's kernel. Each of its two pieces is 0 at its ends, so they add up when clamped."""
    near, far = emit.min(distance, 1), emit.sub(emit.clip(distance, 1, 2), 2)
    inner = emit.mul(emit.sub(emit.mul(near, a + 2), a + 3), emit.mul(near, near))
    outer = emit.mul(emit.mul(emit.add(far, 1), a), emit.mul(far, far))
    return emit.add(emit.add(inner, 1), outer)
