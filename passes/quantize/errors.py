"""An output's error: 0 is exact, and 1 is no better than ignoring the input."""

from collections.abc import Sequence

import numpy as np

from pycomp.dialects.core import Array

_VOCABULARY = 10_000
"""A last axis longer than this holds scores of tokens, of which a common shift means nothing."""
_RUINED = 1e12
"""The squared error of an output that is no longer finite."""


class Reference:
    """One output of the float model, on several samples.

    `masks` has each sample's attention mask, if there is one: outputs at padding mean nothing.
    """

    def __init__(self, arrays: Sequence[Array], masks: Sequence[Array | None]) -> None:
        self._arrays, self._masks = arrays, masks
        meant = [self._meant(*each) for each in enumerate(arrays)]
        rows = _as_rows(meant, by_token=meant[0].ndim < arrays[0].ndim)
        finite = np.where(np.isfinite(rows), rows, 0).astype(np.float64)
        spread = np.square(finite - finite.mean(0)).sum() if finite.size else 0
        self._spread = (spread or np.square(finite).sum() or 1) / len(arrays)

    def squared_error(self, sample: int, array: Array) -> float:
        """Over the spread of an average sample. An output of another shape is wholly off."""
        have, want = self._meant(sample, array), self._meant(sample, self._arrays[sample])
        if have.shape != want.shape:
            return 1.0
        same = (have == want) | (np.isnan(have) & np.isnan(want))
        with np.errstate(invalid="ignore"):
            total = np.square(have - want, dtype=np.float64).sum(where=~same)
        return float(np.nan_to_num(total / self._spread, nan=_RUINED, posinf=_RUINED))

    def worst_share(self, sample: int, array: Array) -> float:
        have, want = array.astype(np.float32), self._arrays[sample].astype(np.float32)
        if have.shape != want.shape:
            return 0
        finite = np.isfinite(have) & np.isfinite(want)
        peak = np.abs(want[finite]).max(initial=0)
        return float(np.abs(have[finite] - want[finite]).max() / peak) if peak else 0

    def _meant(self, sample: int, array: Array) -> Array:
        array, mask = array.astype(np.float32), self._masks[sample]
        if array.ndim and array.shape[-1] > _VOCABULARY:
            finite = np.isfinite(array)  # a token that is ruled out has the score -inf
            total = array.sum(-1, keepdims=True, where=finite)
            array = array - total / finite.sum(-1, np.float32, keepdims=True).clip(1)
        if mask is not None and array.ndim == 3 and array.shape[:2] == mask.shape:
            return array[mask != 0]
        return array


def _as_rows(arrays: Sequence[Array], *, by_token: bool) -> Array:
    """The spread is measured from the mean of these rows: as a rule, one for each sample."""
    if not by_token and len(arrays) > 1 and len({each.shape for each in arrays}) == 1:
        return np.stack([each.ravel() for each in arrays])
    if arrays[0].ndim > 1 and len({each.shape[-1] for each in arrays}) == 1 and arrays[0].size:
        rows = np.concatenate([each.reshape(-1, each.shape[-1]) for each in arrays])
        if len(rows) > 1:
            return rows
    return np.concatenate([each.ravel() for each in arrays])[:, None]
