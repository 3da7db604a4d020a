"""What do the samples show? One run through them answers for every pass that asks."""

import math
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from weakref import WeakKeyDictionary

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from pycomp.dialects import onnx
from pycomp.dialects.core import FLOAT32, Array, TensorData, Value, program
from pycomp.dialects.core.scratch import Scratch
from pycomp.dialects.core.types import holds_floats
from pycomp.passes.analysis.layers import Layer, layer_of
from pycomp.passes.calibration import Samples, held_out, observe
from pycomp.passes.options import current_options

__all__ = ["Seen", "peaks", "seen_by"]

SPAN = 1024
"""Correlations are learnt among this many of a layer's columns at a time."""
_MOST_SAMPLES = 256
_ROWS_PER_COLUMN = 3
_MARGIN = 0.5
"""Of the distance from a channel's extreme in an average sample to that in all of them."""
_FEWEST_ROWS, _FEWEST_ELEMENTS = 256, 1 << 20


class Seen:
    """A layer's input: the extremes of each channel, and a random choice of its rows, on disk."""

    def __init__(self, layer: Layer, sample_count: int, scratch: Scratch) -> None:
        self._layer, self._scratch = layer, scratch
        self._random = np.random.default_rng(0)
        self._parts: list[TensorData] = []
        columns = layer.matrix.shape[1]
        wanted = max(
            _ROWS_PER_COLUMN * min(columns, SPAN),
            _FEWEST_ELEMENTS // (columns * layer.groups),
            _FEWEST_ROWS,
        )
        self._rows_per_run = math.ceil(wanted / sample_count)
        self._runs_left = 4 * sample_count  # a layer in a loop runs many times for each sample
        self.channels = columns * layer.groups // layer.taps
        self.count = 0
        """How many values each channel has taken."""
        self._runs = 0
        self._highest = np.full((2, self.channels), -np.inf, np.float32)  # of -x and of x
        self._sum_of_highest = np.zeros((2, self.channels))

    def add(self, x: Array) -> None:
        if not x.size:
            return
        x = x.astype(np.float32, copy=False)
        others = tuple(np.delete(range(x.ndim), self._layer.channel_axis))
        highest = np.stack([-x.min(others), x.max(others)])
        self._highest = np.maximum(self._highest, highest)
        self._sum_of_highest += highest
        self._runs += 1
        self.count += x.size // self.channels
        if self._runs_left:
            rows = self._layer.some_rows(x, self._rows_per_run, self._random)
            self._parts.append(self._scratch.put([rows], FLOAT32, rows.shape))
            self._runs_left -= 1

    @property
    def is_usable(self) -> bool:
        has_rows = any(part.size for part in self._parts)
        return has_rows and bool(np.isfinite(self._sum_of_highest).all())

    def extremes(self) -> tuple[Array, Array]:
        """The least and the greatest value to expect of each channel.

        Unseen inputs go beyond the samples, the further the more these differ among themselves.
        """
        margin = self._highest - self._sum_of_highest / self._runs
        widened = self._highest + _MARGIN * margin
        low, high = np.where(self._highest > 0, widened, np.minimum(widened, 0)).astype(np.float32)
        return -low, high

    def agreement(self) -> float:
        """The share of its peak that a typical channel reaches in an average sample."""
        peaks, usual = self._highest.max(0), self._sum_of_highest.max(0) / self._runs
        return float(np.median(usual[peaks > 0] / peaks[peaks > 0])) if peaks.any() else 1

    def rows(self, most: int | None = None) -> Array:
        """[rows, channels * taps]: all that were kept or about `most`, from all samples alike."""
        each = None if most is None else math.ceil(most / len(self._parts))
        return np.concatenate([part.array()[:each] for part in self._parts])


class _Run:
    def __init__(self, module: ModuleOp, samples: Samples, *, for_quantizing: bool) -> None:
        self.module = module
        self.peaks: dict[Value, float] = {}
        self.inputs: dict[Hashable, Seen] = {}
        self._readers: dict[Value, list[Seen]] = {}
        skipped = _skipped(len(samples)) if for_quantizing else set()
        if for_quantizing and _gathers_rows.get():
            self._watch_layers(len(samples) - len(skipped))
        for _ in observe(module, samples, self._see, skipped):
            pass

    def _watch_layers(self, sample_count: int) -> None:
        scratch = Scratch()
        for layer in filter(None, map(layer_of, program.operations(program.body(self.module)))):
            if layer.input is not None and (key := _rows_key(layer)) not in self.inputs:
                self.inputs[key] = Seen(layer, sample_count, scratch)
                self._readers.setdefault(layer.input, []).append(self.inputs[key])

    def _see(self, value: Value, array: Array) -> None:
        if holds_floats(value):
            self.peaks[value] = max(self.peaks.get(value, 0), _finite_peak(array))
        for seen in self._readers.get(value, ()):
            seen.add(array)


_last_runs: WeakKeyDictionary[Samples, _Run] = WeakKeyDictionary()
_gathers_rows = ContextVar("gathers_rows", default=True)


@contextmanager
def only_peaks() -> Iterator[None]:
    """For a caller who stops a pipeline before the quantizer, which alone needs the rows."""
    token = _gathers_rows.set(False)
    try:
        yield
    finally:
        _gathers_rows.reset(token)


def peaks(module: ModuleOp, samples: Samples) -> dict[Value, float]:
    """The largest finite magnitude of each float. This always runs the program as it now is."""
    run = _last_runs[samples] = _Run(module, samples, for_quantizing=current_options().quantizes)
    return run.peaks


def seen_by(layer: Layer, module: ModuleOp, samples: Samples | None) -> Seen | None:
    """None if there are no samples, none reaches the layer, or its input is not always finite."""
    if samples is None or layer.input is None:
        return None
    run, key = _last_runs.get(samples), _rows_key(layer)
    if run is None or key not in run.inputs:
        run = _last_runs[samples] = _Run(module, samples, for_quantizing=True)
    return run.inputs[key] if run.inputs[key].is_usable else None


def _skipped(count: int) -> set[int]:
    """The held-out samples, and of very many all but an even choice."""
    learnt = np.linspace(0, count - 1, min(count, _MOST_SAMPLES)).round().astype(int).tolist()
    return set(range(count)).difference(learnt).union(held_out(count))


def _rows_key(layer: Layer) -> Hashable:
    """Equal for layers that read the same rows, as attention's three projections do."""
    op = layer.op
    window = (op.kernel_shape, *op.settings().values()) if isinstance(op, onnx.Conv) else ()
    return layer.input, window


def _finite_peak(array: Array) -> float:
    peak = max(-float(array.min(initial=0)), float(array.max(initial=0)))
    if math.isfinite(peak):
        return peak
    return float(np.abs(array).max(where=np.isfinite(array), initial=0))
