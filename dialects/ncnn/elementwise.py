"""Layers that work on each element by itself."""

import math
from collections.abc import Iterator
from typing import Annotated, Literal, TypeAlias, get_args

from xdsl.ir import Attribute

from pycomp.dialects.core import FLOAT32, INT32, Need, Value, broadcast, dtype, rank, require, shape
from pycomp.dialects.core.dims import symbols
from pycomp.dialects.ncnn.base import (
    FLT_MAX,
    MAX_RANK,
    Id,
    Layer,
    OptionalRaw,
    Params,
    Raw,
    blob,
    floats,
    require_length,
)
from pycomp.dialects.ncnn.releases import MAY_2026

# fmt: off
_LaterBinaryKind: TypeAlias = Literal["fmod", "rfmod", "logaddexp"]
BinaryKind: TypeAlias = Literal[
    "add", "sub", "mul", "div", "max", "min", "pow", "rsub", "rdiv", "rpow", "atan2", "ratan2",
    _LaterBinaryKind,
]
_LaterUnaryKind: TypeAlias = Literal[
    "sign", "expm1", "sinh", "asinh", "cosh", "acosh", "atanh", "log1p",
]
UnaryKind: TypeAlias = Literal[
    "abs", "neg", "floor", "ceil", "square", "sqrt", "rsqrt", "exp", "log", "sin", "cos", "tan",
    "asin", "acos", "atan", "reciprocal", "tanh", "log10", "round", "trunc", _LaterUnaryKind,
]
# fmt: on


class BinaryOp(Layer):
    """Takes a second blob or a scalar. At equal ranks it broadcasts as numpy does."""

    name = "ncnn.BinaryOp"
    a: Value
    b: Value | None = None
    kind: Annotated[BinaryKind, Id(0, BinaryKind)] = "add"
    scalar: Annotated[float | None, Id(2)] = None

    def infer(self) -> Attribute:
        require((self.b is None) != (self.scalar is None), "needs a second operand or a scalar")
        dims = floats(self.a)
        if self.b is None:
            require(math.isfinite(self.scalar or 0), "the scalar must be finite")
            return blob(dims)
        return blob(broadcast(dims, floats(self.b, len(dims))))

    def implied_params(self) -> Params:
        return {1: self.b is None}

    def needs(self) -> Iterator[Need]:
        if self.kind in get_args(_LaterBinaryKind):
            yield Need(MAY_2026, f"BinaryOp's {self.kind}")


class Pointwise(Layer):
    x: Value

    def infer(self) -> Attribute:
        return blob(floats(self.x))


class ByPlanes(Layer):
    """A layer that older releases apply only to the first depth slice of a 4-D blob."""

    x: Value

    def needs(self) -> Iterator[Need]:
        if rank(self.x) == MAX_RANK:
            feature = f"{self.name.removeprefix('ncnn.')} of four axes"
            yield Need(MAY_2026, feature, symbols(shape(self.x)))


class UnaryOp(Pointwise):
    name = "ncnn.UnaryOp"
    kind: Annotated[UnaryKind, Id(0, UnaryKind)]

    def needs(self) -> Iterator[Need]:
        if self.kind in get_args(_LaterUnaryKind):
            yield Need(MAY_2026, f"UnaryOp's {self.kind}")


class ReLU(Pointwise):
    name = "ncnn.ReLU"
    slope: Annotated[float, Id(0)] = 0.0


class Clip(Pointwise):
    name = "ncnn.Clip"
    min: Annotated[float, Id(0)] = -FLT_MAX
    max: Annotated[float, Id(1)] = FLT_MAX


class Sigmoid(Pointwise):
    name = "ncnn.Sigmoid"


class TanH(Pointwise):
    name = "ncnn.TanH"


class Swish(Pointwise):
    name = "ncnn.Swish"


class Mish(Pointwise):
    name = "ncnn.Mish"


class Erf(Pointwise, ByPlanes):
    name = "ncnn.Erf"


class Exp(Pointwise, ByPlanes):
    """Slower than UnaryOp's, but it overflows to infinity."""

    name = "ncnn.Exp"


class Log(Pointwise, ByPlanes):
    """Slower than UnaryOp's, but right at 0 and infinity."""

    name = "ncnn.Log"


class GELU(Pointwise):
    name = "ncnn.GELU"
    fast_gelu: Annotated[bool, Id(0)] = False
    """The tanh form."""


class ELU(Pointwise):
    name = "ncnn.ELU"
    alpha: Annotated[float, Id(0)]


class SELU(Pointwise):
    name = "ncnn.SELU"
    alpha: Annotated[float, Id(0)]
    gamma: Annotated[float, Id(1)]


class HardSigmoid(Pointwise):
    name = "ncnn.HardSigmoid"
    alpha: Annotated[float, Id(0)]
    beta: Annotated[float, Id(1)]


class HardSwish(Pointwise):
    name = "ncnn.HardSwish"
    alpha: Annotated[float, Id(0)]
    beta: Annotated[float, Id(1)]


class Threshold(Pointwise, ByPlanes):
    """1 where x is greater than the threshold, else 0."""

    name = "ncnn.Threshold"
    threshold: Annotated[float, Id(0)] = 0.0


class Power(Pointwise, ByPlanes):
    """C's `powf`: slow, but right for every base, unlike BinaryOp's."""

    name = "ncnn.Power"
    power: Annotated[float, Id(0)]


class PReLU(Layer):
    """Has a slope for each index of axis 0."""

    name = "ncnn.PReLU"
    x: Value
    slope: Raw

    def infer(self) -> Attribute:
        require_length(self.slope, floats(self.x)[0], "the slope")
        return blob(shape(self.x))

    def implied_params(self) -> Params:
        return {0: self.slope.size}


class Scale(Layer):
    """Has a factor and a bias for each index of axis 0."""

    name = "ncnn.Scale"
    x: Value
    scale: Raw
    bias: OptionalRaw = None

    def infer(self) -> Attribute:
        dims = floats(self.x, 1, 2, 3)
        require_length(self.scale, dims[0], "the scale")
        require_length(self.bias, dims[0], "the bias")
        return blob(dims)

    def implied_params(self) -> Params:
        return {0: self.scale.size, 1: self.bias is not None}


class Dequantize(ByPlanes):
    """int32 to float32."""

    name = "ncnn.Dequantize"
    scale: Raw

    def infer(self) -> Attribute:
        require(dtype(self.x) is INT32, "needs an int32 blob")
        require_length(self.scale, 1, "the scale")
        return blob(shape(self.x), FLOAT32)

    def implied_params(self) -> Params:
        return {0: 1, 1: 0}
