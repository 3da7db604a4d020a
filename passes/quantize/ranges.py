"""Choosing the range of an activation: clipping rare large values gives the rest finer steps."""

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from pycomp.dialects.core import FLOAT32, Array, TensorData
from pycomp.passes.analysis.layers import Layer
from pycomp.passes.analysis.statistics import Seen, seen_by
from pycomp.passes.quantize.bands import some_weights
from pycomp.passes.quantize.plan import CODE_RANGES, Method, Plan, by_input, set_plan

_ELEMENTS, _OUTPUTS, _BINS = 1 << 20, 128, 1024
_SHARES = np.geomspace(1, 1 / 8, 31)
"""Of the extremes: the ends that are tried."""
_CLIPPING_HARM = 16
"""Clipping errs to one side, and on the values that say most: it counts this much more."""


class ChooseRanges(Method):
    """Plan each activation's step and zero point, for the least error in its readers."""

    name = "choose-ranges"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for group in by_input(op):
            first, plan = group[0]
            seen = seen_by(first, op, self.calibration)
            if seen and plan.activations != "int8 by row":
                gains = sum(_gains(*pair) for pair in group)
                step, zero_point = _grid(first, plan, seen, np.asarray(gains))
                shifts = plan.channel_shifts
                if shifts and zero_point:  # kernels are quicker without one
                    scales = plan.channel_scales.array() if plan.channel_scales else 1
                    moved = shifts.array() - np.float32(zero_point * step) * scales
                    shifts, zero_point = TensorData.of(moved, FLOAT32), 0
                for layer, own in group:
                    set_plan(layer, own, step=step, zero_point=zero_point, channel_shifts=shifts)


def _gains(layer: Layer, plan: Plan) -> Array:
    """How much a squared error in each equalized channel adds to that of the outputs."""
    weights = some_weights(layer, _OUTPUTS)
    squares = np.square(weights).sum(1).reshape(-1, layer.taps).sum(1)
    return squares * np.square(plan.channel_scales.array()) if plan.channel_scales else squares


def _grid(layer: Layer, plan: Plan, seen: Seen, gains: Array) -> tuple[float, int]:
    assert plan.activations
    least, most = CODE_RANGES[plan.activations]
    extremes = plan.equalized(np.stack(seen.extremes())[..., None])[..., 0]
    low, high = min(float(extremes.min()), 0), max(float(extremes.max()), 0)
    if high - low < np.finfo(np.float32).tiny * most:
        return 1 / most, 0  # not coarser, since a runtime may round the bias to the sums' grid
    rows = seen.rows(_ELEMENTS // (len(gains) * layer.taps) + 1)
    values = plan.equalized(rows.reshape(len(rows), len(gains), layer.taps))
    weights = (values != 0) * gains[:, None]  # 0 has a code of its own
    # The rows may miss a rare value, so each channel's extremes count too, each as one value.
    rare = np.broadcast_to(gains * values[:, 0].size / seen.count, extremes.shape)
    mass = sum(
        np.bincount(_bin(x, low, high).ravel(), w.ravel(), _BINS + 1)
        for x, w in ((values, weights), (extremes, rare))
    )
    centres = np.linspace(low, high, _BINS + 1)
    if least:
        highs = max(-low, high) * _SHARES
        lows = -highs
    else:
        lows, highs = low * _SHARES[:, None], high * _SHARES
    below = np.square(np.maximum(lows[..., None] - centres, 0)) @ mass
    above = np.square(np.maximum(centres - highs[..., None], 0)) @ mass
    steps = (highs - lows) / (most - least)
    errors = _CLIPPING_HARM * (below + above) + np.square(steps) / 12 * np.sum(mass)
    best = np.unravel_index(errors.argmin(), errors.shape)
    step = float(np.float32(steps[best]))
    zero_point = 0 if least else round(-float(lows[best[0], 0]) / step)
    # Runtimes take 128 for signed codes, for which CPUs without VNNI drop a bit of the weights.
    return step, 127 if zero_point == 128 else zero_point


def _bin(x: Array, low: float, high: float) -> Array:
    return ((x - low) * (_BINS / (high - low)) + 0.5).astype(np.intp).clip(0, _BINS)
