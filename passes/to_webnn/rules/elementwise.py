"""Arithmetic, logic, activations and casts."""

import math

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import BOOL, INT32, Op, Value, dtype, scalar, supported
from pycomp.passes.to_webnn.builder import Lowerer
from pycomp.passes.to_webnn.rules import lower

_SAME: dict[type[Op], type[Op]] = {
    onnx.Abs: webnn.Abs,
    onnx.Add: webnn.Add,
    onnx.And: webnn.LogicalAnd,
    onnx.Ceil: webnn.Ceil,
    onnx.Cos: webnn.Cos,
    onnx.Div: webnn.Div,
    onnx.Elu: webnn.Elu,
    onnx.Equal: webnn.Equal,
    onnx.Erf: webnn.Erf,
    onnx.Exp: webnn.Exp,
    onnx.Floor: webnn.Floor,
    onnx.Greater: webnn.Greater,
    onnx.GreaterOrEqual: webnn.GreaterOrEqual,
    onnx.HardSigmoid: webnn.HardSigmoid,
    onnx.HardSwish: webnn.HardSwish,
    onnx.IsNaN: webnn.IsNaN,
    onnx.LeakyRelu: webnn.LeakyRelu,
    onnx.Less: webnn.Lesser,
    onnx.LessOrEqual: webnn.LesserOrEqual,
    onnx.Log: webnn.Log,
    onnx.Max: webnn.Max,
    onnx.Min: webnn.Min,
    onnx.Mul: webnn.Mul,
    onnx.Neg: webnn.Neg,
    onnx.Not: webnn.LogicalNot,
    onnx.Or: webnn.LogicalOr,
    onnx.PRelu: webnn.Prelu,
    onnx.Reciprocal: webnn.Reciprocal,
    onnx.Relu: webnn.Relu,
    onnx.Round: webnn.RoundEven,
    onnx.Sigmoid: webnn.Sigmoid,
    onnx.Sign: webnn.Sign,
    onnx.Sin: webnn.Sin,
    onnx.Softplus: webnn.Softplus,
    onnx.Softsign: webnn.Softsign,
    onnx.Sqrt: webnn.Sqrt,
    onnx.Sub: webnn.Sub,
    onnx.Tan: webnn.Tan,
    onnx.Tanh: webnn.Tanh,
    onnx.Where: webnn.Where,
    onnx.Xor: webnn.LogicalXor,
}


@lower
def same_operator(op: onnx.Elementwise, emit: Lowerer) -> Value | None:
    """The operands and the attributes, if any, are the same too."""
    if (kind := _SAME.get(type(op))) is None:
        return None
    result = emit(kind(*(emit[operand] for operand in op.operands), **op.settings()))
    return result if op.only_selects else emit.wrapped(result, dtype(op.result))


@lower
def unsigned_sign(op: onnx.Abs | onnx.Sign, emit: Lowerer) -> Value | None:
    if dtype(op.input).kind != "uint":
        return None
    x = emit[op.input]
    return x if isinstance(op, onnx.Abs) else emit.binary(webnn.Min, x, 1)


@lower
def power(op: onnx.Pow, emit: Lowerer) -> Value:
    base, exponent = emit[op.a], emit[op.b]
    if dtype(base).is_float:
        return emit(webnn.Pow(base, exponent))
    # WebNN leaves negative powers of integers open. ONNX truncates them, mostly to 0.
    base, exponent = emit.cast(base, INT32), emit.cast(exponent, INT32)
    is_unit = emit.binary(webnn.Equal, emit(webnn.Abs(base)), 1)
    is_whole = emit(webnn.LogicalOr(is_unit, emit.binary(webnn.GreaterOrEqual, exponent, 0)))
    result = emit.where(is_whole, emit(webnn.Pow(base, emit(webnn.Abs(exponent)))), 0)
    return emit.wrapped(result, dtype(op.result))


@lower
def gelu(op: onnx.Gelu, emit: Lowerer) -> Value:
    supported(op.approximate == "none", "WebNN's gelu is the exact one")
    return emit(webnn.Gelu(emit[op.input]))


@lower
def clip(op: onnx.Clip, emit: Lowerer) -> Value:
    x = emit[op.input]
    low = -math.inf if op.min is None else scalar(op.min)
    high = math.inf if op.max is None else scalar(op.max)
    if dtype(x).is_float and low is not None and high is not None and low <= high:
        return emit(webnn.Clamp(x, low, high))
    for kind, bound in ((webnn.Max, op.min), (webnn.Min, op.max)):
        if bound is not None:
            x = emit(kind(x, emit[bound]))
    return x


@lower
def is_inf(op: onnx.IsInf, emit: Lowerer) -> Value:
    x = emit[op.input]
    if op.detect_negative and op.detect_positive:
        return emit(webnn.IsInfinite(x))
    if op.detect_negative or op.detect_positive:
        return emit.binary(webnn.Equal, x, math.inf if op.detect_positive else -math.inf)
    return emit(webnn.Lesser(x, x))


@lower
def cast(op: onnx.Cast, emit: Lowerer) -> Value:
    x = emit[op.input]
    if op.to is BOOL:
        return emit.binary(webnn.NotEqual, x, 0)
    if op.to.holds(dtype(op.input)):
        return emit.cast(x, emit.element_type(op.to))
    return emit.wrapped(x, op.to)
