"""Ops that belong to no family."""

from dataclasses import KW_ONLY

import numpy as np
from xdsl.ir import Attribute

from pycomp.dialects.core import Array, DType, Value, dtype, rank, require, shape, supported, tensor
from pycomp.dialects.core.shapes import unify
from pycomp.dialects.onnx.base import OnnxOp

__all__ = ["BitCast", "Det"]


class BitCast(OnnxOp):
    name = "onnx.BitCast"
    only_selects = True
    input: Value
    _: KW_ONLY
    to: DType

    def infer(self) -> Attribute:
        require(dtype(self.input).bits == self.to.bits, "both types must have the same width")
        supported(self.to.bits >= 8, "types narrower than a byte are not supported")
        return tensor(self.to, shape(self.input))

    def evaluate(self, x: Array) -> Array:
        return x.view(self.to.numpy)

    def unchanged_operand(self) -> Value | None:
        return self.input if dtype(self.input) is self.to else None


class Det(OnnxOp):
    name = "onnx.Det"
    x: Value

    def infer(self) -> Attribute:
        require(dtype(self.x).is_float and rank(self.x) >= 2, "takes matrices of floats")
        *batch, rows, columns = shape(self.x)
        unify(rows, columns, "the numbers of rows and columns")
        return tensor(dtype(self.x), batch)

    def evaluate(self, x: Array) -> Array:
        return np.linalg.det(x)
