"""Reductions and softmax through sums and extremes."""

import math

from pycomp.dialects import onnx
from pycomp.dialects.core import FLOAT32, INT32, INT64, Value, dtype, product, rank, shape
from pycomp.passes.decompose import decompose
from pycomp.passes.decompose.formulas import in_float32, logarithm, positions


@decompose
def over_no_axis(
    op: onnx.ReduceSum | onnx.ReduceProd | onnx.ReduceMax | onnx.ReduceMin, emit: onnx.Builder
) -> Value | None:
    return None if op.axes else op.data


@decompose
def widen(
    op: onnx.ReduceMean | onnx.ReduceL2 | onnx.ReduceLogSum | onnx.ReduceLogSumExp,
    emit: onnx.Builder,
) -> list[Value] | None:
    """Their sums overflow a narrow float long before their results do."""
    return in_float32(op, emit)


@decompose
def mean(op: onnx.ReduceMean, emit: onnx.Builder) -> Value:
    count = product(shape(op.data)[axis] for axis in op.axes)
    return emit.div(emit.sum(op.data, op.axes, op.keepdims), count)


@decompose
def product_by_halves(op: onnx.ReduceProd, emit: onnx.Builder) -> Value | None:
    """For integers, whose products wrap the same in any order."""
    if dtype(op.data).is_float or dtype(op.data).bits < 32 or 0 in shape(op.data):
        return None
    x = op.data
    for axis in op.axes:
        while (count := int(shape(x)[axis])) > 1:
            half, rest = count // 2, count - count // 2
            pairs = emit.mul(emit.slice(x, axis, 0, half), emit.slice(x, axis, rest, count))
            x = emit.concat([pairs, emit.slice(x, axis, half, rest)], axis) if count % 2 else pairs
    return emit.reshape(x, shape(op.result))


@decompose
def l1_norm(op: onnx.ReduceL1, emit: onnx.Builder) -> Value:
    return emit.sum(emit(onnx.Abs(op.data)), op.axes, op.keepdims)


@decompose
def sum_of_squares(op: onnx.ReduceSumSquare, emit: onnx.Builder) -> Value:
    return emit.sum(emit.mul(op.data, op.data), op.axes, op.keepdims)


@decompose
def l2_norm(op: onnx.ReduceL2, emit: onnx.Builder) -> Value:
    total = emit(onnx.ReduceSumSquare(op.data, **op.settings()))
    if dtype(total).is_float:
        return emit(onnx.Sqrt(total))
    nearest = emit.cast(emit.add(emit(onnx.Sqrt(emit.cast(total, FLOAT32))), 0.5), dtype(total))
    return emit.sub(nearest, emit.cast(emit.less(total, emit.mul(nearest, nearest)), dtype(total)))


@decompose
def log_sum(op: onnx.ReduceLogSum, emit: onnx.Builder) -> Value | None:
    if not dtype(op.data).is_float:
        return None
    return logarithm(emit, emit.sum(op.data, op.axes, op.keepdims))


@decompose
def log_sum_exp(op: onnx.ReduceLogSumExp, emit: onnx.Builder) -> Value | None:
    if not dtype(op.data).is_float:
        return None
    peak = emit(onnx.ReduceMax(op.data, axes=op.axes))
    peak = emit.where(emit.less(emit(onnx.Abs(peak)), math.inf), peak, 0)
    total = emit.sum(emit(onnx.Exp(emit.sub(op.data, peak))), op.axes)
    return emit.reshape(emit.add(logarithm(emit, total), peak), shape(op.result))


@decompose
def softmax(op: onnx.Softmax | onnx.LogSoftmax, emit: onnx.Builder) -> Value | list[Value]:
    if widened := in_float32(op, emit):
        return widened
    shifted = emit.sub(op.input, emit(onnx.ReduceMax(op.input, axes=(op.axis,))))
    powers = emit(onnx.Exp(shifted))
    total = emit.sum(powers, [op.axis])
    if isinstance(op, onnx.Softmax):
        return emit.div(powers, total)
    return emit.sub(shifted, emit(onnx.Log(total)))


@decompose
def last_extreme(op: onnx.ArgReduce, emit: onnx.Builder) -> Value | None:
    if not op.select_last_index:
        return None
    from_end = emit(op.but(data=emit.flip(op.data, op.axis), select_last_index=False))
    return emit.sub(shape(op.data)[op.axis] - 1, from_end)


@decompose
def first_extreme(op: onnx.ArgReduce, emit: onnx.Builder) -> Value:
    x, axes, count = op.data, (op.axis,), shape(op.data)[op.axis]
    if isinstance(op, onnx.ArgMax):
        loses = emit.less(x, emit(onnx.ReduceMax(x, axes=axes)))
    else:
        loses = emit.less(emit(onnx.ReduceMin(x, axes=axes)), x)
    places = emit.where(loses, count, positions(emit, count, INT32, rank(x) - op.axis - 1))
    first = emit(onnx.ReduceMin(places, axes=axes, keepdims=op.keepdims))
    # Runtimes start an extreme from the largest finite number, so infinities can all lose.
    return emit.cast(emit.where(emit.less(first, count), first, 0), INT64)
