"""Ops that draw random numbers."""

from collections.abc import Sequence

from pycomp.compiler.formats.onnx.converters import converts
from pycomp.compiler.formats.onnx.node import OnnxNode
from pycomp.dialects import onnx
from pycomp.dialects.core import FLOAT32, INT32, Dim, Value, dtype, rank, require, shape


@converts("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
def distribution(node: OnnxNode, emit: onnx.Builder) -> Value:
    kind = onnx.RandomNormalLike if "Normal" in node.op_type else onnx.RandomUniformLike
    if node.op_type.endswith("Like"):
        template = emit.cast(node.input(0), node.dtype("dtype", dtype(node.input(0))))
    else:
        template = emit.full(node["shape"], 0, node.dtype("dtype", FLOAT32))
    return emit(kind(template, **node.settings_of(kind)))


def _uniform(node: OnnxNode, emit: onnx.Builder, dims: Sequence[Dim]) -> Value:
    return emit(onnx.RandomUniformLike(emit.full(dims, 0, FLOAT32), seed=node.get("seed")))


@converts("Bernoulli")
def bernoulli(node: OnnxNode, emit: onnx.Builder) -> Value:
    chance = node.input(0)
    is_hit = emit.less(_uniform(node, emit, shape(chance)), emit.cast(chance, FLOAT32))
    return emit.cast(is_hit, node.dtype("dtype", dtype(chance)))


@converts("Multinomial")
def multinomial(node: OnnxNode, emit: onnx.Builder) -> Value:
    """With Gumbel noise added, each class has the largest logit as often as it should be drawn."""
    logits = emit.cast(node.input(0), FLOAT32)
    require(rank(logits) == 2, "takes a row of logits for each sample")
    batch, classes = shape(logits)
    uniform = _uniform(node, emit, [batch, node.get("sample_size", 1), classes])
    noise = emit(onnx.Log(emit(onnx.Neg(emit(onnx.Log(uniform))))))
    drawn = emit(onnx.ArgMax(emit.sub(emit.unsqueeze(logits, 1), noise), axis=2, keepdims=False))
    return emit.cast(drawn, node.dtype("dtype", INT32))
