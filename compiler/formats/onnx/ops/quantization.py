"""Quantization, and the ops of ONNX that compute on quantized tensors."""

from typing import Any

from pycomp.compiler.formats.onnx.contrib import as_standard
from pycomp.compiler.formats.onnx.converters import converts, directly
from pycomp.compiler.formats.onnx.node import OnnxNode
from pycomp.compiler.formats.onnx.ops.convolution import geometry
from pycomp.dialects import onnx
from pycomp.dialects.core import (
    FLOAT32,
    UINT8,
    DType,
    Value,
    constant,
    dtype,
    rank,
    shape,
    size,
    supported,
)
from pycomp.dialects.core.shapes import normalize_axis

directly(onnx.DynamicQuantizeLinear)


def granular(
    emit: onnx.Builder, x: Value, scale: Value, zero: Value | None, axis: int = 1, block: int = 0
) -> dict[str, Any]:
    """The fields of an `onnx.Quantization`. One scale is a scalar, whatever its shape was."""
    if size(scale) == 1:
        return {
            "x": x,
            "scale": emit.reshape(scale, ()),
            "zero_point": zero and emit.reshape(zero, ()),
        }
    if zero is not None and size(zero) == 1:
        zero = emit.expand(emit.reshape(zero, ()), shape(scale))
    axis = normalize_axis(axis, rank(x)) if rank(x) > 1 else 0
    return {"x": x, "scale": scale, "zero_point": zero, "axis": axis, "block_size": block}


def unless_zero(zero_point: Value | None) -> Value | None:
    data = constant(zero_point)
    return None if data is not None and data.is_small and not data.array().any() else zero_point


@converts("QuantizeLinear", domain="com.microsoft")
@converts("QuantizeLinear")
def quantize_linear(node: OnnxNode, emit: onnx.Builder) -> Value:
    x, scale, zero = node.input(0), node.input(1), node.optional(2)
    precision = node.dtype("precision", dtype(scale if dtype(scale).bits > 8 else x))
    x, scale = emit.cast(x, precision), emit.cast(scale, precision)
    to = node.dtype("output_dtype", UINT8 if zero is None else dtype(zero))
    saturate = node.get("saturate", True) or not (to.is_float and to.bits == 8)
    fields = granular(emit, x, scale, zero, node.get("axis", 1), node.get("block_size", 0))
    return emit(onnx.QuantizeLinear(**fields, to=to, saturate=saturate))


@converts("DequantizeLinear", domain="com.microsoft")
@converts("DequantizeLinear")
def dequantize_linear(node: OnnxNode, emit: onnx.Builder) -> Value:
    x, scale, zero = node.input(0), node.input(1), node.optional(2)
    scale = emit.cast(scale, node.dtype("output_dtype", dtype(scale)))
    fields = granular(emit, x, scale, zero, node.get("axis", 1), node.get("block_size", 0))
    return emit(onnx.DequantizeLinear(**fields))


def for_rows(emit: onnx.Builder, parameter: Value) -> Value:
    """Reshape a scale or zero point of a MatMul's left operand to broadcast over its rows."""
    parameter = for_columns(emit, parameter)
    return emit.unsqueeze(parameter, 1) if rank(parameter) == 1 else parameter


def for_columns(emit: onnx.Builder, parameter: Value) -> Value:
    return emit.reshape(parameter, ()) if size(parameter) == 1 else parameter


def integer_product(
    emit: onnx.Builder, a: Value, b: Value, a_zero: Value | None, b_zero: Value | None
) -> Value:
    a_zero, b_zero = unless_zero(a_zero), unless_zero(b_zero)
    zeros = a_zero and for_rows(emit, a_zero), b_zero and for_columns(emit, b_zero)
    return emit(onnx.MatMulInteger(a, b, *zeros))


@converts("MatMulInteger")
def matmul_integer(node: OnnxNode, emit: onnx.Builder) -> Value:
    return integer_product(emit, node.input(0), node.input(1), node.optional(2), node.optional(3))


@converts("ConvInteger")
def conv_integer(node: OnnxNode, emit: onnx.Builder) -> Value:
    x, w, zeros = node.input(0), node.input(1), (unless_zero(node.optional(i)) for i in (2, 3))
    settings = geometry(node, x, shape(w)[2:]) | {"group": node.get("group", 1)}
    return emit(onnx.ConvInteger(x, w, *(z and for_columns(emit, z) for z in zeros), **settings))


Quantized = tuple[Value, Value, Value | None]
"""Integers, their scale and their zero point."""


def triple(node: OnnxNode, index: int) -> Quantized:
    return node.input(index), node.input(index + 1), node.optional(index + 2)


def dequantized(emit: onnx.Builder, quantized: Quantized, axis: int = 1) -> Value:
    x, scale, zero = quantized
    fields = granular(emit, x, emit.cast(scale, FLOAT32), zero, axis)
    return emit(onnx.DequantizeLinear(**fields))


def requantized(emit: onnx.Builder, x: Value, scale: Value, zero: Value | None, to: DType) -> Value:
    """`to` is the type where no zero point tells it."""
    fields = granular(emit, x, emit.cast(scale, FLOAT32), zero)
    return emit(onnx.QuantizeLinear(**fields, to=to if zero is None else dtype(zero)))


def dequantized_bias(emit: onnx.Builder, bias: Value, *scales: Value) -> Value:
    """The int32 bias of a product has the product of its operands' scales."""
    a, b = (emit.reshape(emit.cast(scale, FLOAT32), [-1]) for scale in scales)
    return dequantized(emit, (bias, emit.mul(a, b), None), -1)


def scaled_product(emit: onnx.Builder, a: Quantized, b: Quantized) -> Value:
    """An integer MatMul scaled to floats, in the form that onnxruntime's quantizer emits.

    Both scales broadcast to the product, so their order does not matter. onnxruntime's optimizer
    relies on that.
    """
    sums = integer_product(emit, a[0], b[0], a[2], b[2])
    scale = emit.mul(for_columns(emit, a[1]), for_columns(emit, b[1]))
    return emit.mul(emit.cast(sums, dtype(scale)), scale)


@converts("QLinearMatMul")
def qlinear_matmul(node: OnnxNode, emit: onnx.Builder) -> Value:
    a, b = triple(node, 0), triple(node, 3)
    if max(rank(a[1]), rank(b[1])) > 1:
        a, b = ((x, emit.cast(scale, FLOAT32), zero) for x, scale, zero in (a, b))
        product = scaled_product(emit, (a[0], for_rows(emit, a[1]), a[2]), b)
    else:
        product = emit.matmul(dequantized(emit, a, -2), dequantized(emit, b, -1))
    return requantized(emit, product, node.input(6), node.optional(7), UINT8)


@converts("QLinearConv", domain="com.microsoft")
@converts("QLinearConv")
def qlinear_conv(node: OnnxNode, emit: onnx.Builder) -> Value:
    supported(not node.get("channels_last"), "channels_last is not supported")
    x, w, bias = triple(node, 0), triple(node, 3), node.optional(8)
    bias = bias and dequantized_bias(emit, bias, x[1], w[1])
    y = as_standard(node, emit, "Conv", [dequantized(emit, x), dequantized(emit, w, 0), bias])
    return requantized(emit, y, node.input(6), node.optional(7), UINT8)
