"""Activation functions."""

import math
from dataclasses import KW_ONLY
from typing import Literal

import numpy as np
from xdsl.ir import Attribute

from pycomp.dialects.core import Array, Axis, Value, dtype, require, shape, tensor
from pycomp.dialects.core.shapes import unify_shapes
from pycomp.dialects.onnx.base import OnnxOp
from pycomp.dialects.onnx.elementwise import NUMBERS, Binary, Unary, erf, in_pieces

__all__ = [
    "Elu",
    "Gelu",
    "HardSigmoid",
    "HardSwish",
    "LeakyRelu",
    "LogSoftmax",
    "Mish",
    "Normalizing",
    "PRelu",
    "Relu",
    "Selu",
    "Sigmoid",
    "Softmax",
    "Softplus",
    "Softsign",
    "Swish",
]


def sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def softmax(x: Array, axis: int) -> Array:
    powers = _minus_maximum(x, axis)
    np.exp(powers, out=powers)
    powers /= powers.sum(axis, keepdims=True)
    return powers


def _minus_maximum(x: Array, axis: int) -> Array:
    return x - x.max(axis, keepdims=True, initial=-np.inf)


class Relu(Unary):
    name = "onnx.Relu"
    kinds = NUMBERS

    def evaluate(self, x: Array) -> Array:
        return np.maximum(x, 0)


class LeakyRelu(Unary):
    name = "onnx.LeakyRelu"
    _: KW_ONLY
    alpha: float = 0.01

    def evaluate(self, x: Array) -> Array:
        return np.where(x < 0, self.alpha * x, x)


class PRelu(Binary):
    """`b` is the slope. It broadcasts to `a` from the last axis."""

    name = "onnx.PRelu"
    kinds = NUMBERS

    def infer(self) -> Attribute:
        unify_shapes(shape(self.a), shape(super().infer()), "the input's and the result's shapes")
        return self.a.type

    def evaluate(self, x: Array, slope: Array) -> Array:
        return np.where(x < 0, slope * x, x)


class Elu(Unary):
    name = "onnx.Elu"
    _: KW_ONLY
    alpha: float = 1.0

    def evaluate(self, x: Array) -> Array:
        return np.where(x < 0, self.alpha * np.expm1(x), x)


class Selu(Unary):
    name = "onnx.Selu"
    _: KW_ONLY
    alpha: float = 1.6732632
    gamma: float = 1.050701

    def evaluate(self, x: Array) -> Array:
        return self.gamma * np.where(x < 0, self.alpha * np.expm1(x), x)


class Sigmoid(Unary):
    name = "onnx.Sigmoid"
    function = sigmoid


class HardSigmoid(Unary):
    name = "onnx.HardSigmoid"
    _: KW_ONLY
    alpha: float = 0.2
    beta: float = 0.5

    def evaluate(self, x: Array) -> Array:
        return np.clip(self.alpha * x + self.beta, 0, 1)


class HardSwish(Unary):
    name = "onnx.HardSwish"

    def evaluate(self, x: Array) -> Array:
        return in_pieces(lambda x: x * (x / 6 + 0.5).clip(0, 1), x)


class Swish(Unary):
    name = "onnx.Swish"
    _: KW_ONLY
    alpha: float = 1.0

    def evaluate(self, x: Array) -> Array:
        return in_pieces(lambda x: x * sigmoid(self.alpha * x), x)


class Gelu(Unary):
    name = "onnx.Gelu"
    _: KW_ONLY
    approximate: Literal["none", "tanh"] = "none"

    def evaluate(self, x: Array) -> Array:
        return in_pieces(self._formula, x)

    def _formula(self, x: Array) -> Array:
        if self.approximate == "tanh":
            return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
        return x / 2 * (1 + erf(x / math.sqrt(2)))


class Softplus(Unary):
    name = "onnx.Softplus"

    def evaluate(self, x: Array) -> Array:
        return np.logaddexp(x, 0)


class Softsign(Unary):
    name = "onnx.Softsign"

    def evaluate(self, x: Array) -> Array:
        return x / (1 + abs(x))


class Mish(Unary):
    name = "onnx.Mish"

    def evaluate(self, x: Array) -> Array:
        return x * np.tanh(np.logaddexp(x, 0))


class Normalizing(OnnxOp):
    input: Value
    _: KW_ONLY
    axis: Axis = -1

    def infer(self) -> Attribute:
        require(dtype(self.input).is_float and self.axis >= 0, "takes floats")
        return tensor(dtype(self.input), shape(self.input))


class Softmax(Normalizing):
    name = "onnx.Softmax"

    def evaluate(self, x: Array) -> Array:
        return softmax(x, self.axis)


class LogSoftmax(Normalizing):
    name = "onnx.LogSoftmax"

    def evaluate(self, x: Array) -> Array:
        shifted = _minus_maximum(x.astype(np.float64), self.axis)
        return shifted - np.log(np.exp(shifted).sum(self.axis, keepdims=True))
