"""Quantized weights. All else that is quantized is decomposed into float arithmetic."""

import math

import numpy as np

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import INT4, TensorData, Value, constant, dtype, known, static_shape
from pycomp.passes.to_webnn.builder import Lowerer
from pycomp.passes.to_webnn.rules import lower


@lower
def dequantize_weight(op: onnx.DequantizeLinear, emit: Lowerer) -> Value | None:
    """It stays quantized in the file, and the module expands it while loading."""
    if not all(map(constant, op.operands)) or not dtype(op.x).is_integer or dtype(op.x).bits > 8:
        return None
    codes, scale = known(op.x, "x"), known(op.scale, "its scale")
    zero_point = constant(op.zero_point) or TensorData.of(np.zeros(scale.shape), codes.dtype)
    stored = INT4 if codes.dtype.bits < 4 else codes.dtype
    return emit(
        webnn.DequantizeLinear(
            emit.constant(codes, stored),
            emit.constant(_by_even_blocks(op, scale), emit.element_type(scale.dtype)),
            emit.constant(_by_even_blocks(op, zero_point), stored),
        )
    )


def _by_even_blocks(op: onnx.DequantizeLinear, parameter: TensorData) -> TensorData:
    """WebNN's blocks all have one size, so a short last block makes them all smaller."""
    parameter = parameter.reshape(op.scale_shape())
    if not op.block_size:
        return parameter
    length = static_shape(op.x)[op.axis]
    block = math.gcd(length, op.block_size)
    return parameter.repeat(op.block_size // block, op.axis).slice(op.axis, 0, length // block)
