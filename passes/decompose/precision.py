"""The type that formulas of several steps are computed in."""

from pycomp.dialects import onnx
from pycomp.dialects.core import FLOAT32, Value, dtype


def widened(emit: onnx.Builder, x: Value) -> Value:
    """In narrower floats than float32, sums of squares overflow and coordinates blur.

    So all that the rule emits from here on is kept from a device's 16 bits, too.
    """
    emit.keeps_full_precision = True
    return emit.cast(x, FLOAT32) if dtype(x).bits < 32 else x
