"""Convolutions."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from xdsl.ir import Attribute

from pycomp.dialects.core import Array, Dim, Value, common_dtype, rank, require, shape, tensor
from pycomp.dialects.core.shapes import unify, unify_shapes
from pycomp.dialects.onnx.base import OnnxOp
from pycomp.dialects.onnx.windows import AutoPad, Window, make_windows, padded, patches, taps

__all__ = ["Conv", "ConvTranspose", "Convolution", "Window"]

BLOCK = 1 << 19
"""How many elements of a convolution's patches are copied at a time."""


class Convolution(OnnxOp):
    """`pads` has the amounts before every spatial axis, then those after."""

    input: Value
    weight: Value
    bias: Value | None = None
    _: KW_ONLY
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    pads: tuple[int, ...] = ()
    group: int = 1

    @property
    def kernel_shape(self) -> tuple[Dim, ...]:
        return shape(self.weight)[2:]

    def windows(self, sizes: Sequence[Dim] | None = None) -> list[Window]:
        """The geometry of each spatial axis, for the input or for one of these sizes."""
        sizes = shape(self.input)[2:] if sizes is None else sizes
        return make_windows(sizes, self.kernel_shape, self.strides, self.dilations, self.pads)

    def _type(self, takes: Dim, gives: Dim, sizes: Sequence[Dim]) -> Attribute:
        batch, channels = shape(self.input)[:2]
        filters = shape(self.weight)[0]
        require(min(self.pads, default=0) >= 0, "pads must not be negative")
        require(self.group > 0, "needs at least one group")
        require(
            not isinstance(filters, int) or filters % self.group == 0,
            f"cannot share {filters} filters among {self.group} groups",
        )
        unify(channels, takes, "the channels of the input and of the weight")
        if self.bias is not None:
            unify_shapes(shape(self.bias), [gives], "the bias's shape and the output channels")
        return tensor(common_dtype(*self.operands), [batch, gives, *sizes])

    def _add_bias(self, y: Array, bias: Array | None) -> Array:
        if bias is not None:
            y += bias.reshape(-1, *(1,) * (rank(self.input) - 2))
        return y


class Conv(Convolution):
    """The weight is [outputs, inputs / group, *kernel].

    `auto_pad` stands in for `pads`, which is then empty, only where they depend on symbolic sizes.
    """

    name = "onnx.Conv"
    _: KW_ONLY
    auto_pad: AutoPad = "NOTSET"

    @property
    def is_pointwise(self) -> bool:
        """Whether the kernel is 1x1 and there is no padding."""
        return set(self.kernel_shape) == {1} and not any(self.pads)

    def windows(self, sizes: Sequence[Dim] | None = None) -> list[Window]:
        windows = super().windows(sizes)
        return windows if self.auto_pad == "NOTSET" else [w.same(self.auto_pad) for w in windows]

    def infer(self) -> Attribute:
        require(bool(self.pads) == (self.auto_pad == "NOTSET"), "needs either pads or auto_pad")
        sizes = [window.steps for window in self.windows()]
        outputs, inputs = shape(self.weight)[:2]
        return self._type(inputs * self.group, outputs, sizes)

    def evaluate(self, x: Array, weight: Array, bias: Array | None) -> Array:
        windows = self.windows(x.shape[2:])
        y = np.empty((len(x), len(weight), *(int(w.steps) for w in windows)), x.dtype)
        is_depthwise = x.shape[1] == len(weight) == self.group > 1
        if not y.size:
            return y
        if is_depthwise and self.dilations == (1, 1):
            _convolve_depthwise(padded(x, windows, 0), weight, windows, y)
        else:
            _convolve(padded(x, windows, 0), weight, windows, self.group, y)
        return self._add_bias(y, bias)


