"""The spellings of quantized layers for which onnxruntime has kernels.

With any other, it dequantizes all the weights anew on each run. That is left to 8-bit weights that
meet floats, whose kernel is not accurate enough.
"""

import numpy as np
from xdsl.ir import Operation

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    INT8,
    INT32,
    UINT8,
    Value,
    constant,
    dtype,
    producer,
    rank,
    scalar,
    shape,
    sole_producer,
    users,
)
from pycomp.dialects.core.matching import constant_last
from pycomp.passes.decompose.quantization import dequantize
from pycomp.passes.rewrite import RulePass, Rules

forms = Rules()


@forms
def transposed_codes(op: onnx.Transpose, emit: onnx.Builder) -> Value | None:
    """Codes that a lookup shares stay as they are, so that they are stored once."""
    weights = sole_producer(op.data, onnx.DequantizeLinear)
    if weights is None or op.perm != (1, 0) or not weights.x.has_one_use():
        return None
    if not all(map(constant, weights.operands)) or any(map(_is_in_subgraph, users(op.result))):
        return None
    if dtype(weights.x) is UINT8:
        return None  # its kernel would round the activations too, which triples the error
    codes, scales, *zero_points = (
        emit.constant(data.transpose(op.perm) if len(data.shape) == 2 else data)
        for data in filter(None, map(constant, weights.operands))
    )
    zero_point = next(iter(zero_points), None)
    return emit(weights.but(x=codes, scale=scales, zero_point=zero_point, axis=1 - weights.axis))


def _is_in_subgraph(op: Operation) -> bool:
    """There, onnxruntime fails to find the weights of a product that it has fused."""
    return isinstance(op.parent_op(), onnx.OnnxOp)


@forms
def bytes_that_meet_floats(op: onnx.DequantizeLinear, emit: onnx.Builder) -> Value | None:
    """Without blocks, onnxruntime would fuse them even through their Transpose."""
    if op.block_size or not constant(op.x) or dtype(op.x) is not UINT8 or rank(op.x) != 2:
        return None
    is_looked_up = any(isinstance(each, onnx.Gather) for each in users(op.result))
    return None if is_looked_up else dequantize(op, emit)


@forms
def stated_zero_points(op: onnx.DequantizeLinear, emit: onnx.Builder) -> Value | None:
    """A Gemm gets the integer kernel only with them."""
    if op.zero_point or op.block_size or dtype(op.x) is not INT8 or rank(op.x) != 2:
        return None
    if (scales := constant(op.scale)) is None:
        return None
    return emit(op.but(zero_point=emit.constant(np.zeros(scales.shape), INT8)))


@forms
def rows_of_codes(op: onnx.Gather, emit: onnx.Builder) -> Value | None:
    """Dequantize only the rows that are read.

    That is spelled out: a product would take a DequantizeLinear for the rounding of its input.
    """
    table = producer(op.data, onnx.DequantizeLinear)
    if table is None or op.axis != 0 or rank(op.data) != 2 or dtype(table.x) is not UINT8:
        return None
    if not rank(table.scale) or table.axis != bool(table.block_size):
        return None
    width, blocks = shape(op.data)[1], shape(table.scale)[1] if table.block_size else 1
    if table.block_size and blocks * table.block_size != width:
        return None

    def looked_up(stored: Value) -> Value:
        picked = emit.cast(emit(op.but(data=stored)), dtype(op.result))
        each = width // blocks if stored is table.x else 1
        return emit.reshape(picked, [*shape(op.indices), blocks, each])

    steps = looked_up(table.x)
    steps = emit.sub(steps, looked_up(table.zero_point)) if table.zero_point else steps
    return emit.reshape(emit.mul(steps, looked_up(table.scale)), shape(op.result))


@forms
def bias_of_matmul(op: onnx.Add, emit: onnx.Builder) -> Value | None:
    y, bias = constant_last(op)
    layer = sole_producer(y, onnx.MatMul)
    whole = _bias_in_steps(emit, layer, bias, output_axis=1) if layer else None
    return whole and emit.add(y, whole)


@forms
def bias_of_gemm(op: onnx.Gemm, emit: onnx.Builder) -> Value | None:
    if op.c is None or op.alpha != 1 or op.beta != 1:
        return None
    whole = _bias_in_steps(emit, op, op.c, output_axis=int(not op.trans_b))
    return whole and emit(op.but(c=whole))


def _bias_in_steps(
    emit: onnx.Builder, op: onnx.MatMul | onnx.Gemm, bias: Value, output_axis: int
) -> Value | None:
    """The integer kernel adds its bias to the sums, so that must be int32 on their grid."""
    x, weights = (producer(each, onnx.DequantizeLinear) for each in (op.a, op.b))
    if not x or not weights or weights.block_size or weights.axis != output_axis:
        return None
    step, scales, data = scalar(x.scale), constant(weights.scale), constant(bias)
    if not step or not scales or not data or rank(op.b) != 2 or data.shape != scales.shape:
        return None
    units = (scales * step).array()
    if not (np.abs(data.array()) < units * np.float64(INT32.bounds[1] / 2)).all():
        return None
    codes = emit.constant(np.rint(data.array() / units), INT32)
    return emit(onnx.DequantizeLinear(codes, emit.like(units, bias), axis=0))


class SpellQdqForOnnxRuntime(RulePass):
    """Spell quantized products and lookups so that onnxruntime keeps their weights as integers."""

    name = "spell-qdq-for-onnxruntime"
    rules = forms
