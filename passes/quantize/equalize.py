"""Moving outliers from activations into weights, as SmoothQuant and Outlier Suppression+ do.

An activation has one step for all channels, so a few wide channels leave the rest few codes. Each
channel is shifted and divided by a scale, which the weights take up. Of several choices this takes
the one with the least predicted error, which counts the rounding of both.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from pycomp.dialects.core import FLOAT32, Array, TensorData
from pycomp.passes.analysis.layers import Layer
from pycomp.passes.analysis.statistics import Seen, seen_by
from pycomp.passes.lowering.profile import Quantization
from pycomp.passes.quantize.bands import some_weights
from pycomp.passes.quantize.plan import CODE_RANGES, Method, Plan, by_input, plans, set_plan

_OUTPUTS, _ROWS = 128, 512
"""How many of each the prediction is made from."""
_WEAKEST, _STRONGEST = 0.25, 0.9
"""Scales are powers of the channels' ranges. Below 1, narrow channels keep room for values that no
sample had. Where the samples disagree, as on the features of rare things, they need much room."""
_NARROWEST = 1 / 8
"""Of the median range. A channel that the samples hardly use gets no less room."""
_LEFT_BY_FEEDBACK = 0.4
"""About this share of the weights' squared error remains after `round-weights`."""


class _Choice(NamedTuple):
    scales: Array | None
    shifts: Array | None


class _Reader:
    """What one layer's error depends on."""

    def __init__(self, layer: Layer, plan: Plan, seen: Seen) -> None:
        self.layer, self.peak = layer, plan.max_weight_code or 127
        weights, rows = some_weights(layer, _OUTPUTS), seen.rows(_ROWS)
        channels = seen.channels
        by_channel = rows.reshape(len(rows), channels, layer.taps)
        self.mean = by_channel.mean((0, 2))
        self.variance = by_channel.var((0, 2), np.float64) * layer.taps
        self.nonzero = (by_channel != 0).mean((0, 2))
        weights = weights.reshape(*weights.shape[:2], -1, layer.taps)
        self.largest = np.abs(weights).max(3)
        """[groups, outputs, channels]"""
        self.squares = np.square(weights).sum((1, 3)).reshape(channels)

    def error(self, step: float, scales: Array, *, keeps_zeros: bool) -> float:
        """The squared error of the outputs, over their variance."""
        rounded = self.squares * self.nonzero if keeps_zeros else self.squares
        of_input = step**2 * (rounded * scales**2).sum()
        grouped = scales.reshape(self.layer.groups, 1, -1)
        steps = (self.largest * grouped).max(2) / self.peak
        spread = (self.variance / scales**2).reshape(self.layer.groups, -1).sum(1)
        of_weights = np.square(steps).sum(1) @ spread * _LEFT_BY_FEEDBACK
        signal = self.squares @ self.variance
        return float((of_input + of_weights) / 12 / signal) if signal > 0 else 0


@dataclass(frozen=True, kw_only=True)
class EqualizeChannels(Method):
    """Plan a scale and a shift for each channel of an activation whose channels differ much."""

    name = "equalize-channels"
    min_gain: float = Quantization.min_equalization_gain

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        uses = Counter(layer.matrix for layer, plan in plans(op) if plan.activations)
        for group in by_input(op):
            seen = [seen_by(layer, op, self.calibration) for layer, _ in group]
            if seen[0] is None:
                continue
            readers = [_Reader(*pair, each) for pair, each in zip(group, seen, strict=True) if each]
            may_scale = all(uses[layer.matrix] == 1 for layer, _ in group)  # or it is stored twice
            best = _best(readers, seen[0], group[0][1], self.min_gain, may_scale=may_scale)
            scales, shifts = (
                each if each is None else TensorData.of(each, FLOAT32) for each in best
            )
            for layer, plan in group:
                set_plan(layer, plan, channel_scales=scales, channel_shifts=shifts)


def _best(
    readers: Sequence[_Reader], seen: Seen, plan: Plan, min_gain: float, *, may_scale: bool
) -> _Choice:
    assert plan.activations
    least, most = CODE_RANGES[plan.activations]
    lows, highs = seen.extremes()

    def cost(choice: _Choice) -> float:
        scales = np.ones(seen.channels) if choice.scales is None else choice.scales
        shifts = 0 if choice.shifts is None else choice.shifts
        low = min(((lows - shifts) / scales).min(), 0)
        high = max(((highs - shifts) / scales).max(), 0)
        step = max(-low, high) / most if least else (high - low) / most
        error = sum(each.error(step, scales, keeps_zeros=choice.shifts is None) for each in readers)
        return error + min_gain * sum(each is not None for each in choice)

    return min(_choices(readers, seen, may_scale=may_scale), key=cost)


def _choices(readers: Sequence[_Reader], seen: Seen, *, may_scale: bool) -> Iterator[_Choice]:
    lows, highs = seen.extremes()
    # Padding would have to be shifted too.
    may_shift = not any(each.layer.is_padded for each in readers)
    centres = [readers[0].mean, (lows + highs) / 2] if may_shift else []
    weights = _floored(np.sqrt(sum(each.squares for each in readers)))
    strengths = np.linspace(_WEAKEST, min(_WEAKEST + seen.agreement(), _STRONGEST), 4)
    for shifts in None, *centres:
        yield _Choice(None, shifts)
        centre = 0 if shifts is None else shifts
        ranges = _floored(np.maximum(highs - centre, centre - lows))
        for strength in strengths if may_scale else ():
            for scales in ranges**strength, ranges**strength / weights ** (1 - strength):
                yield _Choice(scales / np.median(scales), shifts)


def _floored(magnitudes: Array) -> Array:
    used = magnitudes[magnitudes > 0].astype(np.float64)
    return np.maximum(magnitudes, np.median(used) * _NARROWEST if used.size else 1)
