"""Attention as products and Softmax."""

from pycomp.dialects import onnx
from pycomp.dialects.core import Value
from pycomp.passes.decompose import decompose
from pycomp.passes.decompose.attention_parts import grouped_product, scaled_scores


@decompose
def attention(op: onnx.Attention, emit: onnx.Builder) -> Value:
    scores = scaled_scores(emit, op.q, op.k, op.scale)
    scores = scores if op.mask is None else emit.add(scores, op.mask)
    return grouped_product(emit, emit(onnx.Softmax(scores, axis=3)), op.v)


@decompose
def computed_each_time(op: onnx.Kept, emit: onnx.Builder) -> Value:
    return op.input