class ConvTranspose(Convolution):
    """The weight is [inputs, outputs / group, *kernel]. `pads` crop the result."""

    name = "onnx.ConvTranspose"
    _: KW_ONLY
    output_padding: tuple[int, ...]

    def output_sizes(self, sizes: Sequence[Dim] | None = None) -> list[Dim]:
        return [
            w.reach(w.size) + extra - w.before - w.after
            for w, extra in zip(self.windows(sizes), self.output_padding, strict=True)
        ]

    def infer(self) -> Attribute:
        require(self.pads, "needs its pads")
        require(
            len(self.output_padding) == len(self.windows()) and min(self.output_padding) >= 0,
            "needs an output padding of 0 or more for each spatial axis",
        )
        inputs, outputs = shape(self.weight)[:2]
        return self._type(inputs, outputs * self.group, self.output_sizes())

    def evaluate(self, x: Array, weight: Array, bias: Array | None) -> Array:
        batch, inputs, *sizes = x.shape
        windows, outputs = self.windows(sizes), weight.shape[1] * self.group
        spans = [int(w.reach(w.size)) for w in windows]
        y = np.zeros((batch, outputs, *np.add(spans, self.output_padding)), x.dtype)
        filters = weight.reshape(self.group, inputs // self.group, *weight.shape[1:]).swapaxes(1, 2)
        x = x.reshape(batch, self.group, inputs // self.group, int(np.prod(sizes)))
        over_result = make_windows(spans, weight.shape[2:], self.strides, self.dilations, ())
        for tap, seen in taps(over_result):
            y[seen] += (_matrices(filters, tap) @ x).reshape(batch, outputs, *sizes)
        kept = (slice(w.before, n - w.after) for w, n in zip(windows, y.shape[2:], strict=True))
        return self._add_bias(y[:, :, *kept], bias)


def _convolve(x: Array, weight: Array, windows: Sequence[Window], group: int, y: Array) -> None:
    """Fill `y` with the products of each group's filters and its matrix of patches (im2col)."""
    batch, outputs, height, *others = y.shape
    depth, width = math.prod(weight.shape[1:]), math.prod(others)
    filters = weight.reshape(group, outputs // group, depth)
    sums = y.reshape(batch, group, outputs // group, height * width)
    seen = patches(x, windows)
    seen = seen.reshape(batch, group, weight.shape[1], *seen.shape[2:])
    for groups, rows in _blocks(group, height, batch * depth * width):
        out = sums[:, groups, :, rows.start * width : rows.stop * width]
        index: tuple[Any, ...] = (slice(None), groups, ..., rows, *(slice(None) for _ in others))
        block = seen[index].reshape(*out.shape[:2], depth, out.shape[3])
        np.matmul(filters[groups], block, out=out)


def _convolve_depthwise(x: Array, weight: Array, windows: Sequence[Window], y: Array) -> None:
    """A 2-D depthwise convolution, where im2col's copying would take most of the time.

    Each input row is copied once per kernel column, shifted. A result row's patch matrix is then a
    contiguous run of those copies, which overlaps its neighbours' and needs no copy of its own.
    """
    (down, across), (batch, channels, height, _), width = windows, x.shape, y.shape[3]
    columns, depth = weight.shape[3], weight[0].size
    shifted = patches(x, [Window(height, 1), across])[:, :, 0].swapaxes(2, 3)
    runs = [Window(height * columns, depth, down.stride * columns), Window(width, 1)]
    for some, _ in _blocks(channels, 1, shifted[:, 0].size):
        copies = shifted[:, some].reshape(batch, -1, height * columns, width)
        matrices = patches(copies, runs)[:, :, :, 0].swapaxes(2, 3)
        np.matmul(weight[some].reshape(-1, 1, 1, depth), matrices, out=y[:, some, :, None])


def _blocks(groups: int, rows: int, row_size: int) -> Iterator[tuple[slice, slice]]:
    """Slices of groups and of result rows: several whole groups, or some rows of one."""
    row_step = max(BLOCK // max(row_size, 1), 1)
    group_step = max(row_step // rows, 1)
    for group in range(0, groups, group_step):
        for row in range(0, rows, row_step):
            yield slice(group, group + group_step), slice(row, row + row_step)


def _matrices(filters: Array, tap: tuple[int, ...]) -> Array:
    """Each group's weights at one place in the kernel, laid out for a fast product."""
    index: tuple[slice | int, ...] = (slice(None),) * 3 + tap
    return np.ascontiguousarray(filters[index])
