"""Matrix products."""

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import Value, constant, producer, product, rank, shape
from pycomp.passes.to_webnn.builder import Lowerer
from pycomp.passes.to_webnn.rules import lower


@lower
def matmul_with_transposed(op: onnx.MatMul, emit: Lowerer) -> Value | None:
    """A table that is both looked up and multiplied with is then stored once."""
    transpose = producer(emit.resolve(op.b), onnx.Transpose)
    if not transpose or transpose.perm != (1, 0):
        return None
    *batch, depth = shape(op.a)
    rows = emit.reshape(emit[op.a], [product(batch), depth])
    result = emit(webnn.Gemm(rows, emit[transpose.data], b_transpose=True))
    return emit.reshape(result, shape(op.result))


@lower
def matmul(op: onnx.MatMul, emit: Lowerer) -> Value | None:
    return emit(webnn.Matmul(emit[op.a], emit[op.b])) if min(map(rank, op.operands)) > 1 else None


@lower
def gemm(op: onnx.Gemm, emit: Lowerer) -> Value:
    c, beta = (emit[op.c], op.beta) if op.c is not None and op.beta else (None, 1.0)
    b, trans_b = op.b, op.trans_b
    if (transpose := producer(emit.resolve(b), onnx.Transpose)) and constant(transpose.data):
        b, trans_b = transpose.data, trans_b != (transpose.perm == (1, 0))  # a tied table
    return emit(webnn.Gemm(emit[op.a], emit[b], c, op.alpha, beta, op.trans_a, trans_b))
