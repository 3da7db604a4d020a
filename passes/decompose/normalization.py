"""Normalizations as a plain layer normalization, and that as reductions."""

from functools import reduce

from pycomp.dialects import onnx
from pycomp.dialects.core import Value, dtype, product, rank, shape
from pycomp.dialects.onnx.windows import Window
from pycomp.passes.decompose import decompose
from pycomp.passes.decompose.precision import widened
from pycomp.passes.decompose.windows import biased, per_channel, tap_slice


@decompose
def batch_normalization(op: onnx.BatchNormalization, emit: onnx.Builder) -> Value:
    x, scale, bias, mean, variance = (widened(emit, each) for each in op.operands)
    factor = emit.div(scale, emit(onnx.Sqrt(emit.add(variance, op.epsilon))))
    shift = emit.sub(bias, emit.mul(mean, factor))
    y = biased(emit, emit.mul(x, per_channel(emit, factor, x)), shift)
    return emit.cast(y, dtype(op.input))


@decompose
def groups_as_layers(
    op: onnx.InstanceNormalization | onnx.GroupNormalization, emit: onnx.Builder
) -> Value:
    batch, channels, *sizes = dims = shape(op.input)
    groups = op.num_groups if isinstance(op, onnx.GroupNormalization) else channels
    rows = emit.reshape(op.input, [batch, groups, channels // groups * product(sizes)])
    y = emit.reshape(emit(onnx.LayerNormalization(rows, axis=2, epsilon=op.epsilon)), dims)
    return biased(emit, emit.mul(y, per_channel(emit, op.scale, y)), op.bias)


@decompose
def scale_afterwards(
    op: onnx.LayerNormalization | onnx.RMSNormalization, emit: onnx.Builder
) -> Value | None:
    if len(op.operands) == 1:
        return None
    y = emit(type(op)(op.input, axis=op.axis, epsilon=op.epsilon))
    y = y if op.scale is None else emit.mul(y, op.scale)
    return emit.add(y, op.bias) if isinstance(op, onnx.LayerNormalization) and op.bias else y


@decompose
def reductions(
    op: onnx.LayerNormalization | onnx.RMSNormalization, emit: onnx.Builder
) -> Value | None:
    if len(op.operands) > 1:
        return None
    x, axes = widened(emit, op.input), range(op.axis, rank(op.input))
    if isinstance(op, onnx.LayerNormalization):
        x = emit.sub(x, emit.mean(x, axes))
    deviation = emit(onnx.Sqrt(emit.add(emit.mean(emit.mul(x, x), axes), op.epsilon)))
    return emit.cast(emit.div(x, deviation), dtype(op.input))


@decompose
def local_response(op: onnx.LRN, emit: onnx.Builder) -> Value:
    x, window = widened(emit, op.input), Window(shape(op.input)[1], op.size)
    around = [(0, 0), ((op.size - 1) // 2, op.size // 2), *[(0, 0)] * (rank(x) - 2)]
    squares = emit.pad(emit.mul(x, x), around)
    total = reduce(emit.add, [tap_slice(emit, squares, 1, window, tap) for tap in range(op.size)])
    divisor = emit.pow(emit.add(emit.mul(total, op.alpha / op.size), op.bias), op.beta)
    return emit.cast(emit.div(x, divisor), dtype(op.input))
