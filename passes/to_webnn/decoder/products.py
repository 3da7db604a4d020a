"""A decoder's weights are graph inputs, which Chromium repacks twice as fast as `[out, in]`."""

from pycomp.dialects import webnn
from pycomp.dialects.core import Value, product, rank, shape
from pycomp.passes.rewrite import Rules
from pycomp.passes.to_webnn.shorthands import Builder
from pycomp.passes.to_webnn.tidy import moved_weight

outputs_first = Rules()


def _transposed(emit: Builder, weight: Value) -> Value | None:
    """The transposed weight. None if another user would still need the original."""
    readers = (use.operation for use in weight.uses)
    if rank(weight) != 2 or not all(_multiplies_by(op, weight) for op in readers):
        return None
    return moved_weight(emit, weight, lambda data: data.transpose((1, 0)))


def _multiplies_by(op: object, weight: Value) -> bool:
    if isinstance(op, webnn.Gemm) and op.b_transpose:
        return False
    return isinstance(op, webnn.Matmul | webnn.Gemm) and op.a is not weight and op.b is weight


@outputs_first
def matmul(op: webnn.Matmul, emit: Builder) -> Value | None:
    if (weight := _transposed(emit, op.b)) is None:
        return None
    *batch, depth = shape(op.a)
    rows = emit.reshape(op.a, [product(batch), depth])
    return emit.reshape(emit(webnn.Gemm(rows, weight, b_transpose=True)), shape(op.result))


@outputs_first
def gemm(op: webnn.Gemm, emit: Builder) -> Value | None:
    weight = _transposed(emit, op.b)
    return weight and emit(op.but(b=weight, b_transpose=True))
