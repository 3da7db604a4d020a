"""The type that formulas of several steps are computed in."""

from pycomp.dialects import onnx
from pycomp.dialects.core import FLOAT32, Value, dtype


def widened(emit: onnx.Builder, x: Value) -> Value:
    """Cast to at least float32: in 16 bits, sums of squares overflow and coordinates lose digits.

    All that the rule emits from here on is marked to stay in float32, too.
    """
    emit.keeps_full_precision = True
    return emit.cast(x, FLOAT32) if dtype(x).bits < 32 else x
