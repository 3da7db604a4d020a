"""Matrix products."""

import math
from dataclasses import KW_ONLY

from xdsl.ir import Attribute

from pycomp.dialects.core import Array, Value, broadcast, common_dtype, rank, require, shape, tensor
from pycomp.dialects.core.shapes import matmul_shape, unify_shapes
from pycomp.dialects.onnx.base import OnnxOp

__all__ = ["Gemm", "MatMul"]


class MatMul(OnnxOp):
    name = "onnx.MatMul"
    a: Value
    b: Value

    def infer(self) -> Attribute:
        return tensor(common_dtype(self.a, self.b), matmul_shape(shape(self.a), shape(self.b)))

    def evaluate(self, a: Array, b: Array) -> Array:
        if a.ndim > 2 and b.ndim == 2:  # one large product is faster than one for each matrix
            rows = a.reshape(math.prod(a.shape[:-1]), a.shape[-1])
            return (rows @ b).reshape(*a.shape[:-1], b.shape[1])
        return a @ b


class Gemm(OnnxOp):
    name = "onnx.Gemm"
    a: Value
    b: Value
    c: Value | None = None
    _: KW_ONLY
    alpha: float = 1.0
    beta: float = 1.0
    trans_a: bool = False
    trans_b: bool = False

    def infer(self) -> Attribute:
        require(rank(self.a) == rank(self.b) == 2, "multiplies two matrices")
        a, b = shape(self.a), shape(self.b)
        dims = matmul_shape(a[::-1] if self.trans_a else a, b[::-1] if self.trans_b else b)
        if self.c is not None:
            unify_shapes(dims, broadcast(dims, shape(self.c)), "the product's and the sum's shapes")
        return tensor(common_dtype(*self.operands), dims)

    def evaluate(self, a: Array, b: Array, c: Array | None) -> Array:
        result = (a.T if self.trans_a else a) @ (b.T if self.trans_b else b)
        result = result if self.alpha == 1 else self.alpha * result
        if c is None or self.beta == 0:
            return result
        return result + (c if self.beta == 1 else self.beta * c)
