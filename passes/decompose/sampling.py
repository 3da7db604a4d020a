"""Sampling an image at computed places, as gathers of its pixels."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product as combinations
from typing import NamedTuple

from pycomp.dialects import onnx
from pycomp.dialects.core import FLOAT64, INT32, Dim, Value, dtype, product, shape
from pycomp.dialects.core.dims import maximum
from pycomp.passes.decompose import decompose
from pycomp.passes.decompose.precision import widened

_CUBIC = -0.75


class Tap(NamedTuple):
    """For each point, a whole-numbered float that is a place along one axis, and its weight."""

    place: Value
    weight: Value


def linear_taps(emit: onnx.Builder, at: Value) -> list[Tap]:
    low = emit(onnx.Floor(at))
    fraction = emit.sub(at, low)
    return [Tap(low, emit.sub(1, fraction)), Tap(emit.add(low, 1), fraction)]


def weighted_corners(
    emit: onnx.Builder, x: Value, images: Value, taps: Sequence[Sequence[Tap]], *, zeros: bool
) -> Iterator[Value]:
    """For each choice of a tap per spatial axis, the weighted pixels as [*points, channels].

    `images` says which of the batch each point reads. Beyond the edges lie zeros, or the edge.
    """
    margin = int(zeros)
    x = emit.pad(x, [(0, 0), (0, 0), *[(margin, margin)] * len(taps)])
    batch, channels, *sizes = shape(x)
    pixels = emit.reshape(x, [batch, channels, product(sizes)])
    pixels = emit.reshape(emit.transpose(pixels, (0, 2, 1)), [batch * product(sizes), channels])
    start = emit.mul(emit.cast(images, INT32), product(sizes))

    def offset(axis: int, place: Value) -> Value:
        inside = emit.clip(emit.add(place, margin) if margin else place, 0, sizes[axis] - 1)
        return emit.mul(emit.cast(inside, INT32), product(sizes[axis + 1 :]))

    per_axis = [
        [(offset(axis, place), weight) for place, weight in each] for axis, each in enumerate(taps)
    ]
    for corner in combinations(*per_axis):
        offsets, weights = zip(*corner, strict=True)
        seen = emit.gather(pixels, reduce(emit.add, offsets, start))
        yield emit.mul(seen, emit.unsqueeze(reduce(emit.mul, weights), -1))


@decompose
def grid_sample(op: onnx.GridSample, emit: onnx.Builder) -> Value:
    (batch, _, *sizes), element = shape(op.input), dtype(op.input)
    points = product(shape(op.grid)[1:-1])
    grid = emit.cast(op.grid, FLOAT64) if element is FLOAT64 else widened(emit, op.grid)
    grid = emit.reshape(grid, [batch, points, len(sizes)])
    columns = emit.split(grid, [1] * len(sizes), 2)[::-1]
    taps = [
        _grid_taps(emit, op, emit.squeeze(column, 2), size)
        for column, size in zip(columns, sizes, strict=True)
    ]
    x, images = emit.cast(op.input, dtype(grid)), emit.unsqueeze(emit.arange(batch, INT32), 1)
    y = reduce(emit.add, weighted_corners(emit, x, images, taps, zeros=op.padding_mode == "zeros"))
    return emit.cast(emit.reshape(emit.transpose(y, (0, 2, 1)), shape(op.result)), element)


def _grid_taps(emit: onnx.Builder, op: onnx.GridSample, coordinates: Value, size: Dim) -> list[Tap]:
    shifted = emit.add(coordinates, 1)
    if op.align_corners:
        at = emit.mul(emit.mul(shifted, 0.5), size - 1)
    else:
        at = emit.mul(emit.sub(emit.mul(shifted, size), 1), 0.5)
    if op.mode == "nearest":
        taps = [Tap(emit(onnx.Round(at)), emit.like(1, at))]
    else:
        taps = linear_taps(emit, at) if op.mode == "linear" else _cubic_taps(emit, at)
    if op.padding_mode != "reflection":
        return taps
    edge, span = (0.0, maximum(size - 1, 1)) if op.align_corners else (0.5, size)
    return [tap._replace(place=_reflected(emit, tap.place, edge, span)) for tap in taps]


def _cubic_taps(emit: onnx.Builder, at: Value) -> list[Tap]:
    def near(distance: Value) -> Value:
        slope = emit.sub(emit.mul(distance, _CUBIC + 2), _CUBIC + 3)
        return emit.add(emit.mul(slope, emit.mul(distance, distance)), 1)

    (low, rest), (high, fraction) = linear_taps(emit, at)
    far = emit.mul(emit.mul(fraction, rest), _CUBIC)
    return [
        Tap(emit.sub(low, 1), emit.mul(far, rest)),
        Tap(low, near(fraction)),
        Tap(high, near(rest)),
        Tap(emit.add(high, 1), emit.mul(far, fraction)),
    ]


def _reflected(emit: onnx.Builder, place: Value, edge: float, span: Dim) -> Value:
    """The place's image between mirrors at `-edge` and `span - edge`."""
    place = emit.add(place, edge)
    periods = emit(onnx.Floor(emit.add(emit.div(place, 2 * span), 0.5)))
    return emit.sub(emit(onnx.Abs(emit.sub(place, emit.mul(periods, 2 * span)))), edge)


@decompose
def block_shuffle(op: onnx.BlockShuffle, emit: onnx.Builder) -> Value:
    split, perm, merged = op.plan(shape(op.input))
    return emit.reshape(emit.transpose(emit.reshape(op.input, split), perm), merged)
