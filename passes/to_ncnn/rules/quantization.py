"""Quantising activations in few layers. The shared decompositions take the other cases."""

from pycomp.dialects import ncnn, onnx
from pycomp.dialects.core import Value, producer, rank
from pycomp.passes.last_bits import may_hold_ties
from pycomp.passes.to_ncnn import recipes, weights
from pycomp.passes.to_ncnn.builder import Lowerer, lower


@lower
def quantize(op: onnx.QuantizeLinear, emit: Lowerer) -> Value | None:
    grid = weights.grid(op)
    if grid is None or may_hold_ties(op.x, grid.step):
        return None
    with emit.full_precision(keep=False):  # 16 bits hold any integer of 8
        steps = emit.unary("round", emit.mul(emit[op.x], 1 / grid.step))
        return emit.add(emit(ncnn.Clip(steps, grid.least, grid.most)), grid.zero_point)


@lower
def dequantize(op: onnx.DequantizeLinear, emit: Lowerer) -> Value | None:
    if (grid := weights.grid(op)) is None:
        return None
    x = emit[op.x]
    shift = producer(x, ncnn.BinaryOp)
    cancels = shift is not None and (shift.kind, shift.scalar) == ("add", grid.zero_point)
    with emit.full_precision(keep=False):
        return emit.mul(shift.a if shift and cancels else emit.sub(x, grid.zero_point), grid.step)


@lower
def dynamic_quantize(op: onnx.DynamicQuantizeLinear, emit: Lowerer) -> list[Value] | None:
    if may_hold_ties(op.x):
        return None
    x = emit[op.x] if emit.batch(emit[op.x]) == 1 else emit.flat(emit[op.x])
    axes = tuple(range(rank(x)))
    low = emit.binary("min", emit(ncnn.Reduction(x, "min", axes)), 0)
    span = emit.sub(emit.binary("max", emit(ncnn.Reduction(x, "max", axes)), 0), low)
    step = emit.add(emit.mul(span, 1 / op.levels), recipes.negate(emit, emit.above(span)))
    inverse = emit.div(1, step)
    zero_point = emit.unary("round", emit.mul(emit.unary("abs", low), inverse))
    steps = emit.add(emit.unary("round", emit.mul(x, inverse)), zero_point)
    return [emit(ncnn.Clip(steps, 0, op.levels)), step, zero_point]
