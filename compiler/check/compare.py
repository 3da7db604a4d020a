"""Whether two arrays agree, and by how much they differ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from pycomp.dialects import onnx
from pycomp.dialects.core import Array, dtype, program
from pycomp.dialects.core.types import is_tensor

FLOAT32_TOLERANCE = 1e-4
FLOAT16_TOLERANCE = 5e-3
_OF_EACH_VALUE = 1e-3
_LEAST_SCALE = 1e-3
"""The floor of the scale, so that results near 0 (a saturated sigmoid) get an absolute tolerance.
"""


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
    """Integers must be equal. Floats may differ by `tolerance` times the largest expected value.

    The tolerance is not relative to each element, because a small sum of large terms carries the
    rounding error of those terms.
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
        wrong = gaps > tolerance * (scale + _LEAST_SCALE) + own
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


@dataclass(frozen=True)
class Tolerance:
    """The error allowed in a model's outputs, as a fraction of each output's largest value."""

    share: float
    reason: str
    steps: bool = False
    """Whether 8-bit outputs are quantized floats, which get the float tolerance."""

    def difference(self, actual: Array, expected: Array) -> Difference:
        if self.steps and expected.dtype in (np.int8, np.uint8):
            actual, expected = actual.astype(np.float32), expected.astype(np.float32)
        return difference(actual, expected, self.share)

    def fault(self, actual: Sequence[Array], expected: Sequence[Array]) -> str:
        """A description of the first mismatch, or "" if there is none."""
        faults = (self.difference(*pair).fault for pair in zip(actual, expected, strict=True))
        return next(filter(None, faults), "")


def tolerance_for(
    module: ModuleOp, losses: Mapping[str, float], share: float | None = None
) -> Tolerance:
    """The given `share`, or else what the program's precision and its lossy passes justify."""
    ops = list(program.operations(program.body(module)))
    # Near a quantization boundary, a tiny upstream difference changes a value by a whole step.
    steps = any(isinstance(op, onnx.QuantizeLinear | onnx.DynamicQuantizeLinear) for op in ops)
    results = (result for op in ops if op.operands for result in op.results if is_tensor(result))
    bits = min((t.bits for t in map(dtype, results) if t.is_float), default=32)
    if share is not None:
        return Tolerance(share, "as given", steps)
    if steps or bits < 16:
        own = 0.15, "quantized activations"
    else:
        own = (0.02, "16-bit floats") if bits == 16 else (1e-3, "float32")
    share, cause = max([own, *((lost, cause) for cause, lost in losses.items())])
    return Tolerance(share, f"for {cause}", steps)
