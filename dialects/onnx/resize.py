"""Resize. It works on each axis in turn, and on each it is a weighted sum of a few neighbours."""

from dataclasses import KW_ONLY
from typing import Any, Literal, NamedTuple

import numpy as np
from xdsl.ir import Attribute

from pycomp.dialects.core import (
    Array,
    Dim,
    Unsupported,
    Value,
    constant,
    dtype,
    known,
    rank,
    require,
    shape,
    supported,
    tensor,
)
from pycomp.dialects.core.dims import unknown
from pycomp.dialects.onnx.base import OnnxOp
from pycomp.dialects.onnx.constants import length
from pycomp.dialects.onnx.movement import sizes_or_unknown
from pycomp.dialects.onnx.ratios import floor_of_product

__all__ = ["Resize", "Stretch", "Taps"]

MAX_SIZE = 1 << 24
"""Beyond this, float32 coordinates cannot tell elements apart."""
TIE = 1e-6
"""A coordinate this close to halfway between two elements counts as halfway."""


class Stretch(NamedTuple):
    """What is asked of one axis: `size` elements become `resized`."""

    size: int
    resized: int
    scale: float
    start: float = 0.0
    end: float = 1.0


class Taps(NamedTuple):
    """Along one axis, `result[i] = sum(input[indices[i, k]] * weights[i, k] for each k)`."""

    size: int
    indices: Array
    weights: Array
    outside: Array
    """Where the result is the extrapolation value instead."""

    def matrix(self) -> Array:
        """The same sums as a [result, input] matrix."""
        matrix = np.zeros((len(self.indices), self.size))
        np.add.at(matrix, (np.arange(len(matrix))[:, None], self.indices), self.weights)
        return matrix


