"""Quantizing activations in few layers. The shared decompositions take the other cases."""

from pycomp.dialects import ncnn, onnx
from pycomp.dialects.core import FLOAT32, INT8, UINT8, Value, dtype, producer, rank
from pycomp.passes.analysis.grids import grid_of, may_hold_ties
from pycomp.passes.to_ncnn.builder import Lowerer, lower


@lower
def quantize(op: onnx.QuantizeLinear, emit: Lowerer) -> Value | None:
    grid = grid_of(op)
    if grid is None or may_hold_ties(op.x, grid.step):
        return None
    steps = emit.unary("round", emit.mul(emit[op.x], 1 / grid.step))
    return emit.add(emit(ncnn.Clip(steps, grid.least, grid.most)), grid.zero_point)


@lower
def quantize_by_a_computed_scale(op: onnx.QuantizeLinear, emit: Lowerer) -> Value | None:
    if rank(op.scale) or op.to not in (INT8, UINT8) or dtype(op.x) is not FLOAT32:
        return None
    if may_hold_ties(op.x):
        return None
    steps = emit.unary("round", emit.mul(emit[op.x], emit.div(1, emit[op.scale])))
    steps = steps if op.zero_point is None else emit.add(steps, emit[op.zero_point])
    return emit(ncnn.Clip(steps, *op.to.bounds))


@lower
def dequantize(op: onnx.DequantizeLinear, emit: Lowerer) -> Value | None:
    if (grid := grid_of(op)) is None:
        return None
    x = emit[op.x]
    shift = producer(x, ncnn.BinaryOp)
    cancels = shift is not None and (shift.kind, shift.scalar) == ("add", grid.zero_point)
    return emit.mul(shift.a if shift and cancels else emit.sub(x, grid.zero_point), grid.step)
