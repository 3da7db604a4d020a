"""Matrix products as those of plain matrices, and determinants."""

from pycomp.dialects import onnx
from pycomp.dialects.core import INT64, Value, dtype, product, rank, shape, size, supported
from pycomp.passes.decompose import decompose
from pycomp.passes.decompose.formulas import MAX_PAIRS, in_float32, negated_where, positions


@decompose
def gemm(op: onnx.Gemm, emit: onnx.Builder) -> Value:
    def scaled(x: Value, factor: float) -> Value:
        supported(dtype(x).is_float or factor.is_integer(), "scales integers by a fraction")
        return x if factor == 1 else emit.mul(x, factor)

    a = emit.transpose(op.a, (1, 0)) if op.trans_a else op.a
    b = emit.transpose(op.b, (1, 0)) if op.trans_b else op.b
    result = scaled(emit.matmul(a, b), op.alpha)
    return result if op.c is None or not op.beta else emit.add(result, scaled(op.c, op.beta))


@decompose
def with_vectors(op: onnx.MatMul, emit: onnx.Builder) -> Value | None:
    if rank(op.a) > 1 and rank(op.b) > 1:
        return None
    a = op.a if rank(op.a) > 1 else emit.unsqueeze(op.a, 0)
    b = op.b if rank(op.b) > 1 else emit.unsqueeze(op.b, 1)
    return emit.reshape(emit.matmul(a, b), shape(op.result))


@decompose
def with_one_batch_axis(op: onnx.MatMul, emit: onnx.Builder) -> Value | None:
    batch = shape(op.result)[:-2]
    if len(batch) < 2:
        return None

    def stacked(x: Value) -> Value:
        matrix = shape(x)[-2:]
        if product(shape(x)[:-2]) == 1:
            return emit.reshape(x, matrix)
        return emit.reshape(emit.expand(x, batch + matrix), [product(batch), *matrix])

    return emit.reshape(emit.matmul(stacked(op.a), stacked(op.b)), shape(op.result))


@decompose
def of_integers(op: onnx.MatMul, emit: onnx.Builder) -> Value | None:
    """As sums of products, in as many parts as it takes to keep the products few."""
    if not dtype(op.a).is_integer:
        return None
    depth, step = int(shape(op.a)[-1]), max(MAX_PAIRS // max(int(size(op.result)), 1), 1)
    total = None
    for start in range(0, max(depth, 1), step):
        a, b = emit.slice(op.a, -1, start, start + step), emit.slice(op.b, -2, start, start + step)
        part = emit.sum(emit.mul(emit.unsqueeze(a, -1), emit.unsqueeze(b, -3)), [-2], False)
        total = part if total is None else emit.add(total, part)
    return total


@decompose
def determinant(op: onnx.Det, emit: onnx.Builder) -> Value | list[Value]:
    """Gaussian elimination with partial pivoting."""
    if widened := in_float32(op, emit):
        return widened
    count, order = size(op.result), int(shape(op.x)[-1])
    rows, result = (
        emit.reshape(op.x, [count, order, order]),
        emit.full([count, 1, 1], 1, dtype(op.x)),
    )
    for left in reversed(range(order)):
        chosen = emit(onnx.ArgMax(emit(onnx.Abs(emit.slice(rows, 2, 0, 1))), axis=1))
        row = emit(onnx.GatherND(rows, chosen, batch_dims=1))
        pivot = emit.slice(row, 2, 0, 1)
        is_odd = emit.less(emit.mul(emit.div(chosen, 2), 2), chosen)
        result = emit.mul(result, negated_where(emit, is_odd, pivot))
        if left:
            places = positions(emit, left, INT64, 1)
            places = emit.add(places, emit.cast(emit.less_equal(chosen, places), INT64))
            others = emit(onnx.GatherND(rows, places, batch_dims=1))
            ratio = emit.div(
                emit.slice(others, 2, 0, 1), emit.where(emit.equal(pivot, 0), 1, pivot)
            )
            rows = emit.slice(emit.sub(others, emit.mul(ratio, row)), 2, 1)
    return emit.reshape(result, shape(op.result))
