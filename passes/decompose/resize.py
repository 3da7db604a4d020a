"""Resize, one axis at a time: as a repeat, as gathers, or as a matrix product."""

from collections.abc import Mapping
from functools import reduce

from pycomp.dialects import onnx
from pycomp.dialects.core import BOOL, FLOAT32, Array, Value, dtype, rank
from pycomp.passes.decompose import decompose

_PRODUCTS_PER_GATHER = 64
"""How many multiply-adds of a matrix product take about as long as gathering one element."""


@decompose
def resize(op: onnx.Resize, emit: onnx.Builder) -> Value:
    return resampled(
        emit, op, {axis: op.repeats(axis) or op.taps(axis) for axis in op.resized_axes()}
    )


def resampled(emit: onnx.Builder, op: onnx.Resize, plans: Mapping[int, onnx.Taps | int]) -> Value:
    """The op's input, with these taps or this count of repeats along each axis."""
    element = dtype(op.input)
    rounds = op.mode != "nearest" and not element.is_float
    y = emit.cast(op.input, FLOAT32) if rounds else op.input
    for axis, plan in plans.items():
        if isinstance(plan, int):
            y = emit.repeat(y, axis, plan)
        elif op.mode == "nearest":
            y = emit.gather(y, plan.indices[:, 0], axis)
        elif plan.size <= _PRODUCTS_PER_GATHER * plan.indices.shape[1]:
            y = _multiplied(emit, y, axis, plan.matrix())
        else:
            columns = zip(plan.indices.T, plan.weights.T, strict=True)
            terms = [emit.mul(emit.gather(y, at, axis), _along(w, axis, y)) for at, w in columns]
            y = reduce(emit.add, terms)
    if rounds:
        y = emit.cast(emit.clip(emit(onnx.Round(y)), *element.bounds), element)
    for axis, plan in plans.items():
        if not isinstance(plan, int) and plan.outside.any():
            outside = emit.constant(_along(plan.outside, axis, y), BOOL)
            y = emit.where(outside, op.extrapolation_value, y)
    return y


def _along(vector: Array, axis: int, x: Value) -> Array:
    return vector.reshape(-1, *(1,) * (rank(x) - axis - 1))


def _multiplied(emit: onnx.Builder, x: Value, axis: int, matrix: Array) -> Value:
    return emit.move_axis(emit.matmul(emit.move_axis(x, axis, -1), matrix.T), -1, axis)
