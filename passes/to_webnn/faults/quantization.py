"""Quantization in float arithmetic.

Chromium's quantizeLinear is off by one next to ties, and it fuses dequantize, op and quantize
into integer kernels of which several are wrong.
"""

from pycomp.dialects import webnn
from pycomp.dialects.core import (
    FLOAT32,
    INT4,
    INT8,
    UINT4,
    Value,
    constant,
    dtype,
    known,
    scalar,
    static_shape,
)
from pycomp.dialects.core.emit import Operand
from pycomp.dialects.webnn.weights import quantized_weight
from pycomp.passes.to_webnn.builder import Builder
from pycomp.passes.to_webnn.faults import faults


@faults
def quantize(op: webnn.QuantizeLinear, emit: Builder) -> Value:
    to = dtype(op.result)
    x = emit.div(emit.cast(op.input, FLOAT32), _per_element(emit, op.scale, op.input))
    x = emit.add(emit(webnn.RoundEven(x)), _zero_point(emit, op))
    return emit.cast(emit(webnn.Clamp(x, *to.bounds)), to)


@faults
def dequantize(op: webnn.DequantizeLinear, emit: Builder) -> Value | None:
    if quantized_weight(op.result):
        return _rebased(emit, op) if dtype(op.input) is UINT4 else None
    if dtype(op.input).bits < 8 and not constant(op.input):  # no cast reads these
        return None
    x = emit.sub(emit.cast(op.input, FLOAT32), _zero_point(emit, op))
    return emit.cast(emit.mul(x, _per_element(emit, op.scale, op.input)), dtype(op.result))


def _rebased(emit: Builder, op: webnn.DequantizeLinear) -> Value:
    """There is no uint4, but int4 codes and zero points that are both 8 less mean the same."""
    codes, zero_point = (
        emit.constant(known(each, "a weight").astype(INT8) - 8, INT4)
        for each in (op.input, op.zero_point)
    )
    return emit(webnn.DequantizeLinear(codes, op.scale, zero_point))


def _zero_point(emit: Builder, op: webnn.Quantization) -> Operand:
    if (number := scalar(op.zero_point)) is not None:
        return number
    return _per_element(emit, op.zero_point, op.input)


def _per_element(emit: Builder, parameter: Value, x: Value) -> Value:
    """A parameter per block, as floats that broadcast to `x`."""
    parameter = emit.cast(parameter, FLOAT32)
    for axis, (count, size) in enumerate(
        zip(static_shape(parameter), static_shape(x), strict=True)
    ):
        if count > 1:
            parameter = emit.repeat(parameter, axis, size // count)
    return parameter
