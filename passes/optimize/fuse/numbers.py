"""Matching chains of arithmetic with scalars as one `scale * x + shift`."""

import math
from typing import NamedTuple

from xdsl.ir import Operation, OpResult

from pycomp.dialects import onnx
from pycomp.dialects.core import FLOAT64, Value, dtype, scalar, users
from pycomp.dialects.core.matching import constant_last

_SLACK = {16: 2e-3, 32: 1e-5}
"""The relative tolerance for matching a model's constant, such as sqrt(2), by bits of its type."""


class Line(NamedTuple):
    """`scale * x + shift`."""

    x: Value
    scale: float = 1.0
    shift: float = 0.0


def is_close(a: float, b: float, like: Value) -> bool:
    return math.isclose(a, b, rel_tol=_SLACK.get(dtype(like).bits, 0))


def as_line(op: Operation) -> Line | None:
    """The op as `scale * x + shift`, if it combines floats with a scalar and keeps their shape.

    Not in float64, whose numbers would not survive as a fused op's float32 attributes.
    """
    if not isinstance(op, onnx.Add | onnx.Sub | onnx.Mul | onnx.Div):
        return None
    x, other = constant_last(op)
    number = scalar(other)
    if not number or not math.isfinite(number) or x.type != op.result.type:
        return None
    if not dtype(x).is_float or dtype(x) is FLOAT64:
        return None
    if isinstance(op, onnx.Div):
        return Line(x, 1 / number) if x is op.a else None
    if isinstance(op, onnx.Sub):
        return Line(x, 1, -number) if x is op.a else Line(x, -1, number)
    return Line(x, number) if isinstance(op, onnx.Mul) else Line(x, 1, number)


def line(value: Value, *, shifts: bool = True) -> Line:
    """The value as `scale * x + shift` of an earlier one, through a chain of single-use ops."""
    total = Line(value)
    while isinstance(x := total.x, OpResult) and x.has_one_use():
        if (inner := as_line(x.op)) is None or (inner.shift and not shifts):
            break
        total = Line(inner.x, total.scale * inner.scale, total.scale * inner.shift + total.shift)
    return total


def last_scaling(op: onnx.Mul | onnx.Div) -> Line | None:
    """The op's result as a multiple of an earlier value. None if a later op scales it again."""
    if op.result.has_one_use() and (later := as_line(users(op.result)[0])) and not later.shift:
        return None
    if (own := as_line(op)) is None:
        return Line(op.result)
    before = line(own.x, shifts=False)
    return Line(before.x, before.scale * own.scale)


def fits(factor: float, like: Value) -> bool:
    """Whether factors that were merged into this one neither overflow nor underflow in the type."""
    largest = dtype(like).bounds[1]
    return 4 / largest <= abs(factor) <= largest


def scaled(emit: onnx.Builder, x: Value, factor: float) -> Value | None:
    if not fits(factor, x):
        return None
    return x if is_close(factor, 1, x) else emit.mul(x, factor)
