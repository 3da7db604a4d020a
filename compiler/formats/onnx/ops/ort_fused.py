"""The ops that onnxruntime's optimizer fuses, in its domain com.microsoft, taken apart again."""

from collections.abc import Callable

from pycomp.compiler.formats.onnx.contrib import as_standard, converts_contrib, plus
from pycomp.compiler.formats.onnx.converters import converts
from pycomp.compiler.formats.onnx.node import OnnxNode
from pycomp.compiler.formats.onnx.ops.quantization import dequantized
from pycomp.dialects import onnx
from pycomp.dialects.core import INT32, Unsupported, Value, rank, require, shape

_ACTIVATIONS: dict[str, type[onnx.Unary]] = {
    kind.name.removeprefix("onnx."): kind
    for kind in (
        *(onnx.Relu, onnx.Tanh, onnx.Sigmoid, onnx.Softplus, onnx.Softsign, onnx.HardSwish),
        *(onnx.LeakyRelu, onnx.HardSigmoid, onnx.Elu, onnx.Selu),
    )
}


@converts_contrib("Gelu", "BiasGelu", "FastGelu")
def gelu(node: OnnxNode, emit: onnx.Builder) -> Value:
    x = plus(emit, node.input(0), node.optional(1))
    return emit(onnx.Gelu(x, approximate="tanh" if node.op_type == "FastGelu" else "none"))


@converts_contrib("QuickGelu")
def quick_gelu(node: OnnxNode, emit: onnx.Builder) -> Value:
    return emit(onnx.Swish(node.input(0), alpha=node.get("alpha", 1.702)))


@converts("SimplifiedLayerNormalization")
def simplified_layer_normalization(node: OnnxNode, emit: onnx.Builder) -> Value:
    """onnxruntime puts this one in ONNX's own domain."""
    return as_standard(node, emit, "RMSNormalization", node.all_inputs(), 23)


@converts_contrib("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
def skip_layer_normalization(node: OnnxNode, emit: onnx.Builder) -> list[Value | None]:
    simplified, epsilon = "Simplified" in node.op_type, node.get("epsilon", 1e-12)
    x = emit.add(plus(emit, node.input(0), node.optional(3 if simplified else 4)), node.input(1))
    if simplified:
        return [emit(onnx.RMSNormalization(x, node.input(2), epsilon=epsilon)), None, None, x]
    y = emit(onnx.LayerNormalization(x, node.input(2), node.optional(3), epsilon=epsilon))
    return [y, None, None, x]


@converts_contrib("EmbedLayerNormalization")
def embed_layer_normalization(node: OnnxNode, emit: onnx.Builder) -> list[Value]:
    node.ignore("mask_index_type")
    return _embedded(node, emit, node.input, node.optional(8))


@converts_contrib("QEmbedLayerNormalization")
def quantized_embed_layer_normalization(node: OnnxNode, emit: onnx.Builder) -> list[Value]:
    def weights(index: int) -> Value:
        return dequantized(emit, (node.input(index), node.input(index + 6), node.input(index + 11)))

    return _embedded(node, emit, weights, None)


def _embedded(
    node: OnnxNode, emit: onnx.Builder, weights: Callable[[int], Value], positions: Value | None
) -> list[Value]:
    """The normalized sum of the embeddings, the lengths under the mask, and the plain sum."""
    ids, segments, mask = node.input(0), node.optional(1), node.optional(7)
    require(rank(ids) == 2, "needs ids of the shape [batch, length]")
    (batch, length), table = shape(ids), weights(3)
    places = emit.gather(table, positions or emit.arange(length, INT32))
    x = emit.add(emit.gather(weights(2), ids), places)
    x = plus(emit, x, segments and emit.gather(weights(4), segments))
    y = emit(onnx.LayerNormalization(x, weights(5), weights(6), epsilon=node.get("epsilon", 1e-12)))
    if mask is None:
        return [y, emit.full([batch], 0, INT32), x]
    return [y, emit.sum(emit.cast(emit.equal(mask, 1), INT32), [1], keepdims=False), x]


@converts_contrib("GatherND", "GridSample", "Trilu")
def since_standardized(node: OnnxNode, emit: onnx.Builder) -> Value:
    return as_standard(node, emit, node.op_type, node.inputs, 16)


@converts_contrib("FusedConv")
def fused_conv(node: OnnxNode, emit: onnx.Builder) -> Value:
    y = plus(emit, as_standard(node, emit, "Conv", node.inputs[:3]), node.optional(3))
    return _activated(emit, y, node.get("activation"), node.get("activation_params", ()))


@converts_contrib("FusedGemm")
def fused_gemm(node: OnnxNode, emit: onnx.Builder) -> Value:
    y = as_standard(node, emit, "Gemm", node.inputs)
    alpha, beta, gamma = (node.get(f"activation_{each}") for each in ("alpha", "beta", "gamma"))
    name = node.get("activation")
    return _activated(emit, y, name, (alpha, gamma if name == "Selu" else beta))


def _activated(
    emit: onnx.Builder, x: Value, name: str | None, parameters: tuple[float | None, ...]
) -> Value:
    if not name:
        return x
    if name == "Clip":
        require(len(parameters) == 2, "Clip needs two bounds")
        return emit.clip(x, *parameters)
    if name == "ThresholdedRelu" and parameters and parameters[0] is not None:
        return emit.where(emit.greater(x, parameters[0]), x, 0)
    if (kind := _ACTIVATIONS.get(name)) is None:
        raise Unsupported(f"its activation {name!r} is not supported")
    settings = dict(zip(kind.attribute_fields, parameters, strict=False))
    complete = len(settings) == len(kind.attribute_fields) and None not in settings.values()
    require(complete, f"{name} needs its parameters")
    return emit(kind(x, **settings))


@converts_contrib("FusedMatMul", "TransposeMatMul")
def fused_matmul(node: OnnxNode, emit: onnx.Builder) -> Value:
    operands = []
    for index, name in enumerate("AB"):
        x = node.input(index)
        x = emit.move_axis(x, 0, -2) if node.get(f"transBatch{name}") else x
        operands.append(
            emit.move_axis(x, -1, -2) if node.get(f"trans{name}") and rank(x) > 1 else x
        )
    y, alpha = emit.matmul(*operands), node.get("alpha", 1.0)
    return y if alpha == 1 else emit.mul(y, alpha)
