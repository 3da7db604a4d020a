"""ncnn's int8 kernels, for models that are quantized already. They round activations their way."""

from pycomp.dialects import ncnn, onnx
from pycomp.dialects.core import FLOAT32, INT8, TensorData, Value, producer, rank, shape
from pycomp.passes.analysis.grids import grid, round_trip
from pycomp.passes.analysis.storage import Stored, centred, stored
from pycomp.passes.rewrite.rules import Rules
from pycomp.passes.to_ncnn import weights
from pycomp.passes.to_ncnn.builder import Lowerer

lower_int8 = Rules()

_ONE = TensorData.of([1], FLOAT32)
_PEAK = 127
_HUGE = 1e20
"""Stands for the reciprocal of a scale of 0, since the kernel makes NaN of infinity."""


def _symmetric(weight: Stored | None) -> TensorData | None:
    """The steps of a weight for these kernels, which have no zero point and no -128."""
    if weight is None or not weight.has_byte_codes or weight.zero_points.dtype.is_float:
        return None
    if max(map(abs, weight.step_range())) > _PEAK + 1:
        return None
    return weight.steps().clip(-_PEAK, _PEAK).astype(INT8)


@lower_int8
def matmul_integer(op: onnx.MatMulInteger, emit: Lowerer) -> Value | None:
    if rank(op.b) != 2 or (weight := _symmetric(centred(op.b, op.b_zero_point))) is None:
        return None
    source = producer(op.a, onnx.DynamicQuantizeLinear)
    if source and op.a_zero_point is source.results[2]:  # Gemm quantizes by itself
        steps = emit.div(emit[source.x], emit[source.results[1]])
    else:
        steps = emit.sub(*emit.aligned(op.a, op.a_zero_point)) if op.a_zero_point else emit[op.a]
    rows = emit.rows(steps, shape(op.a))
    return emit(ncnn.Gemm(rows, weight.transpose((1, 0)), None, _ONE, transpose_weight=True))


def _weight(value: Value, output_axis: int) -> tuple[TensorData, TensorData] | None:
    """A dequantized constant as int8, and the scale of each output."""
    found = stored(value)
    if found is None or not (parameters := found.per_index(output_axis)):
        return None
    weight = _symmetric(found)
    return None if weight is None else (weight, parameters[0].astype(FLOAT32))


def _peak(value: Value) -> float | None:
    """The largest magnitude that a value can have, if it is dequantized from 8 bits."""
    found = grid(value)
    return None if found is None else found.step * max(-found.least, found.most)


@lower_int8
def range_of_a_round_trip(op: onnx.DequantizeLinear, emit: Lowerer) -> Value | None:
    """The kernels round for themselves. The range stays, since it often stands for a ReLU."""
    if (pair := round_trip(op)) is None:
        return None
    x, own = pair
    return emit(ncnn.Clip(emit[x], own.least * own.step, own.most * own.step))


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


@lower_int8
def matmul_by_blocks(op: onnx.MatMul, emit: Lowerer) -> Value | None:
    """Weights with a scale for each block of an output's inputs, as language models have them."""
    if rank(op.b) != 2:
        return None
    swap = producer(op.b, onnx.Transpose)
    is_swapped = swap is not None and swap.perm == (1, 0)
    found = stored(swap.data if swap and is_swapped else op.b)
    found = found if is_swapped or not found else found.transpose((1, 0))
    if not found or found.block[0] != 1 or found.block[1] not in ncnn.BlockGemm.BLOCKS:
        return None
    if (weight := _symmetric(found)) is None:
        return None
    scales = (_ONE / found.scales.astype(FLOAT32)).clip(-_HUGE, _HUGE)
    rows = emit.rows(emit[op.a], shape(op.a))
    return emit(ncnn.BlockGemm(rows, weight, scales, found.block[1]))
