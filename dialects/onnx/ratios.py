"""Sizes that an exporter computes in floats or booleans, as in `ceil(height / 2)`.

Such a value is traced back to symbolic sizes, as an exact ratio of two. float32 rounds a quotient,
but never across an integer while sizes stay below 2**23. So an inexact quotient is followed only
through ops that preserve this, up to its Floor, Ceil or Cast.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pycomp.dialects.core import (
    BOOL,
    FLOAT32,
    Array,
    Dim,
    TensorData,
    Unsupported,
    Value,
    constant,
    dtype,
    is_static,
    known,
    producer,
    size,
    supported,
)
from pycomp.dialects.core.dims import BILLION, at_least, maximum, minimum, scaled, truncated
from pycomp.dialects.onnx import binary, unary
from pycomp.dialects.onnx.base import OnnxOp, listed
from pycomp.dialects.onnx.constants import MAX_SIZES, Sizes
from pycomp.dialects.onnx.elementwise import Cast, Clip, Where
from pycomp.dialects.onnx.movement import Concat, Movement, Pad

MAX_DENOMINATOR = 256
"""The largest denominator of a float that is treated as exact: 0.75 is, and 0.7 is not."""
_MAX_OPS = 32
_NOT_OF_SIZES = "does not follow from sizes"


@dataclass(frozen=True)
class Ratio:
    numerator: Dim
    denominator: Dim = 1
    """Never negative."""

    @property
    def is_exact(self) -> bool:
        """Whether a float holds it without rounding."""
        return self.denominator in (2**n for n in range(MAX_DENOMINATOR.bit_length()))

    def __neg__(self) -> Ratio:
        return Ratio(-self.numerator, self.denominator)

    def __add__(self, other: Ratio) -> Ratio:
        is_shift = 1 in (self.denominator, other.denominator)
        supported(is_shift or (self.is_exact and other.is_exact), _NOT_OF_SIZES)
        a, b, denominator = self._common_denominator(other)
        return _reduced(a + b, denominator)

    def __sub__(self, other: Ratio) -> Ratio:
        return self + -other

    def __mul__(self, other: Ratio) -> Ratio:
        result = _reduced(self.numerator * other.numerator, self.denominator * other.denominator)
        supported(self.is_exact and other.is_exact and result.is_exact, _NOT_OF_SIZES)
        return result

    def __truediv__(self, other: Ratio) -> Ratio:
        a, b, _ = self._common_denominator(other)
        supported(self.is_exact and other.is_exact and b != 0 and at_least(b, 0), _NOT_OF_SIZES)
        return _reduced(a, b)

    def floor(self) -> Ratio:
        return Ratio(self.numerator // self.denominator)

    def ceil(self) -> Ratio:
        return Ratio((self.numerator + self.denominator - 1) // self.denominator)

    def max(self, other: Ratio) -> Ratio:
        a, b, denominator = self._common_denominator(other)
        return _reduced(maximum(a, b), denominator)

    def min(self, other: Ratio) -> Ratio:
        a, b, denominator = self._common_denominator(other)
        return _reduced(minimum(a, b), denominator)

    def exceeds(self, other: Ratio) -> Ratio:
        """1 or 0."""
        return Ratio(minimum(maximum((self - other).numerator, 0), 1))

    def differs(self, other: Ratio) -> Ratio:
        return self.exceeds(other) + other.exceeds(self)

    def _common_denominator(self, other: Ratio) -> tuple[Dim, Dim, Dim]:
        """Both numerators over a common denominator, and that denominator."""
        if self.denominator == other.denominator:
            return self.numerator, other.numerator, self.denominator
        a, b = self.numerator * other.denominator, other.numerator * self.denominator
        return a, b, self.denominator * other.denominator


def _reduced(numerator: Dim, denominator: Dim) -> Ratio:
    terms = (
        [dim] if isinstance(dim, int) else dim.terms.values() for dim in (numerator, denominator)
    )
    common = math.gcd(*(coefficient for each in terms for coefficient in each))
    return Ratio(numerator // common, denominator // common)


def _where(condition: Ratio, x: Ratio, y: Ratio) -> Ratio:
    """Declines if the result might be -1, which Reshape would not recognize in a symbolic size."""
    supported(isinstance(condition.numerator, int) or Ratio(-1) not in (x, y), _NOT_OF_SIZES)
    return y + condition * (x - y)


def _clip(x: Ratio, low: Ratio | None, high: Ratio | None) -> Ratio:
    x = x.max(low) if low else x
    return x.min(high) if high else x


_ZERO, _ONE = Ratio(0), Ratio(1)
_FUNCTIONS: dict[type[OnnxOp], Callable[..., Ratio]] = {
    binary.Add: Ratio.__add__,
    binary.Sub: Ratio.__sub__,
    binary.Mul: Ratio.__mul__,
    binary.Div: Ratio.__truediv__,
    binary.Min: Ratio.min,
    binary.Max: Ratio.max,
    binary.And: Ratio.min,
    binary.Or: Ratio.max,
    binary.Xor: Ratio.differs,
    binary.Greater: Ratio.exceeds,
    binary.Less: lambda a, b: b.exceeds(a),
    binary.GreaterOrEqual: lambda a, b: _ONE - b.exceeds(a),
    binary.LessOrEqual: lambda a, b: _ONE - a.exceeds(b),
    binary.Equal: lambda a, b: _ONE - a.differs(b),
    unary.Not: lambda a: _ONE - a,
    unary.Neg: Ratio.__neg__,
    unary.Floor: Ratio.floor,
    unary.Ceil: Ratio.ceil,
    Where: _where,
    Clip: _clip,
}


def floor_of_product(size: Dim, factor: float) -> Dim:
    """A size times a positive float32, as float32 computes it, rounded down."""
    if (ratio := Ratio(*factor.as_integer_ratio())).is_exact:
        return size * ratio.numerator // ratio.denominator
    billionths = round(float(str(np.float32(factor))) * BILLION)
    supported(np.float32(billionths / BILLION) == factor, _NOT_OF_SIZES)
    return scaled(size, billionths)


def count_of_steps(start: Value, limit: Value, delta: Value) -> Dim | None:
    """The length of a Range, which may come out negative, if it follows from sizes."""
    try:
        first, last, step = (_Trace().of(each).item() for each in (start, limit, delta))
        falls = at_least(0, step.numerator)
        steps: Ratio = (first - last) / -step if falls else (last - first) / step
    except Unsupported:
        return None
    return steps.ceil().numerator


def whole_results(op: OnnxOp) -> Array | None:
    """The sizes that an op with an integer result gives, if they follow from sizes."""
    try:
        found = _Trace().through(op)[0]
    except Unsupported:
        return None
    return _each(lambda ratio: ratio.numerator, found)


class _Trace:
    def __init__(self) -> None:
        self._found: dict[Value, Array] = {}
        self._ops_left = _MAX_OPS

    def of(self, value: Value) -> Array:
        if value not in self._found:
            supported(is_static(value) and size(value) <= MAX_SIZES, _NOT_OF_SIZES)
            if (data := constant(value)) is not None:
                supported(dtype(value).kind not in ("string", "complex"), _NOT_OF_SIZES)
                self._found[value] = _each(_of_number, data.array())
            elif sizes := producer(value, Sizes):
                self._found[value] = _each(Ratio, sizes.array())
            elif (op := producer(value, OnnxOp)) and not dtype(value).is_integer:
                self._found.update(zip(op.results, self.through(op), strict=True))
            else:
                raise Unsupported(_NOT_OF_SIZES)
        return self._found[value]

    def through(self, op: OnnxOp) -> list[Array]:
        self._ops_left -= 1
        supported(self._ops_left >= 0 and op.results, _NOT_OF_SIZES)
        element = dtype(op.results[0])
        supported(element is BOOL or element.bits >= 32, _NOT_OF_SIZES)
        rounds_down = isinstance(op, unary.Floor) or (isinstance(op, Cast) and element.is_integer)
        if rounds_down and (product := _rounded_product(op.operands[0])):
            sizes, factors = product
            return [_each(_scaled, self.of(sizes), factors.array())]
        if isinstance(op, Cast):
            return [_each(lambda ratio: _cast(ratio, op), self.of(op.input))]
        if function := _FUNCTIONS.get(type(op)):
            return [_each(function, *op.by_slot([self.of(each) for each in op.operands]))]
        supported(isinstance(op, Movement | Concat) and not isinstance(op, Pad), _NOT_OF_SIZES)
        moved = len(op.operands) if isinstance(op, Concat) else 1
        arrays = [self.of(each) for each in op.operands[:moved]]
        arrays += [known(each, "its places").array() for each in op.operands[moved:]]
        results = listed(op.evaluate(*op.by_slot(arrays)))
        return [np.asarray(each, object) for each in results]


def _rounded_product(value: Value) -> tuple[Value, TensorData] | None:
    """The operands of a product with a constant such as 0.7, which no `Ratio` holds."""
    if dtype(value) is FLOAT32 and (op := producer(value, binary.Mul)):
        for sizes, factors in ((op.a, constant(op.b)), (op.b, constant(op.a))):
            if (
                factors
                and factors.size <= MAX_SIZES
                and np.any(factors.array() * MAX_DENOMINATOR % 1)
            ):
                return sizes, factors
    return None


def _scaled(ratio: Ratio, factor: float) -> Ratio:
    is_size = ratio.denominator == 1 and at_least(ratio.numerator, 0)
    supported(is_size and 0 < factor < math.inf, _NOT_OF_SIZES)
    return Ratio(floor_of_product(ratio.numerator, float(factor)))


def _cast(ratio: Ratio, op: Cast) -> Ratio:
    if op.to is BOOL:
        return ratio.differs(_ZERO)
    return Ratio(truncated(ratio.numerator, ratio.denominator)) if op.to.is_integer else ratio


def _of_number(number: float) -> Ratio:
    supported(math.isfinite(number), _NOT_OF_SIZES)
    ratio = Ratio(*(number + 0).as_integer_ratio())
    supported(ratio.is_exact and abs(number) <= 2**24, _NOT_OF_SIZES)
    return ratio


def _each(function: Callable[..., object], *arrays: Array | None) -> Array:
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)
