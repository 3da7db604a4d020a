"""Operators that work on each element alone: arithmetic, logic, activations and casts."""

import math
from typing import ClassVar

from xdsl.ir import Attribute

from pycomp.dialects.core import (
    UINT8,
    CastOp,
    DType,
    Value,
    broadcast,
    common_dtype,
    dtype,
    require,
)
from pycomp.dialects.webnn.base import (
    DATA_TYPES,
    FLOATS,
    SIGNED,
    WebNNOp,
    operand,
)

__all__ = [
    "Abs",
    "Add",
    "Binary",
    "Cast",
    "Ceil",
    "Clamp",
    "Comparison",
    "Cos",
    "Div",
    "Elu",
    "Equal",
    "Erf",
    "Exp",
    "Floor",
    "Gelu",
    "Greater",
    "GreaterOrEqual",
    "HardSigmoid",
    "HardSwish",
    "Identity",
    "IsInfinite",
    "IsNaN",
    "LeakyRelu",
    "Lesser",
    "LesserOrEqual",
    "Linear",
    "Log",
    "Logical",
    "LogicalAnd",
    "LogicalNot",
    "LogicalOr",
    "LogicalXor",
    "Max",
    "Min",
    "Mul",
    "Neg",
    "NotEqual",
    "Pow",
    "Predicate",
    "Prelu",
    "Reciprocal",
    "Relu",
    "RoundEven",
    "Sigmoid",
    "Sign",
    "Sin",
    "Softplus",
    "Softsign",
    "Sqrt",
    "Sub",
    "Tan",
    "Tanh",
    "Unary",
    "Where",
]


class Unary(WebNNOp):
    data_types: ClassVar[tuple[DType, ...]] = FLOATS
    input: Value

    def infer(self) -> Attribute:
        return operand(dtype(self.input), self.takes(self.input, self.data_types))


class Abs(Unary):
    name = "webnn.abs"
    data_types = SIGNED


class Neg(Unary):
    name = "webnn.neg"
    data_types = SIGNED


class Sign(Unary):
    name = "webnn.sign"
    data_types = SIGNED


class Relu(Unary):
    name = "webnn.relu"
    data_types = SIGNED


class Identity(Unary):
    name = "webnn.identity"
    data_types = DATA_TYPES


class Ceil(Unary):
    name = "webnn.ceil"


class Cos(Unary):
    name = "webnn.cos"


class Erf(Unary):
    name = "webnn.erf"


class Exp(Unary):
    name = "webnn.exp"


class Floor(Unary):
    name = "webnn.floor"


class Gelu(Unary):
    name = "webnn.gelu"


class HardSwish(Unary):
    name = "webnn.hardSwish"


class Log(Unary):
    name = "webnn.log"


class Reciprocal(Unary):
    name = "webnn.reciprocal"


class RoundEven(Unary):
    name = "webnn.roundEven"


class Sigmoid(Unary):
    name = "webnn.sigmoid"


class Sin(Unary):
    name = "webnn.sin"


class Softplus(Unary):
    name = "webnn.softplus"


class Softsign(Unary):
    name = "webnn.softsign"


class Sqrt(Unary):
    name = "webnn.sqrt"


class Tan(Unary):
    name = "webnn.tan"


class Tanh(Unary):
    name = "webnn.tanh"


class Elu(Unary):
    name = "webnn.elu"
    alpha: float = 1.0


class LeakyRelu(Unary):
    name = "webnn.leakyRelu"
    alpha: float = 0.01


class HardSigmoid(Unary):
    name = "webnn.hardSigmoid"
    alpha: float = 0.2
    beta: float = 0.5


class Linear(Unary):
    """alpha * input + beta"""

    name = "webnn.linear"
    alpha: float = 1.0
    beta: float = 0.0


class Clamp(Unary):
    name = "webnn.clamp"
    data_types = DATA_TYPES
    min_value: float = -math.inf
    max_value: float = math.inf

    def infer(self) -> Attribute:
        require(not self.min_value > self.max_value, "min_value must not exceed max_value")
        return super().infer()


class Cast(WebNNOp, CastOp):
    name = "webnn.cast"
    input: Value
    data_type: DType

    def infer(self) -> Attribute:
        return operand(self.data_type, self.takes(self.input))


class Binary(WebNNOp):
    data_types: ClassVar[tuple[DType, ...]] = DATA_TYPES
    result_type: ClassVar[DType | None] = None
    a: Value
    b: Value

    def infer(self) -> Attribute:
        common = common_dtype(self.a, self.b)
        shapes = (self.takes(side, self.data_types) for side in (self.a, self.b))
        return operand(self.result_type or common, broadcast(*shapes))


class Add(Binary):
    name = "webnn.add"
    commutative = True


class Sub(Binary):
    name = "webnn.sub"


class Mul(Binary):
    name = "webnn.mul"
    commutative = True


class Div(Binary):
    name = "webnn.div"


class Max(Binary):
    name = "webnn.max"


class Min(Binary):
    name = "webnn.min"


class Pow(Binary):
    name = "webnn.pow"


class Comparison(Binary):
    """Gives 1 where it holds and 0 elsewhere."""

    result_type = UINT8


class Equal(Comparison):
    name = "webnn.equal"


class NotEqual(Comparison):
    name = "webnn.notEqual"


class Greater(Comparison):
    name = "webnn.greater"


class GreaterOrEqual(Comparison):
    name = "webnn.greaterOrEqual"


class Lesser(Comparison):
    name = "webnn.lesser"


class LesserOrEqual(Comparison):
    name = "webnn.lesserOrEqual"


class Logical(Binary):
    data_types = (UINT8,)


class LogicalAnd(Logical):
    name = "webnn.logicalAnd"


class LogicalOr(Logical):
    name = "webnn.logicalOr"


class LogicalXor(Logical):
    name = "webnn.logicalXor"


class Predicate(WebNNOp):
    data_types: ClassVar[tuple[DType, ...]] = FLOATS
    a: Value

    def infer(self) -> Attribute:
        return operand(UINT8, self.takes(self.a, self.data_types))


class IsNaN(Predicate):
    name = "webnn.isNaN"


class IsInfinite(Predicate):
    name = "webnn.isInfinite"


class LogicalNot(Predicate):
    name = "webnn.logicalNot"
    data_types = (UINT8,)


class Prelu(WebNNOp):
    name = "webnn.prelu"
    input: Value
    slope: Value

    def infer(self) -> Attribute:
        shapes = (self.takes(side, SIGNED) for side in (self.input, self.slope))
        return operand(common_dtype(self.input, self.slope), broadcast(*shapes))


class Where(WebNNOp):
    name = "webnn.where"
    condition: Value
    true_value: Value
    false_value: Value

    def infer(self) -> Attribute:
        choices = self.true_value, self.false_value
        shape = broadcast(self.takes(self.condition, [UINT8]), *map(self.takes, choices))
        return operand(common_dtype(*choices), shape)
