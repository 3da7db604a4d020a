"""ncnn's int8 kernels, for models that are quantized already. They round activations their way."""

import numpy as np

from pycomp.dialects import ncnn, onnx
from pycomp.dialects.core import FLOAT32, INT8, TensorData, Value, dtype, producer, rank, shape
from pycomp.passes.analysis.grids import Grid, grid, round_trip
from pycomp.passes.analysis.storage import Stored, centred, stored, uniform
from pycomp.passes.rewrite.rules import Rules
from pycomp.passes.to_ncnn import weights
from pycomp.passes.to_ncnn.builder import Lowerer

lower_int8 = Rules()

_ONE = TensorData.of([1], FLOAT32)
_PEAK = 127
_HUGE = 1e20
"""Stands for the reciprocal of a scale of 0, since the kernel makes NaN of infinity."""
_LARGEST_WINOGRAD_SUM = 2**31 // 576
"""Winograd's algorithm for 3x3 filters holds 576 times each sum in an int32."""
_DEVIATIONS = 4


def _symmetric(weight: Stored | None) -> TensorData | None:
    """The steps of a weight for these kernels, which have no zero point and no -128."""
    if weight is None or not weight.has_byte_codes or weight.zero_points.dtype.is_float:
        return None
    if (largest := max(map(abs, weight.step_range()))) > _PEAK + 1:
        return None
    if weight.codes.dtype is INT8 and largest <= _PEAK and uniform(weight.zero_points) == 0:
        return weight.codes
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


def _unrounded(value: Value) -> tuple[Value, float | None]:
    """What a kernel is to round, and the magnitude that gets its largest code.

    A symmetric grid is the kernel's own, so the model's rounding to it can go.
    """
    op = producer(value, onnx.DequantizeLinear)
    match op and round_trip(op):
        case x, Grid(step, 0, codes) if codes is INT8:
            return x, step * _PEAK
    return value, _peak(value)


@lower_int8
def range_of_a_round_trip(op: onnx.DequantizeLinear, emit: Lowerer) -> Value | None:
    """The kernels round for themselves. The range stays, since it often stands for a ReLU."""
    if (pair := round_trip(op)) is None:
        return None
    x, own = pair
    return emit(ncnn.Clip(emit[x], own.least * own.step, own.most * own.step))


@lower_int8
def convolution(op: onnx.Conv, emit: Lowerer) -> Value | None:
    (x, peak), quantized = _unrounded(op.input), _weight(op.weight, 0)
    if not peak or not quantized or op.group != 1 or rank(op.input) != 4 or not op.pads:
        return None
    weight, scales = quantized
    layer = ncnn.Convolution(
        emit.images(x),
        weight=weight,
        bias=weights.optional(op.bias, "its bias"),
        strides=op.strides,
        dilations=op.dilations,
        pads_begin=op.pads[:2],
        pads_end=op.pads[2:],
        weight_scales=_ONE / scales,
        input_scale=_ONE * (_PEAK / peak),
        direct=_may_overflow_winograd(weight),
    )
    return emit(layer)


def _may_overflow_winograd(weight: TensorData) -> bool:
    """Only filters whose weights mostly have one sign come near it: others' products cancel."""
    if weight.shape[2:] != (3, 3):
        return False
    filters = weight.array().reshape(weight.shape[0], -1).astype(np.float32)
    likely = np.abs(filters.sum(1)) + _DEVIATIONS * np.linalg.norm(filters, axis=1)
    return bool(_PEAK * likely.max() > _LARGEST_WINOGRAD_SUM)


@lower_int8
def matmul(op: onnx.MatMul | onnx.Gemm, emit: Lowerer) -> Value | None:
    """The kernel finds a range for each row, so the model need not have one."""
    if rank(op.b) != 2 or (
        isinstance(op, onnx.Gemm) and (op.trans_a or op.alpha != 1 or op.beta != 1)
    ):
        return None
    has_outputs_first = isinstance(op, onnx.Gemm) and op.trans_b
    if dtype(op.a) is not FLOAT32 or not (quantized := _weight(op.b, int(not has_outputs_first))):
        return None
    weight, scales = quantized
    weight = weight if has_outputs_first else weight.transpose((1, 0))
    # The kernel takes one scale. With the largest, the sums stay small enough for 16 bits.
    unit = max(map(abs, scales.extremes())) or 1
    rows = emit.rows(emit[op.a], shape(op.a))
    sums = emit(ncnn.Gemm(rows, weight, None, _ONE / unit, transpose_weight=True))
    y = emit.mul(sums, emit.constant(scales / unit))
    if not isinstance(op, onnx.Gemm) or op.c is None:
        return y
    return emit.add(*emit.align([y, emit[op.c]], [shape(op.result), shape(op.c)]))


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
    if found.scales.shape[1] == 1 or (weight := _symmetric(found)) is None:
        return None  # one block is a scale for each output, which is for `matmul` to take or leave
    scales = (_ONE / found.scales.astype(FLOAT32)).clip(-_HUGE, _HUGE)
    rows = emit.rows(emit[op.a], shape(op.a))
    return emit(ncnn.BlockGemm(rows, weight, scales, found.block[1]))
