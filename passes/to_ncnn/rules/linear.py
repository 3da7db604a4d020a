"""Matrix products and attention."""

from pycomp.dialects import ncnn, onnx
from pycomp.dialects.core import (
    Value,
    dtype,
    producer,
    product,
    rank,
    shape,
    supported,
)
from pycomp.dialects.core.shapes import with_rank
from pycomp.passes.analysis.storage import centred
from pycomp.passes.to_ncnn import recipes, views, weights
from pycomp.passes.to_ncnn.builder import Lowerer, lower


def _linear(emit: Lowerer, rows: Value, weight: weights.Weight, *, transposed: bool) -> Value:
    """A matrix times a weight, which is [outputs, inputs] if it is `transposed`."""
    data, codebook = weight.data, weight.codebook
    if shape(rows)[0] == 1:
        rows = emit.reshape(rows, shape(rows)[1:])
        data = data if transposed else data.transpose((1, 0))
        y = emit(ncnn.InnerProduct(rows, data, codebook=codebook))
    else:
        y = emit(ncnn.Gemm(rows, data, transpose_weight=transposed, codebook=codebook))
    last = rank(rows) - 1
    return weight.corrected(emit, y, last, lambda: emit(ncnn.Reduction(rows, "sum", (last,))))


@lower
def gemm(op: onnx.Gemm, emit: Lowerer) -> Value | None:
    weight = weights.held(op.b, 0 if op.trans_b else 1)
    if weight is None or op.trans_a or op.alpha != 1 or not dtype(op.a).is_float:
        return None
    result = _linear(emit, emit.rows(emit[op.a], shape(op.a)), weight, transposed=op.trans_b)
    if op.c is None or op.beta == 0:
        return result
    addend = emit[op.c] if op.beta == 1 else emit.mul(emit[op.c], op.beta)
    return emit.add(*emit.align([result, addend], [shape(op.result), shape(op.c)]))


@lower
def times_a_weight(op: onnx.MatMul, emit: Lowerer) -> Value | None:
    if rank(op.b) != 2 or not dtype(op.a).is_float:
        return None
    swap = producer(op.b, onnx.Transpose)
    transposed = swap is not None and swap.perm == (1, 0)
    weight = weights.held(swap.data, 0) if swap and transposed else weights.held(op.b, 1)
    rows = weight and emit.rows(emit[op.a], shape(op.a))
    return _linear(emit, rows, weight, transposed=transposed) if rows and weight else None


@lower
def matmul(op: onnx.MatMul, emit: Lowerer) -> Value | None:
    element = dtype(op.a)
    if rank(op.a) < 2 or rank(op.b) < 2 or recipes.wraps(element):
        return None
    swap = producer(op.b, onnx.Transpose)
    last = rank(op.b) - 1
    swap = swap if swap and swap.perm == (*range(last - 1), last, last - 1) else None
    b = swap.data if swap else op.b
    if product(shape(b)[:-2]) == 1:
        left = emit.rows(emit[op.a], shape(op.a))
        return emit(ncnn.MatMul(left, emit.view(emit[b], shape(b)[-2:]), swap is not None))
    stack = shape(op.result)[:-2]
    count = len(views.natural(stack)) + 2
    supported(count <= ncnn.MAX_RANK, "ncnn multiplies stacks of at most two axes")
    left, right = (
        emit.view(emit[value], with_rank(shape(value), rank(op.result))[-count:])
        for value in (op.a, b)
    )
    return emit(ncnn.MatMul(left, right, swap is not None))


@lower
def matmul_integer(op: onnx.MatMulInteger, emit: Lowerer) -> Value | None:
    """In float32, with the weights still a byte each in the file."""
    steps = centred(op.b, op.b_zero_point) if rank(op.b) == 2 else None
    if steps is None or (weight := weights.coded(steps, 1)) is None:
        return None
    a = emit.sub(*emit.aligned(op.a, op.a_zero_point)) if op.a_zero_point else emit[op.a]
    return _linear(emit, emit.rows(a, shape(op.a)), weight, transposed=False)


@lower
def attention(op: onnx.Attention | onnx.CachedAttention, emit: Lowerer) -> Value | None:
    """The batch joins the heads."""
    batch, heads, queries, _ = shape(op.q)
    if op.scale == 0 or 1 in {shape(op.k)[0], shape(op.v)[0]} - {batch}:
        return None
    q, k, v = (
        emit.view(emit[each], (product(shape(each)[:2]), *shape(each)[2:]))
        for each in (op.q, op.k, op.v)
    )
    mask = None
    if op.mask is not None:
        dims = with_rank(shape(op.mask), 4)
        stack = (1, 1) if dims[:2] == (1, 1) else (batch, heads)
        mask = emit.expand(emit[op.mask], dims, (*stack, queries, dims[3]))
        mask = emit.view(mask, (*(() if stack == (1, 1) else (batch * heads,)), queries, dims[3]))
    if isinstance(op, onnx.CachedAttention):
        supported(op.beams is None, "ncnn cannot reorder its cache for beams")
        keys, values = op.key_cache, op.value_cache
        return emit(ncnn.CachedSDPA(q, k, v, mask, op.scale, key_cache=keys, value_cache=values))
    return emit(ncnn.SDPA(q, k, v, mask, op.scale))


@lower
def kept(op: onnx.Kept, emit: Lowerer) -> Value:
    supported(op.beams is None, "ncnn cannot reorder its cache for beams")
    return emit(ncnn.Keep(emit.view(emit[op.input], views.natural(shape(op.input))), op.cache))
