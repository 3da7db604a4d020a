"""The ops that onnxruntime's optimiser fuses, in its domain com.microsoft, taken apart again."""

from pycomp.compiler.frontend.contrib import as_standard, converts_contrib, plus
from pycomp.compiler.frontend.converters import converts
from pycomp.compiler.frontend.node import OnnxNode
from pycomp.dialects import onnx
from pycomp.dialects.core import INT32, Unsupported, Value, rank, require, shape

_ACTIVATIONS: dict[str, type[onnx.Unary]] = {
    kind.name.removeprefix("onnx."): kind
    for kind in (
        *(onnx.Relu, onnx.Tanh, onnx.Sigmoid, onnx.Softplus, onnx.Softsign, onnx.HardSwish),
        *(onnx.LeakyRelu, onnx.HardSigmoid, onnx.Elu),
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
    ids, segments, mask, positions = node.input(0), *map(node.optional, (1, 7, 8))
    require(rank(ids) == 2, "needs ids of the shape [batch, length]")
    node.ignore("mask_index_type")
    (batch, length), table = shape(ids), node.input(3)
    places = emit.slice(table, 0, 0, length) if positions is None else emit.gather(table, positions)
    x = emit.add(
        emit.gather(node.input(2), ids), emit.reshape(places, [*shape(places)[:-2], length, -1])
    )
    x = plus(emit, x, segments and emit.gather(node.input(4), segments))
    epsilon = node.get("epsilon", 1e-12)
    y = emit(onnx.LayerNormalization(x, node.input(5), node.input(6), epsilon=epsilon))
    if mask is None:
        return [y, emit.full([batch], 0, INT32), x]
    return [y, emit.sum(emit.cast(emit.equal(mask, 1), INT32), [1], keepdims=False), x]


@converts_contrib("FusedConv")
def fused_conv(node: OnnxNode, emit: onnx.Builder) -> Value:
    y = plus(emit, as_standard(node, emit, "Conv", node.inputs[:3]), node.optional(3))
    return _activated(emit, y, node.get("activation"), node.get("activation_params", ()))


@converts_contrib("FusedGemm")
def fused_gemm(node: OnnxNode, emit: onnx.Builder) -> Value:
    y = as_standard(node, emit, "Gemm", node.inputs)
    given = (node.get(f"activation_{name}") for name in ("alpha", "beta"))
    return _activated(emit, y, node.get("activation"), tuple(p for p in given if p is not None))


def _activated(
    emit: onnx.Builder, x: Value, name: str | None, parameters: tuple[float, ...]
) -> Value:
    if not name:
        return x
    if name == "Clip":
        require(len(parameters) == 2, "Clip needs two bounds")
        return emit.clip(x, *parameters)
    if (kind := _ACTIVATIONS.get(name)) is None:
        raise Unsupported(f"its activation {name!r} is not supported")
    return emit(kind(x, **dict(zip(kind.attribute_fields, parameters, strict=False))))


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
