"""Resize, one axis at a time: as a repeat, as gathers, or as a matrix product."""

from collections.abc import Mapping
from functools import reduce
from typing import TypeAlias

from pycomp.dialects import onnx
from pycomp.dialects.core import BOOL, FLOAT32, Array, Dim, Sym, Value, dtype, rank, shape
from pycomp.dialects.core.dims import at_least, symbols
from pycomp.passes.decompose import decompose
from pycomp.passes.decompose.open_resize import OpenStretch, is_outside, real, stretched

Plan: TypeAlias = Dim | onnx.Taps | OpenStretch
"""What is done along one axis. A size is how often each element is repeated."""

_PRODUCTS_PER_GATHER = 64
"""How many multiply-adds of a matrix product take about as long as gathering one element."""


@decompose
def resize(op: onnx.Resize, emit: onnx.Builder) -> Value:
    if op.sizes is not None:
        onnx.known_sizes(op.sizes, "sizes")
    return resampled(emit, op, {axis: plan_for(emit, op, axis) for axis in op.resized_axes()})


def plan_for(emit: onnx.Builder, op: onnx.Resize, axis: int) -> Plan:
    size, resized, scales = shape(op.input)[axis], shape(op.result)[axis], op.given_scales()
    if count := op.repeats(axis):
        return count
    if size == 1 and op.roi is None:
        return resized
    changes = _changes(op) if scales and op.roi is None else 1
    if not symbols([size, resized, changes]):
        return op.taps(axis)
    with emit.full_precision():
        if not scales:
            scale = emit.div(real(emit, resized), size)
        elif isinstance(changes, int):
            scale = emit.constant(scales[axis], FLOAT32)
        else:
            given = emit.constant(scales[axis], FLOAT32)
            scale = emit.where(emit.greater(real(emit, changes), 0), given, 1)
    return OpenStretch(size, resized, scale, *op.boxes()[axis])


def _changes(op: onnx.Resize) -> Dim:
    """A size that is 0 where the scales leave every axis at its size, so that the op copies."""
    scales = op.given_scales() or ()
    if any(scale < 1 or scale >= 2 for scale in scales):
        return 1
    growth = sum(shape(op.result)) - sum(shape(op.input))
    return 1 if at_least(growth, 1) else growth


def resampled(emit: onnx.Builder, op: onnx.Resize, plans: Mapping[int, Plan]) -> Value:
    """The op's input, with these plans carried out along its axes."""
    element = dtype(op.input)
    rounds = op.mode != "nearest" and not element.is_float
    y = emit.cast(op.input, FLOAT32) if rounds else op.input
    for axis, plan in plans.items():
        if isinstance(plan, int | Sym):
            y = emit.repeat(y, axis, plan)
        elif isinstance(plan, OpenStretch):
            y = stretched(emit, op, y, axis, plan)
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
        if isinstance(plan, OpenStretch) and op.roi is not None:
            y = emit.where(is_outside(emit, op, y, axis, plan), op.extrapolation_value, y)
        elif isinstance(plan, onnx.Taps) and plan.outside.any():
            outside = emit.constant(_along(plan.outside, axis, y), BOOL)
            y = emit.where(outside, op.extrapolation_value, y)
    return y


def _along(vector: Array, axis: int, x: Value) -> Array:
    return vector.reshape(-1, *(1,) * (rank(x) - axis - 1))


def _multiplied(emit: onnx.Builder, x: Value, axis: int, matrix: Array) -> Value:
    return emit.move_axis(emit.matmul(emit.move_axis(x, axis, -1), matrix.T), -1, axis)
