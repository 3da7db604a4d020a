"""Kernels that overflow, lose infinities, or miss results that should be exact."""

import math

from pycomp.dialects import webnn
from pycomp.dialects.core import (
    FLOAT32,
    Value,
    constant,
    dtype,
    producer,
    rank,
    scalar,
    size,
    static_shape,
    users,
)
from pycomp.passes.to_webnn.builder import Builder
from pycomp.passes.to_webnn.faults import faults

_STEPS = (webnn.Floor, webnn.Ceil, webnn.RoundEven, webnn.Comparison)


@faults
def softplus(op: webnn.Softplus, emit: Builder) -> Value | None:
    """It sticks at 88.4, where the exponential overflows."""
    if (negation := producer(op.input, webnn.Neg)) and producer(negation.input, webnn.Abs):
        return None
    tail = emit(webnn.Softplus(emit(webnn.Neg(emit(webnn.Abs(op.input))))))
    return emit.add(emit(webnn.Relu(op.input)), tail)


@faults
def reduce_log_sum_exp(op: webnn.ReduceLogSumExp, emit: Builder) -> Value:
    """It does not subtract the maximum, and so overflows."""
    peak = emit(webnn.ReduceMax(op.input, op.axes, keep_dimensions=True))
    peak = emit(webnn.Clamp(peak, *dtype(peak).bounds))
    powers = emit(webnn.Exp(emit.sub(op.input, peak)))
    logarithm = emit(webnn.ReduceLogSum(powers, op.axes, op.keep_dimensions))
    return emit.add(logarithm, emit.reshape(peak, static_shape(logarithm)))


@faults
def reduce_log_sum(op: webnn.ReduceLogSum, emit: Builder) -> Value:
    """It has the fault of `log`."""
    return emit(webnn.Log(emit(webnn.ReduceSum(op.input, op.axes, op.keep_dimensions))))


@faults
def log(op: webnn.Log, emit: Builder) -> Value | None:
    """It gives about 88 for infinity and NaN, which would hide an overflow before it."""
    if all(isinstance(u, webnn.Where) and u.false_value is op.input for u in users(op.result)):
        return None
    is_finite = emit.binary(webnn.Lesser, op.input, math.inf)
    return emit.where(is_finite, emit(op.but()), op.input)


def _feeds_a_step(value: Value) -> bool:
    """Whether a last bit can turn into a whole number's difference."""
    return any(
        isinstance(user, _STEPS) or (isinstance(user, webnn.Cast) and user.data_type.is_integer)
        for user in users(value)
    )


@faults
def exact_sqrt(op: webnn.Sqrt, emit: Builder) -> Value | None:
    """The root of 49 is 7.0000005. One Newton step mends that."""
    if dtype(op.input) is not FLOAT32 or not _feeds_a_step(op.result):
        return None
    root = emit(op.but())
    quotient = emit.div(op.input, emit(webnn.Clamp(root, 1e-30, 1e30)))
    return emit.mul(emit.add(root, quotient), 0.5)


@faults
def exact_mean(op: webnn.ReduceMean, emit: Builder) -> Value | None:
    """It multiplies by a reciprocal, so the mean of 41 ones is below 1."""
    if dtype(op.input) is not FLOAT32 or not _feeds_a_step(op.result):
        return None
    total = emit(webnn.ReduceSum(op.input, op.axes, op.keep_dimensions))
    return emit.div(total, int(size(op.input) // size(total)))


@faults
def triangular(op: webnn.Triangular, emit: Builder) -> Value:
    """It multiplies by a mask, so infinities that it should drop become NaN."""
    rows, columns = static_shape(op.input)[-2:]
    edge = emit.add(emit.iota(rows, trailing_axes=1), max(-rows, min(op.diagonal, columns)))
    keeps = webnn.GreaterOrEqual if op.upper else webnn.LesserOrEqual
    return emit.where(emit(keeps(emit.iota(columns), edge)), op.input, 0)


@faults
def constant_bound_second(op: webnn.Max | webnn.Min, emit: Builder) -> Value | None:
    """With a one-element constant first, the graph may fail to build."""
    if constant(op.a) and rank(op.a) and not constant(op.b):
        return emit(op.but(a=op.b, b=op.a))
    return None


@faults
def always_zero(op: webnn.Mul | webnn.Div, emit: Builder) -> Value | None:
    """It is replaced by a one-element constant, with the same effect."""
    zero, x = (op.b, op.a) if isinstance(op, webnn.Mul) and constant(op.b) else (op.a, op.b)
    if scalar(zero) != 0 or constant(x) or not dtype(x).is_float:
        return None
    factor = x if isinstance(op, webnn.Mul) else emit.binary(webnn.Div, 1, x)
    return emit.expand(emit.sub(factor, factor), static_shape(op.result))
