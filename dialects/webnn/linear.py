"""Matrix products."""

from xdsl.ir import Attribute

from pycomp.dialects.core import Value, common_dtype, require
from pycomp.dialects.core.dims import may_equal
from pycomp.dialects.core.shapes import matmul_shape
from pycomp.dialects.webnn.base import FLOATS, WebNNOp, operand, require_broadcasts

__all__ = ["Gemm", "Matmul"]


class Matmul(WebNNOp):
    name = "webnn.matmul"
    a: Value
    b: Value

    def infer(self) -> Attribute:
        a, b = self.takes(self.a, FLOATS), self.takes(self.b, FLOATS)
        require(min(len(a), len(b)) >= 2, "needs matrices")
        return operand(common_dtype(self.a, self.b), matmul_shape(a, b))


class Gemm(WebNNOp):
    """alpha * a @ b + beta * c"""

    name = "webnn.gemm"
    a: Value
    b: Value
    c: Value | None = None
    alpha: float = 1.0
    beta: float = 1.0
    a_transpose: bool = False
    b_transpose: bool = False

    def infer(self) -> Attribute:
        a, b = self.takes(self.a, FLOATS, 2), self.takes(self.b, FLOATS, 2)
        rows, inner = a[::-1] if self.a_transpose else a
        depth, columns = b[::-1] if self.b_transpose else b
        require(may_equal(inner, depth), f"the inner sizes must be equal, not {inner} and {depth}")
        if self.c is not None:
            require_broadcasts(self.takes(self.c), (rows, columns), "c")
        return operand(common_dtype(self.a, self.b, self.c), (rows, columns))
