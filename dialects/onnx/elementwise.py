"""What ops that work element by element share, and those that choose or convert elements."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np
from xdsl.ir import Attribute

from pycomp.dialects.core import (
    BOOL,
    FLOAT64,
    Array,
    CastOp,
    DType,
    TensorData,
    Value,
    broadcast,
    common_dtype,
    dtype,
    rank,
    require,
    shape,
    tensor,
)
from pycomp.dialects.core.dims import maximum, minimum
from pycomp.dialects.onnx.base import OnnxOp

__all__ = ["Binary", "Cast", "Clip", "Elementwise", "Unary", "Where"]

Function = Callable[..., Any]
FLOATS = ("float",)
INTEGERS = ("int", "uint")
NUMBERS = FLOATS + INTEGERS
ANY = (*NUMBERS, "bool", "complex", "string")
_PIECE = 1 << 15
"""How many elements `in_pieces` takes at a time, so that the temporaries fit in the cache."""
_ERF = (1.4185677e-7, -5.66855e-6, 8.763774e-5, -6.197856e-4, -1.9182982e-4, 0.102769054, 1.1283792)
"""The coefficients of P, highest first, where erf(x) = tanh(x P(x²)) to a relative 1e-7."""


def erf(x: Array) -> Array:
    """numpy has none, and Python's is too slow for the activations of a float32 model."""
    if x.dtype != np.float32:
        return np.fromiter(map(math.erf, x.flat), np.float64, x.size).reshape(x.shape)
    square = x * x
    total = _ERF[0] * square
    for coefficient in _ERF[1:-1]:
        total += coefficient
        total *= square
    return np.asarray(np.tanh(x * (total + _ERF[-1])))


def in_pieces(function: Callable[[Array], Array], x: Array) -> Array:
    """`function(x)`, for an elementwise formula of many steps, with its temporaries in cache."""
    flat, y = x.reshape(-1), np.empty(x.size, x.dtype)
    for start in range(0, x.size, _PIECE):
        y[start : start + _PIECE] = function(flat[start : start + _PIECE])
    return y.reshape(x.shape)


def on_sizes(function: Function, a: Array, b: Array) -> Array | None:
    """Apply a function of two sizes to each pair; None unless it can tell for all."""
    results = np.asarray(np.frompyfunc(function, 2, 1)(a, b), object)
    return None if any(result is None for result in results.flat) else results


class Elementwise(OnnxOp):
    """An op that is applied element by element, with broadcasting."""

    kinds: ClassVar[tuple[str, ...]] = FLOATS
    function: ClassVar[Function]

    def element_type(self, *operands: Value | None) -> DType:
        element = common_dtype(*operands)
        if element.kind not in self.kinds:
            require(False, f"does not take {element} operands")
        return element

    def evaluate(self, *arrays: Any, **_: Any) -> Array:
        return type(self).function(*arrays)


class Unary(Elementwise):
    input: Value

    def infer(self) -> Attribute:
        return tensor(self.element_type(self.input), shape(self.input))


class Binary(Elementwise):
    a: Value
    b: Value

    def infer(self) -> Attribute:
        return tensor(self.element_type(self.a, self.b), broadcast(shape(self.a), shape(self.b)))


class Where(Elementwise):
    name = "onnx.Where"
    kinds = ANY
    only_selects = True
    function = np.where
    condition: Value
    x: Value
    y: Value

    def infer(self) -> Attribute:
        require(dtype(self.condition) is BOOL, "the condition must be bool")
        return tensor(self.element_type(self.x, self.y), broadcast(*map(shape, self.operands)))

    def evaluate_sizes(self, condition: Array, x: Array, y: Array) -> Array:
        return np.where(condition.astype(bool), x, y)


class Clip(Elementwise):
    """Where the bounds cross, `max` wins."""

    name = "onnx.Clip"
    kinds = NUMBERS
    only_selects = True
    input: Value
    min: Value | None = None
    max: Value | None = None

    def infer(self) -> Attribute:
        require(all(rank(bound) == 0 for bound in self.operands[1:]), "bounds must be scalars")
        return tensor(self.element_type(*self.operands), shape(self.input))

    def evaluate(self, x: Array, low: Array | None, high: Array | None) -> Array:
        x = x if low is None else np.maximum(x, low)
        return x if high is None else np.minimum(x, high)

    def evaluate_sizes(self, x: Array, low: Array | None, high: Array | None) -> Array | None:
        raised = x if low is None else on_sizes(maximum, x, low)
        return raised if high is None or raised is None else on_sizes(minimum, raised, high)

    def unchanged_operand(self) -> Value | None:
        return self.input if len(self.operands) == 1 else None


class Cast(Elementwise, CastOp):
    name = "onnx.Cast"
    input: Value
    _: KW_ONLY
    to: DType
    saturate: bool = True
    """For 8-bit floats: whether what is too large becomes the largest value."""

    def infer(self) -> Attribute:
        return tensor(self.to, shape(self.input))

    @property
    def is_plain(self) -> bool:
        return not (self.saturate and self.to.is_float and self.to.bits == 8)

    def evaluate(self, x: Array) -> Array:
        return x if self.is_plain else np.clip(x.astype(np.float64), *self.to.bounds)

    def evaluate_sizes(self, x: Array) -> Array | None:
        return x if self.to.is_integer and self.to.bits >= 32 else None

    def converted(self, data: TensorData) -> TensorData:
        if not self.is_plain:
            data = data.astype(FLOAT64).clip(*self.to.bounds)
        return data.astype(self.to)

    defer = converted

    def unchanged_operand(self) -> Value | None:
        return self.input if dtype(self.input) is self.to else None
