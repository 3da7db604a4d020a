"""ncnn's int8 kernels, for models that are quantised already. They round activations their way."""

from pycomp.dialects import ncnn, onnx
from pycomp.dialects.core import (
    FLOAT32,
    TensorData,
    Value,
    constant,
    known,
    producer,
    rank,
    shape,
    size,
)
from pycomp.passes.rewrite.rules import Rules
from pycomp.passes.to_ncnn import weights
from pycomp.passes.to_ncnn.builder import Lowerer

lower_int8 = Rules()

_ONE = TensorData.of([1], FLOAT32)
_PEAK = 127


@lower_int8
def matmul_integer(op: onnx.MatMulInteger, emit: Lowerer) -> Value | None:
    weight = weights.symmetric_int8(known(op.b, "its weight"), op.b_zero_point)
    if weight is None or rank(op.b) != 2:
        return None
    source = producer(op.a, onnx.DynamicQuantizeLinear)
    if source and op.a_zero_point is source.results[2]:  # Gemm quantises by itself
        steps = emit.div(emit[source.x], emit[source.results[1]])
    else:
        steps = emit.sub(*emit.aligned(op.a, op.a_zero_point)) if op.a_zero_point else emit[op.a]
    rows = emit.rows(steps, shape(op.a))
    return emit(ncnn.Gemm(rows, weight.transpose((1, 0)), None, _ONE, transpose_weight=True))


def _weight(value: Value, output_axis: int) -> tuple[TensorData, TensorData] | None:
    """A dequantised constant as int8, and the scale of each output."""
    op = producer(value, onnx.DequantizeLinear)
    if op is None or op.block_size or not (data := constant(op.x)):
        return None
    scales = weights.floats(op.scale, "its scale").reshape([size(op.scale)])
    weight = weights.symmetric_int8(data, op.zero_point)
    if weight is None or (scales.size > 1 and op.axis != output_axis):
        return None
    return weight, scales.repeat(data.shape[output_axis] // scales.size, 0)


def _peak(value: Value) -> float | None:
    """The largest magnitude that a value can have, if it is dequantised from 8 bits."""
    grid = weights.grid(producer(value, onnx.DequantizeLinear))
    return None if grid is None else grid.step * max(-grid.least, grid.most)


@lower_int8
def range_of_a_round_trip(op: onnx.DequantizeLinear, emit: Lowerer) -> Value | None:
    """The kernels round for themselves. The range stays, since it often stands for a ReLU."""
    source, grid = producer(op.x, onnx.QuantizeLinear), weights.grid(op)
    if source is None or grid is None or grid != weights.grid(source):
        return None
    with emit.full_precision(keep=False):
        return emit(ncnn.Clip(emit[source.x], grid.least * grid.step, grid.most * grid.step))


@lower_int8
def convolution(op: onnx.Conv, emit: Lowerer) -> Value | None:
    peak, quantized = _peak(op.input), _weight(op.weight, 0)
    if not peak or not quantized or op.group != 1 or rank(op.input) != 4 or not op.pads:
        return None
    weight, scales = quantized
    layer = ncnn.Convolution(
        emit.images(op.input),
        weight=weight,
        bias=weights.optional(op.bias, "its bias"),
        strides=op.strides,
        dilations=op.dilations,
        pads_begin=op.pads[:2],
        pads_end=op.pads[2:],
        weight_scales=_ONE / scales,
        input_scale=_ONE * (_PEAK / peak),
    )
    return emit(layer)


@lower_int8
def matmul(op: onnx.MatMul, emit: Lowerer) -> Value | None:
    if rank(op.b) != 2 or not _peak(op.a) or not (quantized := _weight(op.b, 1)):
        return None
    weight, scales = quantized
    rows = emit.rows(emit[op.a], shape(op.a))
    sums = emit(ncnn.Gemm(rows, weight.transpose((1, 0)), None, _ONE, transpose_weight=True))
    return emit.mul(sums, emit.constant(scales))
