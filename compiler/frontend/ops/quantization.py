"""Quantisation, and the ops of ONNX that compute on quantised tensors."""

from typing import Any

from pycomp.compiler.frontend.converters import converts, directly
from pycomp.compiler.frontend.node import OnnxNode
from pycomp.dialects import onnx
from pycomp.dialects.core import UINT8, Value, constant, dtype, rank, shape, size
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
    """A scale or zero point of a product's left operand, so that it broadcasts to that."""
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
