"""The ops that onnxruntime's quantizers leave, in its domain com.microsoft."""

import math

import numpy as np

from pycomp.compiler.formats.onnx.contrib import (
    as_standard,
    converts_contrib,
    lacks_inputs,
    plus,
    standard_outputs,
)
from pycomp.compiler.formats.onnx.converters import Outputs
from pycomp.compiler.formats.onnx.node import OnnxNode
from pycomp.compiler.formats.onnx.ops.quantization import (
    dequantized,
    dequantized_bias,
    requantized,
    scaled_product,
    triple,
)
from pycomp.dialects import onnx
from pycomp.dialects.core import (
    FLOAT32,
    INT32,
    UINT4,
    UINT8,
    Diagnostic,
    TensorData,
    Unsupported,
    Value,
    dtype,
    dtypes,
    rank,
    require,
    shape,
    size,
    static_shape,
    supported,
    warn,
)
from pycomp.dialects.core.dims import ceildiv
from pycomp.dialects.core.locations import node_at
from pycomp.dialects.core.shapes import normalize_axis

_CODES = {2: dtypes.UINT2, 4: UINT4, 8: UINT8}
_BNB4_LEVELS = (
    [sign * twelfths / 12 for sign in (1, -1) for twelfths in (0, 1 / 16, 8, 12, 4, 6, 2, 3)],
    [
        *(-1, -0.6961928, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.09105004, 0),
        *(0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1),
    ],
)
"""The values of bitsandbytes' FP4 and NF4 codes."""


@converts_contrib("QLinearAdd", "QLinearMul")
def qlinear_binary(node: OnnxNode, emit: onnx.Builder) -> Value:
    a, b = (dequantized(emit, triple(node, index)) for index in (0, 3))
    y = emit.add(a, b) if node.op_type == "QLinearAdd" else emit.mul(a, b)
    return requantized(emit, y, node.input(6), node.optional(7), dtype(node.input(0)))


@converts_contrib(
    "QLinearSigmoid",
    "QLinearLeakyRelu",
    "QLinearSoftmax",
    "QLinearAveragePool",
    "QLinearGlobalAveragePool",
)
def qlinear_unary(node: OnnxNode, emit: onnx.Builder) -> Value:
    x, channels_last = dequantized(emit, triple(node, 0)), node.get("channels_last")
    opset = node.get("opset", 19)
    opset = 19 if node.get("axis") is None else opset  # its default axis is the last in any opset
    x = emit.move_axis(x, -1, 1) if channels_last else x
    y = as_standard(node, emit, node.op_type.removeprefix("QLinear"), [x], opset)
    y = emit.move_axis(y, 1, -1) if channels_last else y
    return requantized(emit, y, node.input(3), node.optional(4), dtype(node.input(0)))


@converts_contrib("QLinearConcat")
def qlinear_concat(node: OnnxNode, emit: onnx.Builder) -> Value:
    parts = [dequantized(emit, triple(node, index)) for index in range(2, len(node.inputs), 3)]
    return requantized(emit, emit.concat(parts, node["axis"]), node.input(0), node.input(1), UINT8)


@converts_contrib("QLinearWhere")
def qlinear_where(node: OnnxNode, emit: onnx.Builder) -> Value:
    x, y = (dequantized(emit, triple(node, index)) for index in (1, 4))
    return requantized(emit, emit.where(node.input(0), x, y), node.input(7), node.input(8), UINT8)


@converts_contrib("QGemm")
def qgemm(node: OnnxNode, emit: onnx.Builder) -> Value:
    a, b, bias = triple(node, 0), triple(node, 3), node.optional(6)
    settings = node.settings_of(onnx.Gemm)
    operands = dequantized(emit, a), dequantized(emit, b, 0 if settings.get("trans_b") else 1)
    if bias is not None:
        spread = emit.expand(bias, [*shape(bias)[:-1], shape(b[0])[not settings.get("trans_b")]])
        bias = dequantized_bias(emit, spread, a[1], b[1])
    y = emit(onnx.Gemm(*operands, bias, **settings | {"beta": settings.get("alpha", 1.0)}))
    scale = node.optional(7)
    return y if scale is None else requantized(emit, y, scale, node.optional(8), dtype(a[0]))


@converts_contrib("MatMulIntegerToFloat")
def matmul_integer_to_float(node: OnnxNode, emit: onnx.Builder) -> Value:
    a, b = ((node.input(i), node.input(i + 2), node.optional(i + 4)) for i in (0, 1))
    return plus(emit, scaled_product(emit, a, b), node.optional(6))


@converts_contrib("DynamicQuantizeMatMul")
def dynamic_quantize_matmul(node: OnnxNode, emit: onnx.Builder) -> Value:
    a, scale, zero = emit.results(onnx.DynamicQuantizeLinear(node.input(0)))
    return plus(emit, scaled_product(emit, (a, scale, zero), triple(node, 1)), node.optional(4))


