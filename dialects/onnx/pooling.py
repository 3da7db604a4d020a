"""Pools over sliding windows. Global pools import as reductions."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from functools import reduce

import numpy as np
from xdsl.ir import Attribute

from pycomp.dialects.core import Array, Dim, Value, dtype, require, shape, supported, tensor
from pycomp.dialects.onnx.base import OnnxOp
from pycomp.dialects.onnx.windows import AutoPad, Window, make_windows, padded, pads_of, taps

__all__ = ["AveragePool", "MaxPool", "Pool"]


def _nearly_fits(window: Window) -> bool:
    """Whether the kernel exceeds the padded input by less than a stride.

    ONNX's formula then gives no window, but its shape inference and onnxruntime give one.
    """
    overhang = window.extent - (window.size + window.before + window.after)
    return isinstance(overhang, int) and 0 < overhang < window.stride


class Pool(OnnxOp):
    """`pads` has the amounts before every spatial axis, then those after.

    `auto_pad` stands in for `pads`, which is then empty, only where they depend on symbolic sizes.
    With `ceil_mode` a last window may overhang the padding, but not start in it.
    """

    input: Value
    _: KW_ONLY
    kernel_shape: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    pads: tuple[int, ...] = ()
    auto_pad: AutoPad = "NOTSET"
    ceil_mode: bool = False

    def declared_windows(self, sizes: Sequence[Dim] | None = None) -> list[Window]:
        """The geometry of each spatial axis, for the input or for one of these sizes."""
        sizes = shape(self.input)[2:] if sizes is None else sizes
        windows = make_windows(sizes, self.kernel_shape, self.strides, self.dilations, self.pads)
        return windows if self.auto_pad == "NOTSET" else [w.same(self.auto_pad) for w in windows]

    def windows(self, sizes: Sequence[Dim] | None = None) -> list[Window]:
        """As `declared_windows`, with ceil mode's overhang as more end padding."""
        return [w.ceiled() if self.ceil_mode else w for w in self.declared_windows(sizes)]

    def floor_pads(self) -> tuple[int, ...]:
        """The pads that give the same windows without `ceil_mode` and `auto_pad`."""
        return pads_of(self.windows())

    def infer(self) -> Attribute:
        require(bool(self.pads) == (self.auto_pad == "NOTSET"), "needs either pads or auto_pad")
        require(min(self.pads, default=0) >= 0, "pads must not be negative")
        windows = self.windows()
        supported(
            not any(map(_nearly_fits, windows)),
            "its kernel is larger than its padded input, and runtimes disagree on what that gives",
        )
        return tensor(dtype(self.input), [*shape(self.input)[:2], *(w.steps for w in windows)])

    def _reduce(self, function: np.ufunc, x: Array, fill: float) -> Array:
        windows = self.windows(x.shape[2:])
        x = padded(x, windows, fill)
        return reduce(function, (x[seen] for _, seen in taps(windows)))


class MaxPool(Pool):
    """Padding never wins. ONNX's second output, the indices, imports as other ops."""

    name = "onnx.MaxPool"
    only_selects = True

    @property
    def lowest(self) -> float:
        """The value to pad with."""
        element = dtype(self.input)
        return -np.inf if element.is_float else element.bounds[0]

    def evaluate(self, x: Array) -> Array:
        return self._reduce(np.maximum, x, self.lowest)


class AveragePool(Pool):
    name = "onnx.AveragePool"
    _: KW_ONLY
    count_include_pad: bool = False
    """Whether `pads` count towards the divisor. Ceil mode's overhang never does."""

    def infer(self) -> Attribute:
        require(dtype(self.input).is_float, "takes floats")
        return super().infer()

    def counted(self, sizes: Sequence[Dim] | None = None) -> list[tuple[Dim, Dim]]:
        """For each spatial axis, where the positions that count start and stop."""
        return [
            (-w.before, w.size + w.after) if self.count_include_pad else (0, w.size)
            for w in self.declared_windows(sizes)
        ]

    def divisors(self, sizes: Sequence[Dim] | None = None) -> Array:
        """What each window's sum is divided by, in the result's spatial shape."""
        counts = (
            ((int(start) <= w.positions()) & (w.positions() < int(stop))).sum(1)
            for w, (start, stop) in zip(self.windows(sizes), self.counted(sizes), strict=True)
        )
        return reduce(np.multiply.outer, counts)

    def evaluate(self, x: Array) -> Array:
        return self._reduce(np.add, x, 0) / np.maximum(self.divisors(x.shape[2:]), 1)
