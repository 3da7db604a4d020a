"""Reductions, Softmax and normalisations."""

import numpy as np

from pycomp.dialects import ncnn, onnx
from pycomp.dialects.core import (
    FLOAT32,
    TensorData,
    Value,
    dtype,
    product,
    rank,
    scalar,
    shape,
    users,
)
from pycomp.dialects.core.shapes import around, merged, runs_of
from pycomp.passes.to_ncnn import recipes, weights
from pycomp.passes.to_ncnn.builder import Lowerer, lower

_OF_NUMBERS: dict[type[onnx.Reduce], ncnn.ReductionKind] = {
    onnx.ReduceSum: "sum",
    onnx.ReduceProd: "prod",
    onnx.ReduceMax: "max",
    onnx.ReduceMin: "min",
}
_OF_FLOATS: dict[type[onnx.Reduce], ncnn.ReductionKind] = {
    onnx.ReduceMean: "mean",
    onnx.ReduceL1: "abs_sum",
    onnx.ReduceSumSquare: "square_sum",
}


@lower
def reduce(op: onnx.Reduce, emit: Lowerer) -> Value | None:
    element, dims = dtype(op.data), shape(op.data)
    kind = (_OF_NUMBERS | _OF_FLOATS if element.is_float else _OF_NUMBERS).get(type(op))
    if kind is None or (kind == "prod" and recipes.wraps(element)):
        return None
    x = emit[op.data]
    runs = runs_of(dims, [axis in op.axes for axis in range(len(dims))])
    if not runs or runs[0][0] in op.axes:
        runs.insert(0, [])
    if len(runs) == 1:
        return None if kind in ("abs_sum", "square_sum") else x
    x, spans = emit.grouped(x, merged(dims, runs))
    axes = tuple(axis for span in spans[1::2] for axis in span)
    if kind == "mean" and rank(x) == 3 and axes == (1, 2):  # unlike Reduction, it has SIMD
        return emit(ncnn.Pooling(x, "average"))
    if kind in ("max", "min") and element.is_float and not _is_bounded_next(op):
        # It starts from the largest finite number, which doubling tells from any element.
        return emit.mul(emit(ncnn.Reduction(emit.mul(x, 0.5), kind, axes)), 2)
    result = emit(ncnn.Reduction(x, kind, axes))
    return recipes.wrap(emit, result, element) if kind == "sum" else result


def _is_bounded_next(op: onnx.Reduce) -> bool:
    """Whether only Max with 0 reads a maximum, or Min with 0 a minimum, as in a quantizer."""
    bound = onnx.Max if isinstance(op, onnx.ReduceMax) else onnx.Min
    return all(isinstance(each, bound) and scalar(each.b) == 0 for each in users(op.result))


@lower
def softmax(op: onnx.Softmax, emit: Lowerer) -> Value:
    x, (axis,) = emit.along(emit[op.input], shape(op.input), [op.axis])
    return emit(ncnn.Softmax(x, axis))


@lower
def softmax_along_axis_1(op: onnx.Softmax, emit: Lowerer) -> Value:
    """The view that every release gets right. It may take a copy."""
    outer, length, inner = around(shape(op.input), op.axis)
    x = emit.stacked(emit[op.input], outer, (length,) if inner == 1 else (length, inner))
    return emit(ncnn.Softmax(x, 1))


@lower
def cumulative_sum(op: onnx.CumSum, emit: Lowerer) -> Value | None:
    if op.exclusive or op.reverse:
        return None
    x, (axis,) = emit.along(emit[op.x], shape(op.x), [op.axis], max_rank=3)
    return recipes.wrap(emit, emit(ncnn.CumulativeSum(x, axis)), dtype(op.x))


@lower
def layer_norm(op: onnx.LayerNormalization | onnx.RMSNormalization, emit: Lowerer) -> Value:
    dims = shape(op.input)
    width = int(product(dims[op.axis :]))
    x = emit[op.input]
    if shape(x)[-1] != width or rank(x) > 3:
        x = emit.stacked(x, product(dims[: op.axis]), (width,))
    gamma = weights.optional(op.scale, "its scale")
    if isinstance(op, onnx.RMSNormalization):
        return emit(ncnn.RMSNorm(x, op.epsilon, gamma))
    beta = weights.optional(op.bias, "its bias")
    if gamma or beta:
        gamma = gamma or TensorData.of(np.ones(width), FLOAT32)
        beta = beta or TensorData.of(np.zeros(width), FLOAT32)
    return emit(ncnn.LayerNorm(x, op.epsilon, gamma, beta))


@lower
def group_norm(op: onnx.GroupNormalization | onnx.InstanceNormalization, emit: Lowerer) -> Value:
    batch, channels, *extent = shape(op.input)
    gamma, beta = weights.floats(op.scale, "its scale"), weights.floats(op.bias, "its bias")
    groups = op.num_groups if isinstance(op, onnx.GroupNormalization) else gamma.size
    x, plane = emit[op.input], extent if len(extent) == 2 else (1, product(extent))
    if isinstance(batch, int) and batch > 1 and emit.batch(x) == 1:  # spare the batch axis
        gamma, beta = (TensorData.of(np.tile(w.array(), batch), FLOAT32) for w in (gamma, beta))
        batch, channels, groups = 1, batch * channels, batch * groups
    x = emit.view(x, (channels, *plane), batch)
    return emit(ncnn.GroupNorm(x, groups, op.epsilon, gamma, beta))


@lower
def local_response(op: onnx.LRN, emit: Lowerer) -> Value | None:
    if rank(op.input) != 4 or op.size % 2 == 0:
        return None
    return emit(ncnn.LRN(emit.images(op.input), op.size, op.alpha, op.beta, op.bias))
