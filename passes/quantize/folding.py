"""Folding the scales and shifts of `equalize-channels` into what makes the activation.

Where that is the layer before, this is equalization across layers, and costs no time at all.
"""

import numpy as np

from pycomp.dialects import onnx
from pycomp.dialects.core import Value, constant, producer, rank, shape, sole_producer
from pycomp.passes.optimize.fuse.affine import Affine, affine, bias_of, variable, vector
from pycomp.passes.optimize.fuse.rounding import moves_rounding
from pycomp.passes.rewrite import RulePass, Rules

fold = Rules()
_Scaling = onnx.Mul | onnx.Add


@fold
def through_rectifier(op: onnx.Mul, emit: onnx.Builder) -> Value | None:
    """A positive scale commutes with these."""
    source = sole_producer(variable(op), onnx.OnnxOp)
    if not isinstance(source, onnx.Relu | onnx.LeakyRelu | onnx.MaxPool) or len(source.results) > 1:
        return None
    found, x = affine(op, 1), source.operands[0]
    if found is None or (found.scale <= 0).any() or not _is_quantized_convolution(x):
        return None
    scaled = emit.mul(x, found.scale.reshape(-1, *(1,) * (rank(x) - 2)))
    return emit(source.but(**{source.operand_fields[0].name: scaled}))


def _is_quantized_convolution(value: Value) -> bool:
    while source := sole_producer(value, onnx.Relu) or sole_producer(value, onnx.LeakyRelu):
        value = source.input
    conv = sole_producer(value, onnx.Conv)
    return conv is not None and producer(conv.weight, onnx.DequantizeLinear) is not None


@fold
@moves_rounding
def into_convolution(op: _Scaling, emit: onnx.Builder) -> Value | None:
    conv = sole_producer(variable(op), onnx.Conv)
    weight = conv and producer(conv.weight, onnx.DequantizeLinear)
    if not conv or not weight or weight.block_size or weight.axis != 0 or not rank(weight.scale):
        return None
    found, bias, scales = affine(op, 1), bias_of(conv.bias), constant(weight.scale)
    if found is None or bias is None or scales is None or (found.scale <= 0).any():
        return None
    scaled = emit(weight.but(scale=emit.constant(scales * found.scale)))
    shift = vector(emit, bias * found.scale + found.shift, scales.size, op.result)
    return emit(conv.but(weight=scaled, bias=shift))


@fold
@moves_rounding
def into_normalization(op: _Scaling, emit: onnx.Builder) -> Value | None:
    x = variable(op)
    if (view := sole_producer(x, onnx.Reshape)) and shape(view.data)[-1:] == shape(x)[-1:]:
        x = view.data
    norm = sole_producer(x, onnx.OnnxOp)
    if not isinstance(norm, onnx.LayerNormalization | onnx.RMSNormalization):
        return None
    found = affine(op, rank(op.result) - 1)
    if found is None or norm.axis != rank(x) - 1 or len(norm.results) > 1:
        return None
    if not isinstance(shape(x)[-1], int):
        return None
    folded = _normalization(emit, norm, found)
    return folded and emit.reshape(folded, shape(op.result))


def _normalization(
    emit: onnx.Builder, norm: onnx.LayerNormalization | onnx.RMSNormalization, found: Affine
) -> Value | None:
    x, has_bias = norm.result, isinstance(norm, onnx.LayerNormalization)
    scale = np.ones(1) if norm.scale is None else bias_of(norm.scale)
    bias = bias_of(norm.bias if isinstance(norm, onnx.LayerNormalization) else None)
    if scale is None or bias is None or max(scale.ndim, bias.ndim) > 1:
        return None
    if found.shift.any() and not has_bias:
        return None
    width = int(shape(x)[-1])
    changes = {"bias": vector(emit, bias * found.scale + found.shift, width, x)} if has_bias else {}
    return emit(
        norm.but(scale=emit.like(np.broadcast_to(scale * found.scale, width), x), **changes)
    )


@fold
@moves_rounding
def into_bias(op: onnx.Add, emit: onnx.Builder) -> Value | None:
    """A product's corrected bias, and the one that it had."""
    first = sole_producer(variable(op), onnx.Add)
    if first is None or not producer(variable(first), onnx.MatMul):
        return None
    early, late = (affine(each, rank(op.result) - 1) for each in (first, op))
    return emit.add(early.x, early.shift + late.shift) if early and late else None


class FoldChannelScales(RulePass):
    """Fold scales and shifts into quantized convolutions, normalizations and biases."""

    name = "fold-channel-scales"
    rules = fold
