"""Small formulas that several decompositions use."""

import math
from collections.abc import Sequence
from typing import Protocol

from pycomp.dialects import onnx
from pycomp.dialects.core import BOOL, FLOAT32, Dim, DType, Op, Value, dtype
from pycomp.dialects.core.emit import Operand
from pycomp.passes.decompose.exact import Arithmetic

MAX_PAIRS = 1 << 26
"""A decomposition that pairs each element with many others may make a tensor this large."""


def computed_in(wide: DType, op: Op, emit: onnx.Builder) -> list[Value]:
    """The op on its data cast to a wider type, with its results cast back."""
    fields = [field.name for field in op.operand_fields if field.name != "condition"]
    narrow = dtype(op.operands[isinstance(op, onnx.Where)])

    def widened(operand: Value | tuple[Value, ...] | None) -> object:
        if isinstance(operand, tuple):
            return [emit.cast(each, wide) for each in operand]
        return emit.cast(operand, wide) if operand and dtype(operand) is narrow else operand

    results = emit.results(op.but(**{name: widened(getattr(op, name)) for name in fields}))
    return [emit.cast(new, dtype(old)) for new, old in zip(results, op.results, strict=True)]


def in_float32(op: Op, emit: onnx.Builder) -> list[Value] | None:
    """The op computed in float32 if its floats are narrower, else None.

    A formula of several ops would lose too much in 16 bits. So the op and whatever replaces it are
    also marked to stay in float32 on devices that default to 16.
    """
    op.keep_full_precision()
    emit.keeps_full_precision = True
    element = dtype(op.operands[0])
    return computed_in(FLOAT32, op, emit) if element.is_float and element.bits < 32 else None


def polynomial(emit: onnx.Builder, x: Value, coefficients: Sequence[float]) -> Value:
    """The coefficients start with the constant term."""
    total = emit.like(coefficients[-1], x)
    for coefficient in reversed(coefficients[:-1]):
        total = emit.add(emit.mul(x, total), coefficient)
    return total


def logarithm(emit: onnx.Builder, x: Value) -> Value:
    """Right for infinity and NaN too, which runtimes' vector code turns into numbers."""
    return emit.where(emit.less(x, math.inf), emit(onnx.Log(x)), x)


def keeping_nan(emit: onnx.Builder, x: Value, result: Value) -> Value:
    return emit.where(emit(onnx.IsNaN(x)), x, result)


def negated_where(emit: onnx.Builder, condition: Value, x: Value) -> Value:
    return emit.where(condition, emit(onnx.Neg(x)), x)


class _Comparing(Arithmetic, Protocol):
    def is_negative(self, x: Value) -> Value: ...


def from_start(emit: _Comparing, index: Value, length: Operand) -> Value:
    """Indices that count from the end when negative, as ones that do not. For any builder."""
    return emit.add(index, emit.mul(emit.is_negative(index), length))


def positions(emit: onnx.Builder, count: Dim, to: DType, axes_after: int) -> Value:
    """0, 1, 2 and so on, shaped `[count]` followed by `axes_after` ones."""
    return emit.reshape(emit.arange(count, to), [count] + [1] * axes_after)


def extreme(element: DType, *, greatest: bool) -> float:
    if element.is_float:
        return math.inf if greatest else -math.inf
    return greatest if element is BOOL else element.bounds[greatest]
