"""Attention as products and Softmax."""

from pycomp.dialects import onnx
from pycomp.dialects.core import Value
from pycomp.passes.decompose import decompose
from pycomp.passes.decompose.attention_parts import attention_by_products


@decompose
def attention(op: onnx.Attention, emit: onnx.Builder) -> Value:
    return attention_by_products(emit, op.q, op.k, op.v, op.mask, op.scale)


@decompose
def computed_each_time(op: onnx.Kept, emit: onnx.Builder) -> Value | None:
    return None if op.beams else op.input
