"""Running sums and products along an axis."""

from dataclasses import KW_ONLY
from typing import ClassVar

import numpy as np
from xdsl.ir import Attribute

from pycomp.dialects.core import Array, Axis, Value, require
from pycomp.dialects.onnx.base import OnnxOp

__all__ = ["CumProd", "CumSum", "Cumulative", "LogCumSumExp"]


class Cumulative(OnnxOp):
    """`exclusive` leaves each element out of its own result; `reverse` runs from the end."""

    function: ClassVar[np.ufunc]
    x: Value
    _: KW_ONLY
    axis: Axis
    exclusive: bool = False
    reverse: bool = False

    def infer(self) -> Attribute:
        require(self.axis >= 0, "needs an axis")
        return self.x.type

    def evaluate(self, x: Array) -> Array:
        direction = slice(None, None, -1 if self.reverse else 1)
        rows = np.moveaxis(x, self.axis, 0)[direction]
        running = self.function.accumulate(rows, 0, np.float64 if x.dtype.kind == "f" else x.dtype)
        if self.exclusive:
            start = np.full_like(running[:1], self.function.identity)
            running = np.concatenate([start, running[:-1]])
        return np.moveaxis(running[direction], 0, self.axis)


class CumSum(Cumulative):
    name = "onnx.CumSum"
    function = np.add


class CumProd(Cumulative):
    name = "onnx.CumProd"
    function = np.multiply


class LogCumSumExp(Cumulative):
    name = "onnx.LogCumSumExp"
    function = np.logaddexp
