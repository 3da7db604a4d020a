"""Rounding with error feedback, as GPTQ does, in the form that QuIP calls LDLQ.

Inputs are correlated, so the error made in one weight can be cancelled by the weights not yet
rounded. That minimizes the error of the outputs, not of the weights.
"""

from typing import NamedTuple

import numpy as np

from pycomp.dialects.core import Array
from pycomp.passes.analysis.statistics import SPAN

_BATCH = 32
"""Columns that get the errors of all earlier ones in one matrix product."""
_LEAST_DAMPING = 0.01
_DISTRUST = 0.3
"""Few rows show correlations that are chance: the damping is this times columns over rows."""


class Feedback(NamedTuple):
    """For some of a layer's columns."""

    order: Array
    """Their indices, in the order of rounding: the most active first."""
    shares: Array
    """[groups, columns, columns]: how much of each earlier column's error a column takes on."""


def feedback_for(rows: Array) -> list[Feedback]:
    """From a layer's input as [groups, rows, columns]."""
    columns = rows.shape[2]
    spans = np.array_split(np.arange(columns), -(-columns // SPAN))
    return [_feedback(rows[..., span[0] : span[-1] + 1], span) for span in spans]


def _feedback(rows: Array, span: Array) -> Feedback:
    count, columns = rows.shape[1:]
    mean = rows.mean(1, keepdims=True)
    centred = rows - mean
    centred /= (
        unit := np.abs(centred).max() + np.abs(mean).max() or 1
    )  # so that no square overflows
    moments = (centred.swapaxes(1, 2) @ centred).astype(np.float64) / count
    variances = np.einsum("gii->gi", moments)  # a view
    typical = np.median(variances, 1, keepdims=True)
    variances *= 1 + max(_DISTRUST * columns / count, _LEAST_DAMPING)
    variances += _LEAST_DAMPING * typical + 1e-12
    moments += (mean.swapaxes(1, 2).astype(np.float64) / unit) * (mean.astype(np.float64) / unit)
    backwards = np.argsort(variances.mean(0), kind="stable")
    lower = np.linalg.cholesky(moments[:, backwards][:, :, backwards])
    shares = lower / np.einsum("gii->gi", lower)[:, None]
    return Feedback(
        span[backwards[::-1]], shares[:, ::-1, ::-1].swapaxes(1, 2).astype(np.float32, "C")
    )


def rounded(weights: Array, steps: Array, low: Array, high: Array, shares: Array) -> Array:
    """The weights in whole steps, from `low` to `high` of them.

    All are [groups, columns, outputs], with the columns in the order that `shares` has them in.
    """
    result, errors = np.empty_like(weights), np.empty_like(weights)
    for first in range(0, weights.shape[1], _BATCH):
        batch = slice(first, first + _BATCH)
        wanted = weights[:, batch] + shares[:, batch, :first] @ errors[:, :first]
        for k in range(first, first + wanted.shape[1]):
            own = wanted[:, k - first] + (shares[:, k, None, first:k] @ errors[:, first:k])[:, 0]
            own = np.minimum(np.maximum(np.rint(own / steps[:, k]), low[:, k]), high[:, k])
            result[:, k], errors[:, k] = own, weights[:, k] - own * steps[:, k]
    return result
