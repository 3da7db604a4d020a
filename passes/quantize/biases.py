"""Bias correction: rounding moves the mean of each output, and the bias can move it back."""

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from pycomp.dialects.core import FLOAT32, TensorData
from pycomp.passes.analysis.statistics import seen_by
from pycomp.passes.quantize.bands import bands
from pycomp.passes.quantize.plan import Method, plans, set_plan


class CorrectBiases(Method):
    """Plan the change of each bias that keeps the outputs' means, where activations are rounded."""

    name = "correct-biases"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for layer, plan in plans(op):
            if not plan.activations or not plan.codes:
                continue
            if seen := seen_by(layer, op, self.calibration):
                rows = seen.rows().reshape(-1, seen.channels, layer.taps)
                before, after = (
                    each.mean(0, np.float64).astype(np.float32).reshape(layer.groups, -1, 1)
                    for each in (rows, plan.rounded(rows))
                )
                changes = [
                    band @ before - plan.weights(layer, start, stop).reshape(band.shape) @ after
                    for start, stop, band in bands(layer)
                ]
                change = TensorData.of(np.concatenate(changes, 1).ravel(), FLOAT32)
                set_plan(layer, plan, bias_change=change)
