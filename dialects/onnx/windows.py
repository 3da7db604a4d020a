"""The geometry that convolutions and pools share: a window that slides along each spatial axis."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from pycomp.dialects.core import Array, Dim, require
from pycomp.dialects.core.dims import ceildiv, maximum, minimum

AutoPad: TypeAlias = Literal["NOTSET", "SAME_UPPER", "SAME_LOWER"]


class Window(NamedTuple):
    """A kernel on one axis of `size` elements, which is padded `before` and `after`."""

    size: Dim
    kernel: Dim
    stride: int = 1
    dilation: int = 1
    before: Dim = 0
    after: Dim = 0

    @property
    def extent(self) -> Dim:
        """The distance that the dilated kernel spans."""
        return (self.kernel - 1) * self.dilation + 1

    @property
    def steps(self) -> Dim:
        """How many whole windows fit."""
        return (self.size + self.before + self.after - self.extent) // self.stride + 1

    def reach(self, steps: Dim) -> Dim:
        """The distance that so many windows span."""
        return (steps - 1) * self.stride + self.extent

    def padded_by(self, total: Dim, auto_pad: str) -> "Window":
        """Split the padding evenly. An odd element goes last only for SAME_UPPER."""
        before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
        return self._replace(before=before, after=total - before)

    def same(self, auto_pad: str) -> "Window":
        """Padded so that there is a window for every stride."""
        total = self.reach(ceildiv(self.size, self.stride)) - self.size
        return self.padded_by(maximum(total, 0), auto_pad)

    def ceiled(self) -> "Window":
        """With the end padding that lets ceil mode's last, partial window fit."""
        # It may overhang by less than a stride, and may not start in the padding.
        widest = self._replace(after=minimum(self.after + self.stride, self.extent) - 1)
        if widest.steps == self.steps:
            return self
        least = self.reach(widest.steps) - self.size - self.before
        return self._replace(after=max(least, 0)) if isinstance(least, int) else widest

    def positions(self) -> Array:
        """The index that each tap of each window reads, as [steps, kernel]. Some are padding."""
        starts = np.arange(int(self.steps)) * self.stride - int(self.before)
        return starts[:, None] + np.arange(int(self.kernel)) * self.dilation


def make_windows(
    sizes: Sequence[Dim],
    kernel: Sequence[Dim],
    strides: Sequence[int],
    dilations: Sequence[int],
    pads: Sequence[Dim],
) -> list[Window]:
    """One window per spatial axis. `pads` is in ONNX's order, or empty for none."""
    count = len(sizes)
    require(count > 0, "the input needs a batch, a channel and a spatial axis")
    require(
        len(kernel) == len(strides) == len(dilations) == count and len(pads) in (0, 2 * count),
        f"needs a kernel size, a stride, a dilation and two pads for each of {count} spatial axes",
    )
    require(
        all(not isinstance(each, int) or each > 0 for each in (*kernel, *strides, *dilations)),
        "kernel sizes, strides and dilations must be positive",
    )
    pads = pads or (0,) * 2 * count
    return list(map(Window, sizes, kernel, strides, dilations, pads[:count], pads[count:]))


def pads_of(windows: Sequence[Window]) -> tuple[int, ...]:
    """The padding in ONNX's order. A rule that asks declines where it is symbolic."""
    return (*(int(w.before) for w in windows), *(int(w.after) for w in windows))


def padded(x: Array, windows: Sequence[Window], fill: float) -> Array:
    amounts = [(int(w.before), int(w.after)) for w in windows]
    if not any(map(any, amounts)):
        return x
    return np.pad(x, [(0, 0), (0, 0), *amounts], constant_values=fill)


def patches(x: Array, windows: Sequence[Window]) -> Array:
    """The im2col view [N, C, *kernel, *steps] of a padded [N, C, ...] array."""
    axes = list(zip(windows, x.strides[2:], strict=True))
    sizes = [int(w.kernel) for w in windows] + [int(w.steps) for w in windows]
    strides = [w.dilation * apart for w, apart in axes] + [w.stride * apart for w, apart in axes]
    return as_strided(x, (*x.shape[:2], *sizes), (*x.strides[:2], *strides), writeable=False)


def taps(windows: Sequence[Window]) -> Iterator[tuple[tuple[int, ...], tuple[slice, ...]]]:
    """Each kernel position, with the slice of the padded [N, C, ...] array that it multiplies."""
    for tap in np.ndindex(*(int(w.kernel) for w in windows)):
        seen = (
            slice(i * w.dilation, i * w.dilation + int(w.steps) * w.stride, w.stride)
            for i, w in zip(tap, windows, strict=True)
        )
        yield tap, (slice(None), slice(None), *seen)
