"""Random numbers. Only the shape and the type of the operand matter."""

from dataclasses import KW_ONLY
from functools import cache

import numpy as np
from xdsl.ir import Attribute

from pycomp.dialects.core import Array, Value, dtype, require
from pycomp.dialects.onnx.base import OnnxOp

__all__ = ["Random", "RandomNormalLike", "RandomUniformLike"]


@cache
def _generator() -> "np.random.Generator":
    """The interpreter draws the same numbers in each process, so that calibrating does too."""
    return np.random.default_rng(0)


class Random(OnnxOp):
    repeatable = False
    input: Value
    _: KW_ONLY
    seed: float | None = None

    def infer(self) -> Attribute:
        require(dtype(self.input).is_float, "draws floats")
        return self.input.type


class RandomUniformLike(Random):
    name = "onnx.RandomUniformLike"
    _: KW_ONLY
    low: float = 0.0
    high: float = 1.0

    def evaluate(self, x: Array) -> Array:
        return np.asarray(self.low + (self.high - self.low) * _generator().random(x.shape))


class RandomNormalLike(Random):
    name = "onnx.RandomNormalLike"
    _: KW_ONLY
    mean: float = 0.0
    scale: float = 1.0

    def evaluate(self, x: Array) -> Array:
        return np.asarray(self.mean + self.scale * _generator().standard_normal(x.shape))
