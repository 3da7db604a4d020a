"""Whether two arrays agree, and by how much they differ."""

from dataclasses import dataclass

import numpy as np

from pycomp.dialects.core import Array

FLOAT32_TOLERANCE = 1e-4
FLOAT16_TOLERANCE = 5e-3
_OF_EACH_VALUE = 1e-3
_NEGLIGIBLE = 1e-7


@dataclass(frozen=True)
class Difference:
    error: float
    """The largest absolute difference."""
    scale: float
    """The largest finite magnitude that was expected."""
    fault: str = ""
    """How the arrays disagree, if they do."""

    @property
    def relative(self) -> float:
        return self.error / self.scale if self.scale else self.error


def difference(actual: Array, expected: Array, tolerance: float | None = None) -> Difference:
    """Integers must be equal. Floats may differ by `tolerance` times the largest expected one,
    since a small result that is a sum of large terms has the rounding error of those.
    """
    if actual.shape != expected.shape:
        return Difference(
            np.inf, 0, f"has the shape {list(actual.shape)}, not {list(expected.shape)}"
        )
    got, want = actual.astype(np.float64), expected.astype(np.float64)
    scale = float(np.abs(want[np.isfinite(want)]).max(initial=0))
    with np.errstate(invalid="ignore", over="ignore"):
        same = (got == want) | (np.isnan(got) & np.isnan(want))
        gaps = np.where(same, 0, np.abs(got - want))
    gaps = np.where(np.isnan(gaps), np.inf, gaps)
    if expected.dtype.kind in "biu":
        wrong = np.asarray(actual != expected)
    else:
        if tolerance is None:
            tolerance = FLOAT16_TOLERANCE if expected.itemsize < 4 else FLOAT32_TOLERANCE
        own = np.where(np.isfinite(want), np.abs(want), 0) * min(_OF_EACH_VALUE, 10 * tolerance)
        wrong = gaps > tolerance * scale + own + (_NEGLIGIBLE if tolerance else 0)
    error = float(gaps.max(initial=0))
    if not wrong.any():
        return Difference(error, scale)
    worst = np.unravel_index(np.where(wrong, gaps, -1).argmax(), wrong.shape)
    return Difference(
        error,
        scale,
        f"differs in {wrong.sum()} of {wrong.size} values; at {list(map(int, worst))} "
        f"it is {actual[worst]!s}, not {expected[worst]!s}",
    )
