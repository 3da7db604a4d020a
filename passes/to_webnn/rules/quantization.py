"""Quantized weights. All else that is quantized is decomposed into float arithmetic."""

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import INT4, Value, dtype
from pycomp.passes.analysis.storage import stored
from pycomp.passes.to_webnn.builder import Lowerer
from pycomp.passes.to_webnn.rules import lower


@lower
def dequantize_weight(op: onnx.DequantizeLinear, emit: Lowerer) -> Value | None:
    """It stays quantized in the file, and the module expands it while loading."""
    element = dtype(op.x)
    if not element.is_integer or element.bits > 8 or (weight := stored(op.result)) is None:
        return None
    weight = weight.in_whole_blocks()  # WebNN has no short ones
    element = INT4 if element.bits < 4 else element
    return emit(
        webnn.DequantizeLinear(
            emit.constant(weight.codes, element),
            emit.constant(weight.scales, emit.element_type(weight.scales.dtype)),
            emit.constant(weight.zero_points, element),
        )
    )
