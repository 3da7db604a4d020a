"""Functions of each element."""

from typing import Literal

from xdsl.ir import Attribute

from pycomp.dialects.core import BOOL, Value, broadcast, dtype, rank, require, shape, size, tensor
from pycomp.dialects.ngraph.base import Layer, boolean, floating, numeric, require_scalars

__all__ = [
    "Abs",
    "Acos",
    "Acosh",
    "Asin",
    "Asinh",
    "Atan",
    "Atanh",
    "BitwiseNot",
    "Ceiling",
    "Clamp",
    "Cos",
    "Cosh",
    "Elu",
    "Erf",
    "Exp",
    "FloatUnary",
    "Floor",
    "Gelu",
    "HSigmoid",
    "HSwish",
    "IsInf",
    "IsNaN",
    "Log",
    "LogicalNot",
    "Mish",
    "Negative",
    "PReLU",
    "ReLU",
    "Round",
    "Sigmoid",
    "Sign",
    "Sin",
    "Sinh",
    "SoftPlus",
    "SoftSign",
    "Sqrt",
    "Swish",
    "Tan",
    "Tanh",
    "Unary",
]


class Unary(Layer):
    data: Value

    def infer(self) -> Attribute:
        numeric(self.data)
        return self.data.type


class FloatUnary(Unary):
    def infer(self) -> Attribute:
        floating(*self.operands)
        return self.data.type


class Abs(Unary, opset=1):
    """The absolute value."""


class Negative(Unary, opset=1):
    """-x"""


class Sign(Unary, opset=1):
    """-1, 0 or 1."""


class ReLU(Unary, opset=1):
    """max(x, 0)"""


class Ceiling(FloatUnary, opset=1):
    """Rounds up."""


class Floor(FloatUnary, opset=1):
    """Rounds down."""


class Sqrt(FloatUnary, opset=1):
    """The square root."""


class Exp(FloatUnary, opset=1):
    """The exponential."""


class Log(FloatUnary, opset=1):
    """The natural logarithm."""


class Erf(FloatUnary, opset=1):
    """The error function."""


class Sigmoid(FloatUnary, opset=1):
    """1 / (1 + exp(-x))"""


class Sin(FloatUnary, opset=1):
    """The sine."""


class Cos(FloatUnary, opset=1):
    """The cosine."""


class Tan(FloatUnary, opset=1):
    """The tangent."""


class Asin(FloatUnary, opset=1):
    """The inverse sine."""


class Acos(FloatUnary, opset=1):
    """The inverse cosine."""


class Atan(FloatUnary, opset=1):
    """The inverse tangent."""


class Sinh(FloatUnary, opset=1):
    """The hyperbolic sine."""


class Cosh(FloatUnary, opset=1):
    """The hyperbolic cosine."""


class Tanh(FloatUnary, opset=1):
    """The hyperbolic tangent."""


class Asinh(FloatUnary, opset=4):
    """The inverse hyperbolic sine."""


class Acosh(FloatUnary, opset=4):
    """The inverse hyperbolic cosine."""


class Atanh(FloatUnary, opset=4):
    """The inverse hyperbolic tangent."""


class SoftPlus(FloatUnary, opset=4):
    """log(1 + exp(x))"""


class SoftSign(FloatUnary, opset=9):
    """x / (1 + abs(x))"""


class Mish(FloatUnary, opset=4):
    """x * tanh(softplus(x))"""


class HSwish(FloatUnary, opset=4):
    """x * clamp(x + 3, 0, 6) / 6"""


class HSigmoid(FloatUnary, opset=5):
    """clamp(x + 3, 0, 6) / 6"""


class Round(FloatUnary, opset=5):
    """Rounds to the nearest integer."""

    mode: Literal["half_to_even", "half_away_from_zero"]


class Clamp(Unary, opset=1):
    """Limits to a range."""

    min: float
    max: float

    def infer(self) -> Attribute:
        require(self.min <= self.max, "min must not exceed max")
        return super().infer()


class Elu(FloatUnary, opset=1):
    """x if positive, else alpha * (exp(x) - 1)."""

    alpha: float


class Gelu(FloatUnary, opset=7):
    """x times the normal distribution function of x."""

    approximation_mode: Literal["ERF", "TANH"]


class Swish(FloatUnary, opset=4):
    """x * sigmoid(beta * x)"""

    beta: Value | None = None

    def infer(self) -> Attribute:
        require_scalars(self.beta)
        return super().infer()


class PReLU(FloatUnary, opset=1):
    """x if positive, else slope * x."""

    slope: Value

    def infer(self) -> Attribute:
        # OpenVINO lays a shorter slope along the channels or the last axis, whichever fits.
        aligned = rank(self.slope) == rank(self.data) or size(self.slope) == 1
        require(aligned, "the slope must be one number or have the rank of the data")
        whole = broadcast(shape(self.data), shape(self.slope))
        require(len(whole) == rank(self.data), "the slope must broadcast to the data")
        return super().infer()


class IsNaN(Unary, opset=10):
    """Which elements are not a number."""

    def infer(self) -> Attribute:
        floating(self.data)
        return tensor(BOOL, shape(self.data))


class IsInf(Unary, opset=10):
    """Which elements are infinite."""

    detect_negative: bool = True
    detect_positive: bool = True

    def infer(self) -> Attribute:
        floating(self.data)
        return tensor(BOOL, shape(self.data))


class LogicalNot(Unary, opset=1):
    """not x"""

    def infer(self) -> Attribute:
        return tensor(boolean(self.data), shape(self.data))


class BitwiseNot(Unary, opset=13):
    """~x"""

    def infer(self) -> Attribute:
        require(dtype(self.data).is_integer, "needs integers")
        return super().infer()
