"""Arithmetic, comparisons and logic on two operands."""

import operator
from dataclasses import KW_ONLY
from typing import ClassVar, Literal

import numpy as np
from xdsl.ir import Attribute

from pycomp.dialects.core import (
    BOOL,
    Array,
    Dim,
    TensorData,
    shape,
    tensor,
)
from pycomp.dialects.core.dims import at_least, maximum, minimum, truncated
from pycomp.dialects.onnx.elementwise import ANY, INTEGERS, NUMBERS, Binary, Function, on_sizes

__all__ = [
    "Add",
    "And",
    "Arithmetic",
    "BitShift",
    "Bitwise",
    "BitwiseAnd",
    "BitwiseOr",
    "BitwiseXor",
    "Comparison",
    "Div",
    "Equal",
    "Greater",
    "GreaterOrEqual",
    "Less",
    "LessOrEqual",
    "Logical",
    "Max",
    "Min",
    "Mod",
    "Mul",
    "Or",
    "Pow",
    "Sub",
    "Xor",
]


class Arithmetic(Binary):
    kinds = NUMBERS
    on_weights: ClassVar[Function]

    def evaluate_sizes(self, a: Array, b: Array) -> Array | None:
        return np.asarray(self.evaluate(a, b), object)

    def defer(self, a: TensorData, b: TensorData) -> TensorData | None:
        return type(self).on_weights(a, b) if a.dtype.is_float else None


class Add(Arithmetic):
    name = "onnx.Add"
    commutative = True
    function = np.add
    on_weights = operator.add


class Sub(Arithmetic):
    name = "onnx.Sub"
    function = np.subtract
    on_weights = operator.sub


class Mul(Arithmetic):
    name = "onnx.Mul"
    commutative = True
    function = np.multiply
    on_weights = operator.mul


class Div(Arithmetic):
    """Integers divide toward zero."""

    name = "onnx.Div"
    on_weights = operator.truediv

    def evaluate(self, a: Array, b: Array) -> Array:
        return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b

    def evaluate_sizes(self, a: Array, b: Array) -> Array | None:
        return on_sizes(lambda x, y: truncated(x, y) if _can_divide(y) else None, a, b)


class Mod(Binary):
    """The remainder has the divisor's sign, or with `fmod` the dividend's."""

    name = "onnx.Mod"
    kinds = NUMBERS
    _: KW_ONLY
    fmod: bool = False

    def evaluate(self, a: Array, b: Array) -> Array:
        return np.fmod(a, b) if self.fmod else np.mod(a, b)

    def evaluate_sizes(self, a: Array, b: Array) -> Array | None:
        if self.fmod:
            return on_sizes(lambda x, y: x - truncated(x, y) * y if _can_divide(y) else None, a, b)
        return on_sizes(lambda x, y: x % y if y != 0 else None, a, b)


def _can_divide(size: Dim) -> bool:
    return size != 0 and at_least(size, 0)


class Pow(Binary):
    name = "onnx.Pow"
    kinds = NUMBERS

    def evaluate(self, a: Array, b: Array) -> Array:
        if a.dtype.kind == "f":
            return np.power(a, b)
        return np.where((b < 0) & (abs(a) != 1), 0, np.power(a, abs(b)))


class Min(Binary):
    name = "onnx.Min"
    commutative = True
    kinds = NUMBERS
    function = np.minimum
    only_selects = True

    def evaluate_sizes(self, a: Array, b: Array) -> Array | None:
        return on_sizes(minimum, a, b)


class Max(Binary):
    name = "onnx.Max"
    commutative = True
    kinds = NUMBERS
    function = np.maximum
    only_selects = True

    def evaluate_sizes(self, a: Array, b: Array) -> Array | None:
        return on_sizes(maximum, a, b)


class Comparison(Binary):
    kinds: ClassVar[tuple[str, ...]] = NUMBERS

    def infer(self) -> Attribute:
        return tensor(BOOL, shape(super().infer()))

    def evaluate_sizes(self, a: Array, b: Array) -> Array | None:
        return on_sizes(self._compare_sizes, a, b)

    def _compare_sizes(self, a: Dim, b: Dim) -> bool | None:
        """The outcome, if it is the same for every order that the two can be in."""
        ruled_out = {
            -1: at_least(a, b),
            0: at_least(a, b + 1) or at_least(b, a + 1),
            1: at_least(b, a),
        }
        outcomes = {bool(type(self).function(sign, 0)) for sign, no in ruled_out.items() if not no}
        return outcomes.pop() if len(outcomes) == 1 else None


class Equal(Comparison):
    name = "onnx.Equal"
    commutative = True
    kinds = ANY
    function = np.equal


class Less(Comparison):
    name = "onnx.Less"
    function = np.less


class LessOrEqual(Comparison):
    name = "onnx.LessOrEqual"
    function = np.less_equal


class Greater(Comparison):
    name = "onnx.Greater"
    function = np.greater


class GreaterOrEqual(Comparison):
    name = "onnx.GreaterOrEqual"
    function = np.greater_equal


class Logical(Binary):
    kinds = ("bool",)


class And(Logical):
    name = "onnx.And"
    commutative = True
    function = np.logical_and


class Or(Logical):
    name = "onnx.Or"
    commutative = True
    function = np.logical_or


class Xor(Logical):
    name = "onnx.Xor"
    commutative = True
    function = np.logical_xor


class Bitwise(Binary):
    kinds = INTEGERS


class BitwiseAnd(Bitwise):
    name = "onnx.BitwiseAnd"
    commutative = True
    function = np.bitwise_and


class BitwiseOr(Bitwise):
    name = "onnx.BitwiseOr"
    commutative = True
    function = np.bitwise_or


class BitwiseXor(Bitwise):
    name = "onnx.BitwiseXor"
    commutative = True
    function = np.bitwise_xor


class BitShift(Bitwise):
    name = "onnx.BitShift"
    _: KW_ONLY
    direction: Literal["LEFT", "RIGHT"]

    def evaluate(self, a: Array, b: Array) -> Array:
        return np.left_shift(a, b) if self.direction == "LEFT" else np.right_shift(a, b)