class Resize(OnnxOp):
    """Takes `scales` or `sizes`, with an entry for every axis. `roi` is only for cropping."""

    name = "onnx.Resize"
    input: Value
    roi: Value | None = None
    scales: Value | None = None
    sizes: Value | None = None
    _: KW_ONLY
    mode: Literal["nearest", "linear", "cubic"] = "nearest"
    coordinate_transformation_mode: Literal[
        "half_pixel",
        "half_pixel_symmetric",
        "pytorch_half_pixel",
        "align_corners",
        "asymmetric",
        "tf_half_pixel_for_nn",
        "tf_crop_and_resize",
    ] = "half_pixel"
    nearest_mode: Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"] = (
        "round_prefer_floor"
    )
    cubic_coeff_a: float = -0.75
    exclude_outside: bool = False
    extrapolation_value: float = 0.0
    antialias: bool = False

    def infer(self) -> Attribute:
        dims, target = shape(self.input), self.scales or self.sizes
        require((self.scales is None) != (self.sizes is None), "needs either scales or sizes")
        require(target and length(target) == len(dims), "needs a scale or a size for each axis")
        crops = self.coordinate_transformation_mode == "tf_crop_and_resize"
        require(
            (length(self.roi) if self.roi else 0) == 2 * len(dims) * crops,
            "needs a start and an end for each axis if it crops, and none otherwise",
        )
        if self.sizes is not None:
            return tensor(dtype(self.input), sizes_or_unknown(self.sizes))
        if (scales := constant(self.scales)) is None:
            return tensor(dtype(self.input), (unknown() for _ in dims))
        return tensor(dtype(self.input), map(scaled, dims, scales.array().reshape(-1).tolist()))

    def given_scales(self) -> tuple[float, ...] | None:
        """The scales, or None if it is given sizes. Declines if they are not constant."""
        if self.scales is None:
            return None
        return tuple(known(self.scales, "its scales").array().reshape(-1).tolist())

    def resized_axes(self) -> list[int]:
        """The axes that it resamples. The list is empty if its scales change no size."""
        scales = self.given_scales() or (1,) * rank(self.input)
        if self.roi is None and shape(self.input) == shape(self.result):
            return []
        pairs = zip(shape(self.input), shape(self.result), scales, self.boxes(), strict=True)
        return [
            axis
            for axis, (size, resized, scale, box) in enumerate(pairs)
            if size != resized or scale != 1 or box != (0, 1)
        ]

    def stretch(self, axis: int) -> Stretch:
        """Declines if the axis has a symbolic size."""
        size, resized = int(shape(self.input)[axis]), int(shape(self.result)[axis])
        scales = self.given_scales()
        scale = scales[axis] if scales else resized / max(size, 1)
        return Stretch(size, resized, scale, *self.boxes()[axis])

    def taps(self, axis: int) -> Taps:
        """Which elements make each one of the result. Declines if the axis has a symbolic size."""
        return self.taps_for(self.stretch(axis))

    def repeats(self, axis: int) -> int | None:
        """How often each element along the axis is repeated, if that is all that happens there."""
        size, resized, scales = (
            shape(self.input)[axis],
            shape(self.result)[axis],
            self.given_scales(),
        )
        count = resized // size if size != 0 else 0
        if not isinstance(count, int) or resized != size * count or self.mode != "nearest":
            return None
        if not isinstance(size, int):
            if self.roi is not None or self.coordinate_transformation_mode == "align_corners":
                return None
            size = 4  # in the other modes, the pattern is the same at every size
        scale = scales[axis] if scales else count
        taps = self.taps_for(Stretch(size, size * count, scale, *self.boxes()[axis]))
        is_regular = np.array_equal(taps.indices[:, 0], np.arange(size).repeat(count))
        return count if is_regular and not taps.outside.any() else None

    def taps_for(self, stretch: Stretch) -> Taps:
        require(stretch.size or not stretch.resized, "cannot resize an empty axis")
        supported(
            stretch.resized <= MAX_SIZE, f"resizing is limited to {MAX_SIZE} elements an axis"
        )
        at = self._coordinates(stretch)
        outside = ((at < 0) | (at > stretch.size - 1)) & (self.roi is not None)
        if self.mode == "nearest" or not stretch.resized:
            indices, weights = self._nearest(at)[:, None], np.ones((len(at), 1))
        else:
            indices, weights = self._neighbours(at, stretch)
        return Taps(stretch.size, indices.clip(0, stretch.size - 1).astype(int), weights, outside)

    def unchanged_operand(self) -> Value | None:
        if self.roi is not None or (self.scales is not None and constant(self.scales) is None):
            return None
        return None if self.resized_axes() else self.input

    def evaluate(
        self, x: Array, roi: Array | None, scales: Array | None, sizes: Array | None
    ) -> Array:
        if roi is None and scales is not None and tuple(map(scaled, x.shape, scales)) == x.shape:
            return x
        outside = np.zeros((1,) * x.ndim, bool)
        for axis, size in enumerate(x.shape):
            if sizes is not None:
                stretch = Stretch(size, int(sizes[axis]), int(sizes[axis]) / max(size, 1))
            elif scales is not None:
                stretch = Stretch(size, int(scaled(size, scales[axis])), float(scales[axis]))
            if roi is not None:
                stretch = stretch._replace(start=float(roi[axis]), end=float(roi[axis + x.ndim]))
            if stretch != (size, size, 1, 0, 1):
                taps, along = self.taps_for(stretch), (-1, *(1,) * (x.ndim - axis - 1))
                x = self._resample(x, taps, axis)
                outside = outside | taps.outside.reshape(along)
        if self.mode != "nearest" and dtype(self.input).is_integer:
            x = np.rint(x).clip(*dtype(self.input).bounds)
        return np.where(outside, self.extrapolation_value, x) if outside.any() else x

    def _resample(self, x: Array, taps: Taps, axis: int) -> Array:
        if self.mode == "nearest":
            return x.take(taps.indices[:, 0], axis)
        along = (-1, *(1,) * (x.ndim - axis - 1))
        columns = zip(taps.indices.T, taps.weights.T, strict=True)
        return np.asarray(sum(x.take(at, axis) * weight.reshape(along) for at, weight in columns))

    def boxes(self) -> list[tuple[float, float]]:
        """The start and end of the part of each axis that it reads, as shares of the axis."""
        if self.roi is None:
            return [(0, 1)] * rank(self.input)
        return list(zip(*known(self.roi, "its roi").array().reshape(2, -1).tolist(), strict=True))

    def _coordinates(self, stretch: Stretch) -> Array:
        """Where each element of the result lies in the input.

        Runtimes work this out in float32, and which element is nearest can hang on the rounding.
        """
        real: Any = np.float32 if self.mode == "nearest" else np.float64
        size, resized, scale, start, end = map(real, stretch)
        at, half, last = np.arange(stretch.resized, dtype=real), real(0.5), size - real(1)
        match self.coordinate_transformation_mode:
            case "asymmetric":
                return at / scale
            case "tf_half_pixel_for_nn":
                return (at + half) / scale
            case "align_corners" | "pytorch_half_pixel" if resized <= 1:
                return at
            case "align_corners":
                return at * last / (resized - real(1))
            case "tf_crop_and_resize" if resized <= 1:
                return at + half * (start + end) * last
            case "tf_crop_and_resize":
                return start * last + at * (end - start) * last / (resized - real(1))
            case "half_pixel_symmetric" if resized:
                offset = size * half * (real(1) - resized / (scale * size))
                return (offset + (at.astype(np.float64) + 0.5) / scale - 0.5).astype(real)
        return (at + half) / scale - half

    def _nearest(self, at: Array) -> Array:
        match self.nearest_mode:
            case "round_prefer_floor":
                return np.ceil(at.astype(np.float64) - 0.5 - TIE)
            case "round_prefer_ceil":
                return np.floor(at.astype(np.float64) + 0.5 + TIE)
        return np.floor(at) if self.nearest_mode == "floor" else np.ceil(at)

    def _neighbours(self, at: Array, stretch: Stretch) -> tuple[Array, Array]:
        """Antialiasing widens the filter by as much as the axis shrinks."""
        shrink = min(stretch.scale, 1) if self.antialias else 1
        radius = int(np.ceil((1 if self.mode == "linear" else 2) / shrink))
        indices = np.floor(at)[:, None] + np.arange(1 - radius, 1 + radius)
        distance = abs(indices - at[:, None]) * shrink
        if self.mode == "linear":
            weights = np.maximum(1 - distance, 0)
        else:
            weights = cubic_weights(distance, self.cubic_coeff_a)
        if self.exclude_outside:
            weights = weights * ((indices >= 0) & (indices < stretch.size))
        totals = weights.sum(1, keepdims=True)
        weights = weights / np.where(totals == 0, 1, totals)
        used = weights.any(0)
        return (indices[:, used], weights[:, used]) if used.any() else (indices, weights)


def cubic_weights(distance: Array, a: float) -> Array:
    """Keys's cubic convolution kernel."""
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (distance - 1) * (distance - 2) ** 2
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))


def scaled(size: Dim, scale: float) -> Dim:
    """The size that a scale gives. The product is rounded to float32 before it is floored."""
    require(0 < scale < np.inf, f"a scale must be positive, not {scale}")
    if isinstance(size, int):
        return size if scale == 1 else int(np.float32(size) * np.float32(scale))
    try:
        return floor_of_product(size, float(scale))
    except Unsupported:
        return unknown()
