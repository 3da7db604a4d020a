"""Matrix products and Fourier transforms."""

from pycomp.dialects import ngraph, onnx
from pycomp.dialects.core import (
    FLOAT32,
    INT8,
    Value,
    constant,
    dtype,
    producer,
    rank,
    scalar,
    shape,
)
from pycomp.passes.to_ngraph.builder import Lowerer
from pycomp.passes.to_ngraph.rules import lower


@lower
def precise_matmul(op: onnx.MatMul, emit: Lowerer) -> Value | None:
    """Fold transposes here: when the plugin does it, the MatMul loses its float32 mark."""
    if not op.full_precision or not dtype(op.a).is_float:
        return None
    a, b = _before_swap(op.a), _before_swap(op.b)
    return emit(ngraph.MatMul(emit[a or op.a], emit[b or op.b], a is not None, b is not None))


def _before_swap(value: Value) -> Value | None:
    """The value that this one is with its last two axes swapped, if any."""
    swap, last = producer(value, onnx.Transpose), rank(value) - 1
    return swap.data if swap and swap.perm == (*range(last - 1), last, last - 1) else None


@lower
def matmul(op: onnx.MatMul, emit: Lowerer) -> Value | None:
    if not dtype(op.a).is_float:  # it would pass through float32
        return None
    # Compressed weights stay so only if they lead straight into the product.
    swap = producer(op.b, onnx.Transpose)
    if swap and swap.perm == (1, 0):
        return emit(ngraph.MatMul(emit[op.a], emit[swap.data], transpose_b=True))
    return emit(ngraph.MatMul(emit[op.a], emit[op.b]))


@lower
def gemm(op: onnx.Gemm, emit: Lowerer) -> Value | None:
    if not dtype(op.a).is_float:
        return None
    y = emit(ngraph.MatMul(emit[op.a], emit[op.b], op.trans_a, op.trans_b))
    y = y if op.alpha == 1 else emit.mul(y, op.alpha)
    if op.c is None or op.beta == 0:
        return y
    return emit.add(y, emit[op.c] if op.beta == 1 else emit.mul(emit[op.c], op.beta))


@lower
def int8_filters(op: onnx.DequantizeLinear, emit: Lowerer) -> Value | None:
    """The plugin recognises int8 filters by Convert and Multiply, which folding would hide."""
    if dtype(op.x) is not INT8 or rank(op.x) <= 2 or dtype(op.result) is not FLOAT32:
        return None
    codes, scales = constant(op.x), constant(op.scale)
    if not codes or not scales or op.block_size or (op.zero_point and scalar(op.zero_point) != 0):
        return None
    steps = emit(ngraph.Convert(emit.constant(codes), FLOAT32))
    return emit(ngraph.Multiply(steps, emit.constant(scales.reshape(op.scale_shape()))))


@lower
def fourier_transform(op: onnx.DFT, emit: onnx.Builder) -> Value | None:
    if op.onesided and op.inverse:
        return None
    length, (*dims, parts) = op.length(), shape(op.input)
    amounts = [(0, length - dim if axis == op.axis else 0) for axis, dim in enumerate(dims)]
    x = emit.pad(op.input, [*amounts, (0, 2 - parts)])
    y = emit((ngraph.IDFT if op.inverse else ngraph.DFT)(x, emit.sizes([op.axis])))
    return emit.slice(y, op.axis, 0, length // 2 + 1) if op.onesided else y
