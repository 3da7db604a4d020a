"""Layer and RMS normalization, and Softmax, as exporters spell them with reductions."""

import math
from typing import NamedTuple

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    Value,
    constant,
    operand_orders,
    producer,
    product,
    rank,
    scalar,
    shape,
    sole_producer,
)
from pycomp.dialects.core.matching import constant_last
from pycomp.dialects.core.shapes import reduced, with_rank
from pycomp.passes.optimize.fuse import fuse
from pycomp.passes.optimize.fuse.numbers import as_line, is_close


class _Mean(NamedTuple):
    of: Value
    axes: tuple[int, ...]


class _Deviation(NamedTuple):
    """The root of `epsilon` plus the mean square of `x`, about its mean if `centred`."""

    x: Value
    axes: tuple[int, ...]
    epsilon: float
    centred: bool


def _unreshaped(value: Value) -> Value:
    """The value before any reshapes. Callers that broadcast it check its shape with `_lines_up`."""
    while reshape := producer(value, onnx.Reshape):
        value = reshape.data
    return value


def _lines_up(statistic: Value, x: Value, axes: tuple[int, ...]) -> bool:
    return with_rank(shape(statistic), rank(x)) == reduced(shape(x), axes, True)


def _mean(value: Value) -> _Mean | None:
    op = producer(_unreshaped(value), onnx.OnnxOp)
    if isinstance(op, onnx.ReduceMean):
        return _Mean(op.data, op.axes)
    own = as_line(op) if op else None
    if own and not own.shift and (total := producer(_unreshaped(own.x), onnx.ReduceSum)):
        count = product(shape(total.data)[axis] for axis in total.axes)
        if isinstance(count, int) and is_close(own.scale * count, 1, value):
            return _Mean(total.data, total.axes)
    return None


def _before_centring(value: Value, axes: tuple[int, ...]) -> Value | None:
    op = producer(value, onnx.Sub)
    return op.a if op and _mean(op.b) == (op.a, axes) and _lines_up(op.b, op.a, axes) else None


def _root_of_square(value: Value) -> Value | None:
    op = producer(value, onnx.Mul)
    return op.a if op and op.a is op.b else None


def _without_floor(value: Value, floor: float) -> Value:
    """`x`, if the value is `max(x, floor)`; else the value itself."""
    op = producer(value, onnx.Max)
    orders = operand_orders(op) if op else []
    return next((x for x, y in orders if scalar(y) == floor and x.type == value.type), value)


def _deviation(radicand: Value) -> _Deviation | None:
    addition = producer(_unreshaped(radicand), onnx.Add)
    own = as_line(addition) if addition else None
    if own is None or own.shift < 0:
        return None
    if (squares := _mean(own.x)) and (x := _root_of_square(squares.of)):
        source = _before_centring(x, squares.axes)
        return _Deviation(source or x, squares.axes, own.shift, source is not None)
    # The variance as the mean square less the squared mean, which rounding may take below zero.
    difference = producer(_unreshaped(_without_floor(_unreshaped(own.x), 0)), onnx.Sub)
    if difference is None or difference.a.type != difference.b.type:
        return None
    squares, mean = _mean(difference.a), _root_of_square(_unreshaped(difference.b))
    if squares and mean and (x := _root_of_square(squares.of)) and _mean(mean) == (x, squares.axes):
        return _Deviation(x, squares.axes, own.shift, True)
    return None


def _inverse_root(value: Value) -> Value | None:
    """`x`, if the value is `1 / sqrt(x)`."""
    op = producer(_unreshaped(value), onnx.Elementwise)
    if isinstance(op, onnx.Pow) and scalar(op.b) == -0.5 and op.a.type == op.result.type:
        return op.a
    if isinstance(op, onnx.Reciprocal) or (isinstance(op, onnx.Div) and scalar(op.a) == 1):
        root = producer(_unreshaped(op.operands[-1]), onnx.Sqrt)
        return root.input if root and op.operands[-1].type == op.result.type else None
    return None


def _factor(value: Value) -> tuple[_Deviation, Value | None] | None:
    """The value as the inverse of a deviation, perhaps times a constant."""
    scale = None
    if (op := producer(value, onnx.Mul)) and any(map(constant, op.operands)):
        value, scale = constant_last(op)
    radicand = _inverse_root(value)
    found = _deviation(radicand) if radicand else None
    return (found, scale) if found and _lines_up(value, found.x, found.axes) else None


def _normalized(emit: onnx.Builder, found: _Deviation, scale: Value | None) -> Value | None:
    x, first = found.x, rank(found.x) - len(found.axes)
    if not found.axes or sorted(found.axes) != list(range(first, rank(x))):
        return None
    kind = onnx.LayerNormalization if found.centred else onnx.RMSNormalization
    y = emit(kind(x, axis=first, epsilon=found.epsilon))
    return y if scale is None else emit.mul(y, scale)


def _is_numerator(value: Value, found: _Deviation) -> bool:
    return (_before_centring(value, found.axes) if found.centred else value) is found.x


@fuse
def divided_by_deviation(op: onnx.Div, emit: onnx.Builder) -> Value | None:
    root = sole_producer(_unreshaped(op.b), onnx.Sqrt)
    found = _deviation(root.input) if root else None
    if found is None or not _is_numerator(op.a, found) or not _lines_up(op.b, op.a, found.axes):
        return None
    return _normalized(emit, found, None)


@fuse
def times_inverse_deviation(op: onnx.Mul, emit: onnx.Builder) -> Value | None:
    for x, other in operand_orders(op):
        if other.has_one_use() and (found := _factor(other)) and _is_numerator(x, found[0]):
            return _normalized(emit, *found)
    return None


@fuse
def as_batch_normalization(op: onnx.Add, emit: onnx.Builder) -> Value | None:
    """TensorFlow's `x * factor + (bias - mean * factor)`."""
    main, offset = sole_producer(op.a, onnx.Mul), sole_producer(op.b, onnx.Sub)
    moved = sole_producer(offset.b, onnx.Mul) if offset else None
    if not main or not offset or not moved or main.b is not moved.b:
        return None
    if (found := _factor(main.b)) is None:
        return None
    x, axes, _, centred = found[0]
    if (
        not centred
        or main.a is not x
        or _mean(moved.a) != (x, axes)
        or not _lines_up(moved.a, x, axes)
    ):
        return None
    y = _normalized(emit, *found)
    return y and emit.add(y, offset.a)


@fuse
def softmax(op: onnx.Div, emit: onnx.Builder) -> Value | None:
    powers, total = producer(op.a, onnx.Exp), sole_producer(_unreshaped(op.b), onnx.ReduceSum)
    if not powers or not total or total.data is not op.a or len(total.axes) != 1:
        return None
    shifted = producer(powers.input, onnx.Sub)
    if not shifted or not all(_lines_up(each, shifted.a, total.axes) for each in (op.b, shifted.b)):
        return None
    greatest = producer(_without_floor(_unreshaped(shifted.b), -math.inf), onnx.ReduceMax)
    if not greatest or (greatest.data, greatest.axes) != (shifted.a, total.axes):
        return None
    return emit(onnx.Softmax(shifted.a, axis=total.axes[0]))
