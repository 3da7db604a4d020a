"""Pools without padding, rounding up or dilation, all of which Chromium gets wrong or refuses."""

import math
from typing import NamedTuple

import numpy as np

from pycomp.dialects import webnn
from pycomp.dialects.core import Array, Value, static_shape
from pycomp.passes.to_webnn.builder import Builder
from pycomp.passes.to_webnn.faults import faults


class _Axis(NamedTuple):
    position: int
    size: int
    windows: int
    taps: int
    stride: int
    dilation: int
    before: int

    @property
    def after(self) -> int:
        """How far the last window reaches beyond the input."""
        end = (self.windows - 1) * self.stride + (self.taps - 1) * self.dilation + 1
        return max(end - self.before - self.size, 0)

    @property
    def is_same(self) -> bool:
        """Whether it is padded as TensorFlow's SAME, which the kernels do themselves."""
        centered = self.after - self.before in (0, 1)
        return centered and self.windows == -(-self.size // self.stride)

    def taps_inside(self) -> Array:
        starts = np.arange(self.windows)[:, None] * self.stride - self.before
        positions = starts + np.arange(self.taps) * self.dilation
        counts = ((positions >= 0) & (positions < self.size)).sum(1)
        return counts.reshape(-1, *[1] * (3 - self.position))


def _faulty_axes(op: webnn.Pool2d) -> list[_Axis]:
    """The height and the width; nothing if the browser gets this pool right."""
    before, after = static_shape(op.input), static_shape(op.result)
    axes = []
    for index, at in enumerate(map(op.layout.index, "hw")):
        taps = op.window_dimensions[index] if op.window_dimensions else before[at]
        steps = op.strides[index], op.dilations[index]
        axes.append(_Axis(at, before[at], after[at], taps, *steps, op.padding[2 * index]))
    if op.dilations != (1, 1) or op.output_sizes or op.output_shape_rounding != "floor":
        return axes
    is_same = all(axis.is_same for axis in axes) and not isinstance(op, webnn.L2Pool2d)
    is_same &= op.padding == tuple(n for axis in axes for n in (axis.before, axis.after))
    return [] if is_same or not any(op.padding) else axes


@faults
def max_pool(op: webnn.MaxPool2d, emit: Builder) -> Value | None:
    """It pads with a value that turns a result of -inf into 0."""
    if not (axes := _faulty_axes(op)):
        return None
    padded = _padded(emit, op.input, axes, -math.inf)
    if op.dilations != (1, 1):
        return _combine_taps(emit, webnn.Max, padded, axes)
    return emit(webnn.MaxPool2d(padded, _window(axes), strides=op.strides, layout=op.layout))


@faults
def average_pool(op: webnn.AveragePool2d, emit: Builder) -> Value | None:
    """It counts the padding."""
    if not (axes := _faulty_axes(op)):
        return None
    mean, area = _mean_with_zeros(emit, op, op.input, axes), math.prod(_window(axes))
    inside = np.maximum(axes[0].taps_inside() * axes[1].taps_inside(), 1)
    return mean if (inside == area).all() else emit.mul(mean, area / inside)


@faults
def l2_pool(op: webnn.L2Pool2d, emit: Builder) -> Value | None:
    """Its borders come out too large."""
    if not (axes := _faulty_axes(op)):
        return None
    mean = _mean_with_zeros(emit, op, emit.mul(op.input, op.input), axes)
    return emit(webnn.Sqrt(emit.mul(mean, math.prod(_window(axes)))))


def _window(axes: list[_Axis]) -> tuple[int, ...]:
    return tuple(axis.taps for axis in axes)


def _padded(emit: Builder, x: Value, axes: list[_Axis], value: float) -> Value:
    return emit.pad(x, {axis.position: (axis.before, axis.after) for axis in axes}, value)


def _mean_with_zeros(emit: Builder, op: webnn.Pool2d, x: Value, axes: list[_Axis]) -> Value:
    padded = _padded(emit, x, axes, 0)
    if op.dilations != (1, 1):
        return emit.div(_combine_taps(emit, webnn.Add, padded, axes), math.prod(_window(axes)))
    return emit(webnn.AveragePool2d(padded, _window(axes), strides=op.strides, layout=op.layout))


def _combine_taps(emit: Builder, kind: type[webnn.Binary], x: Value, axes: list[_Axis]) -> Value:
    for axis in axes:
        starts = range(0, axis.taps * axis.dilation, axis.dilation)
        taps = [emit.slice(x, axis.position, at, axis.windows, axis.stride) for at in starts]
        x = emit.fold(kind, taps)
    return x