@converts_contrib("DynamicQuantizeLSTM")
def dynamic_quantize_lstm(node: OnnxNode, emit: onnx.Builder) -> Outputs:
    """Imported as a float LSTM: onnxruntime's quantization of the state varies with its threads."""
    inputs = [node.optional(index) for index in range(8)]
    for index, at in ((1, 8), (2, 10)):
        codes, scale, zero = (_weight(node.input(i), "its weights") for i in (index, at, at + 1))
        require(len(codes.shape) == 3 and scale.size, "needs weights of rank 3, and their scales")
        grid = (codes.shape[0], 1, scale.size // codes.shape[0])
        steps = codes.astype(FLOAT32) - zero.astype(FLOAT32).reshape(grid)
        inputs[index] = emit.constant((steps * scale.reshape(grid)).transpose((0, 2, 1)))
    message = "runs in float32, without onnxruntime's rounding of its input and state to 8 bits"
    warn(Diagnostic(message, node_at(emit.location), code="precision"))
    return standard_outputs(node, emit, "LSTM", inputs, 14)


@converts_contrib("MatMulBnb4")
def matmul_bnb4(node: OnnxNode, emit: onnx.Builder) -> Value:
    """Its codes index a table of levels, the upper half of each byte first."""
    supported(node.get("transB", True), "transB=0 is not supported")
    supported(node["quant_type"] in (0, 1), "its quant_type is not supported")
    node.ignore("training_mode")
    levels, count = np.array(_BNB4_LEVELS[node["quant_type"]]), node["N"] * node["K"]
    x, scale, block = node.input(0), emit.reshape(node.input(2), [-1, 1]), node["block_size"]
    pairs = emit.like(levels[np.stack(np.divmod(np.arange(256), 16), 1)], x)
    flat = emit.reshape(emit.gather(pairs, emit.cast(node.input(1), INT32)), [-1])
    blocks = emit.reshape(emit.pad(flat, [(0, size(scale) * block - size(flat))]), [-1, block])
    weights = emit.slice(emit.reshape(emit.mul(blocks, scale), [-1]), 0, 0, count)
    return emit.matmul(x, emit.transpose(emit.reshape(weights, [node["N"], node["K"]]), (1, 0)))


@converts_contrib("MatMulNBits")
def matmul_nbits(node: OnnxNode, emit: onnx.Builder) -> Value:
    lacks_inputs(node, g_idx=4)
    supported(not node.get("weight_prepacked"), "prepacked weights are not supported")
    node.ignore("accuracy_level")  # it only allows a runtime to be less exact
    inner, columns, block, bits = node["K"], node["N"], node["block_size"], node.get("bits", 4)
    require(min(inner, columns, block) > 0, "K, N and block_size must be positive")
    blocks = ceildiv(inner, block)
    codes = _unpacked(_weight(node.input(1), "its weights"), bits, (columns,))
    supported(codes.shape[1] == blocks * block, "its weights do not hold N rows of whole blocks")
    scale, zero = emit.reshape(node.input(2), [columns, blocks]), node.optional(3)
    if zero is not None and dtype(zero).is_float:
        grid = [columns, blocks, 1]
        steps = emit.cast(emit.constant(codes.reshape([columns, blocks, block])), dtype(scale))
        scaled = emit.mul(emit.sub(steps, emit.reshape(zero, grid)), emit.reshape(scale, grid))
        weights = emit.reshape(scaled, codes.shape)
    else:
        zero = _zero_points(emit, zero, bits, scale)
        weights = emit(
            onnx.DequantizeLinear(emit.constant(codes), scale, zero, axis=1, block_size=block)
        )
    weights = emit.transpose(emit.slice(weights, 1, 0, inner), (1, 0))
    return plus(emit, emit.matmul(node.input(0), weights), node.optional(5))


@converts_contrib("GatherBlockQuantized")
def gather_block_quantized(node: OnnxNode, emit: onnx.Builder) -> Value:
    table, indices, scale, zero = *map(node.input, range(3)), node.optional(3)
    bits, block = node.get("bits", 4), node.get("block_size", 128)
    axis = normalize_axis(node.get("quantize_axis", 1), rank(table))
    supported(dtype(table).is_integer, f"a table of {dtype(table)} is not supported")
    if dtype(table) is UINT8:
        rows = static_shape(table)[:-1]
        supported(bits == 8 or axis == len(rows), "packed codes need blocks along the last axis")
        table = emit.constant(_unpacked(_weight(table, "its table"), bits, rows))
        zero = _zero_points(emit, zero, bits, scale)
    table = emit(onnx.DequantizeLinear(table, scale, zero, axis=axis, block_size=block))
    along = normalize_axis(node.get("gather_axis", 0), rank(table))
    inside = emit.clip(indices, -shape(table)[along], shape(table)[along] - 1)
    found = emit.cast(emit.equal(inside, indices), dtype(table))  # others give zeros
    found = emit.reshape(found, [*shape(found), *[1] * (rank(table) - along - 1)])
    return emit.mul(emit.gather(table, inside, along), found)


def _weight(value: Value, what: str) -> TensorData:
    """A constant, looking through the casts and reshapes that the importer leaves unfolded."""
    if (data := onnx.weights(value)) is None:
        raise Unsupported(f"needs {what} to be a constant")
    return data


def _unpacked(packed: TensorData, bits: int, rows: tuple[int, ...]) -> TensorData:
    """View rows of packed bytes as rows of `bits`-wide integers, without copying."""
    supported(bits in _CODES, f"codes of {bits} bits are not supported")
    require(packed.dtype is UINT8, "packed codes must be uint8")
    width = packed.size * 8 // bits // max(math.prod(rows), 1)
    return packed.reinterpret(_CODES[bits], (*rows, width))


def _zero_points(emit: onnx.Builder, packed: Value | None, bits: int, scale: Value) -> Value:
    """One for each scale: by default the middle code, and else packed in rows of whole bytes."""
    dims = static_shape(scale)
    if packed is None:
        return emit.constant(np.full(dims, 2 ** (bits - 1), np.uint8), _CODES[bits])
    codes = _unpacked(_weight(packed, "its zero points"), bits, dims[:-1])
    require(codes.shape[-1] >= dims[-1], "has too few zero points")
    return emit.constant(codes.slice(len(dims) - 1, 0, dims[-1]))
