"""Quicker forms of the operators that Chromium runs slowly."""

from pycomp.dialects import webnn
from pycomp.dialects.core import (
    INT32,
    Value,
    broadcast,
    dtype,
    producer,
    scalar,
    shape,
)
from pycomp.dialects.core.shapes import with_rank
from pycomp.passes.rewrite import Rules
from pycomp.passes.to_webnn.shorthands import Builder

_MOST_ONES = 1 << 20
tune = Rules()

_ERF = (-3.1319621e-6, 7.17996e-5, -5.771088e-4, -2.414946e-4, 0.10279074, 1.1283769)
"""P, highest power first, for which tanh(x P(x²)) is within 1.4e-6 of erf(x) on [-4, 4]."""


@tune
def erf(op: webnn.Erf, emit: Builder) -> Value:
    x = emit(webnn.Clamp(op.input, -4, 4))
    square = emit.mul(x, x)
    polynomial = emit.like(_ERF[0], x)
    for coefficient in _ERF[1:]:
        polynomial = emit.add(emit.mul(square, polynomial), coefficient)
    return emit(webnn.Tanh(emit.mul(x, polynomial)))


@tune
def hard_sigmoid(op: webnn.HardSigmoid, emit: Builder) -> Value:
    return emit(webnn.Clamp(emit.add(emit.mul(op.input, op.alpha), op.beta), 0, 1))


@tune
def clamp_to_unit(op: webnn.Clamp, emit: Builder) -> Value | None:
    """These very bounds select a kernel that is six times slower than any others do."""
    if (op.min_value, op.max_value) != (0, 1) or not dtype(op.input).is_float:
        return None
    return emit(webnn.Clamp(emit(webnn.Relu(op.input)), max_value=1))


@tune
def small_power(op: webnn.Pow, emit: Builder) -> Value | None:
    x, exponent = op.a, scalar(op.b)
    if shape(x) != shape(op.result):
        return None
    if exponent in (2, 3, 4):
        square = emit.mul(x, x)
        return square if exponent == 2 else emit.mul(square, x if exponent == 3 else square)
    if exponent in (0.5, -0.5):
        root = emit(webnn.Sqrt(x))
        return root if exponent > 0 else emit(webnn.Reciprocal(root))
    return None


@tune
def broadcast_in_reader(op: webnn.Binary | webnn.Where, emit: Builder) -> Value | None:
    """These broadcast by themselves, so an operand need not be expanded first."""
    for position, field in enumerate(op.operand_fields):
        if expansion := producer(op.operands[position], webnn.Expand):
            operands = list(op.operands)
            operands[position] = expansion.input
            if broadcast(*map(shape, operands)) == shape(op.result):
                return emit(op.but(**{field.name: expansion.input}))
    return None


multiply_out = Rules()


@multiply_out
def expand(op: webnn.Expand, emit: Builder) -> Value | None:
    """A product with ones is fifty times quicker."""
    x, sizes = op.input, op.new_shape
    is_long = any(isinstance(size, int) and size > _MOST_ONES for size in sizes)
    if (not dtype(x).is_float and dtype(x) is not INT32) or is_long:
        return None
    before = with_rank(shape(x), len(sizes))
    for axis in reversed(range(len(sizes))):
        if before[axis] != sizes[axis]:
            x = emit.mul(x, emit.line(sizes[axis], len(sizes) - 1 - axis, dtype(x), 1, 0))
    return emit.reshape(x, sizes)
