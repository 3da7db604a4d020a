"""Products, reductions and normalizations."""

import numpy as np

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import Value, dtype, rank, shape
from pycomp.passes.from_webnn.rules import raising
from pycomp.passes.from_webnn.same_ops import REDUCTIONS

_REDUCTIONS = {ours: theirs for theirs, ours in REDUCTIONS.items()}


@raising
def matmul(op: webnn.Matmul, emit: onnx.Builder) -> Value:
    return emit.matmul(op.a, op.b)


@raising
def gemm(op: webnn.Gemm, emit: onnx.Builder) -> Value:
    a, b = op.a_transpose, op.b_transpose
    return emit(onnx.Gemm(op.a, op.b, op.c, alpha=op.alpha, beta=op.beta, trans_a=a, trans_b=b))


@raising
def reduction(op: webnn.Reduction, emit: onnx.Builder) -> Value:
    kind = _REDUCTIONS[type(op)]
    if not op.reduced_axes:
        return emit(kind(emit.unsqueeze(op.input, 0), axes=(0,), keepdims=False))
    return emit(kind(op.input, axes=tuple(sorted(op.reduced_axes)), keepdims=op.keep_dimensions))


@raising
def arg_extreme(op: webnn.ArgExtreme, emit: onnx.Builder) -> Value:
    kind = onnx.ArgMax if isinstance(op, webnn.ArgMax) else onnx.ArgMin
    index = emit(kind(op.input, axis=op.axis, keepdims=op.keep_dimensions))
    return emit.cast(index, op.output_data_type)


@raising
def cumulative_sum(op: webnn.CumulativeSum, emit: onnx.Builder) -> Value:
    return emit(onnx.CumSum(op.input, axis=op.axis, exclusive=op.exclusive, reverse=op.reversed))


@raising
def softmax(op: webnn.Softmax, emit: onnx.Builder) -> Value:
    return emit(onnx.Softmax(op.input, axis=op.axis))


@raising
def per_channel(
    op: webnn.BatchNormalization | webnn.InstanceNormalization, emit: onnx.Builder
) -> Value:
    axis = op.axis if isinstance(op, webnn.BatchNormalization) else op.layout.index("c")
    channels = shape(op.input)[axis]
    scale = op.scale or emit.full([channels], 1, dtype(op.input))
    bias = op.bias or emit.full([channels], 0, dtype(op.input))
    x = emit.move_axis(op.input if rank(op.input) > 1 else emit.unsqueeze(op.input, 1), axis, 1)
    if isinstance(op, webnn.BatchNormalization):
        y = emit(onnx.BatchNormalization(x, scale, bias, op.mean, op.variance, epsilon=op.epsilon))
    else:
        y = emit(onnx.InstanceNormalization(x, scale, bias, epsilon=op.epsilon))
    return emit.reshape(emit.move_axis(y, 1, axis), shape(op.result))


@raising
def layer_normalization(op: webnn.LayerNormalization, emit: onnx.Builder) -> Value:
    """ONNX normalizes the last axes, of which there must be one at least."""
    every = range(rank(op.input))
    axes = every[1:] if op.axes is None else op.axes
    order = [*(axis for axis in every if axis not in axes), *axes]
    moved = emit.transpose(op.input, order)
    x, scale, bias = (
        each if axes or each is None else emit.unsqueeze(each, -1)
        for each in (moved, op.scale, op.bias)
    )
    assert x is not None
    y = emit(
        onnx.LayerNormalization(x, scale, bias, axis=len(order) - len(axes), epsilon=op.epsilon)
    )
    return emit.transpose(emit.reshape(y, shape(moved)), np.argsort(order).tolist())
