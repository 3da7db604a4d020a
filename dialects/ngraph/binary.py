"""Functions of two or three elements, broadcast as in numpy."""

from typing import Literal

from xdsl.ir import Attribute

from pycomp.dialects.core import BOOL, DType, Value, broadcast, common_dtype, require, shape, tensor
from pycomp.dialects.ngraph.base import Layer, boolean, element, numeric

__all__ = [
    "Add",
    "Binary",
    "Bitwise",
    "BitwiseAnd",
    "BitwiseLeftShift",
    "BitwiseOr",
    "BitwiseRightShift",
    "BitwiseXor",
    "Comparison",
    "Divide",
    "Equal",
    "FloorMod",
    "Greater",
    "GreaterEqual",
    "Less",
    "LessEqual",
    "Logical",
    "LogicalAnd",
    "LogicalOr",
    "LogicalXor",
    "Maximum",
    "Minimum",
    "Mod",
    "Multiply",
    "NotEqual",
    "Power",
    "Select",
    "Subtract",
]


class Binary(Layer):
    a: Value
    b: Value
    auto_broadcast: Literal["numpy"] = "numpy"

    def result_dtype(self) -> DType:
        return numeric(self.a, self.b)

    def infer(self) -> Attribute:
        return tensor(self.result_dtype(), broadcast(shape(self.a), shape(self.b)))


class Comparison(Binary):
    def result_dtype(self) -> DType:
        element(common_dtype(self.a, self.b))
        return BOOL


class Logical(Binary):
    def result_dtype(self) -> DType:
        return boolean(self.a, self.b)


class Bitwise(Binary):
    def result_dtype(self) -> DType:
        type = numeric(self.a, self.b)
        require(type.is_integer, "needs integers")
        return type


class Add(Binary, opset=1):
    """a + b"""

    commutative = True


class Subtract(Binary, opset=1):
    """a - b"""


class Multiply(Binary, opset=1):
    """a * b"""

    commutative = True


class Divide(Binary, opset=1):
    """a / b. Integers round down with `m_pythondiv`, else toward zero."""

    m_pythondiv: bool = False


class Power(Binary, opset=1):
    """a ** b"""


class Minimum(Binary, opset=1):
    """The lesser of a and b."""


class Maximum(Binary, opset=1):
    """The greater of a and b."""


class Mod(Binary, opset=1):
    """The remainder, with the sign of a."""


class FloorMod(Binary, opset=1):
    """The remainder, with the sign of b."""


class Equal(Comparison, opset=1):
    """a == b"""


class NotEqual(Comparison, opset=1):
    """a != b"""


class Less(Comparison, opset=1):
    """a < b"""


class LessEqual(Comparison, opset=1):
    """a <= b"""


class Greater(Comparison, opset=1):
    """a > b, and on the CPU also true for NaN."""


class GreaterEqual(Comparison, opset=1):
    """a >= b, and on the CPU also true for NaN."""


class LogicalAnd(Logical, opset=1):
    """a and b"""


class LogicalOr(Logical, opset=1):
    """a or b"""


class LogicalXor(Logical, opset=2):
    """a != b, of booleans."""


class BitwiseAnd(Bitwise, opset=13):
    """a & b"""


class BitwiseOr(Bitwise, opset=13):
    """a | b"""


class BitwiseXor(Bitwise, opset=13):
    """a ^ b"""


class BitwiseLeftShift(Bitwise, opset=15):
    """a << b, with b taken modulo 32."""


class BitwiseRightShift(Bitwise, opset=15):
    """a >> b, keeping the sign, with b taken modulo 32."""


class Select(Layer, opset=1):
    """a where the condition holds, else b."""

    condition: Value
    a: Value
    b: Value
    auto_broadcast: Literal["numpy"] = "numpy"

    def infer(self) -> Attribute:
        boolean(self.condition)
        return tensor(element(common_dtype(self.a, self.b)), broadcast(*map(shape, self.operands)))
