"""Bit operations as arithmetic.

The formulas hold in two's complement of any width, so they also serve a target that keeps
integers in fewer bits than the model does, as far as the values fit.
"""

import math

import numpy as np

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    BOOL,
    FLOAT32,
    INT32,
    INT64,
    Diagnostic,
    DType,
    Value,
    dtype,
    operand_orders,
    program,
    scalar,
    shape,
    size,
    supported,
    warn,
)
from pycomp.passes.decompose import decompose
from pycomp.passes.decompose.formulas import negated_where

_DIGIT_BITS = 16
_FRACTION = 2**23
"""What one step of a float32's exponent adds to its bits."""
_POWERS = 2.0 ** (np.arange(255).clip(1) - 127)
"""What each finite exponent of float32 stands for."""


def _signed(element: DType) -> DType:
    return INT64 if element.bits > 32 else INT32


def _modulo(emit: onnx.Builder, x: Value, divisor: int) -> Value:
    return emit(onnx.Mod(x, emit.like(divisor, x)))


@decompose
def bitwise_not(op: onnx.BitwiseNot, emit: onnx.Builder) -> Value:
    element = dtype(op.input)
    return emit.cast(emit.sub(-1, emit.cast(op.input, _signed(element))), element)


@decompose
def bitwise_or(op: onnx.BitwiseOr | onnx.BitwiseXor, emit: onnx.Builder) -> Value:
    shared = emit(onnx.BitwiseAnd(op.a, op.b))
    first = op.a if isinstance(op, onnx.BitwiseOr) else emit.sub(op.a, shared)
    return emit.add(first, emit.sub(op.b, shared))


@decompose
def low_bits(op: onnx.BitwiseAnd, emit: onnx.Builder) -> Value | None:
    element = dtype(op.result)
    for x, other in operand_orders(op):
        mask = scalar(other)
        if mask is not None and 0 <= mask < 2**30 and int(mask + 1).bit_count() == 1:
            kept = _modulo(emit, emit.cast(x, _signed(element)), int(mask) + 1)
            return emit.expand(emit.cast(kept, element), shape(op.result))
    return None


@decompose
def bitwise_and(op: onnx.BitwiseAnd, emit: onnx.Builder) -> Value:
    """In digits of 16 bits, each unpacked along a new axis so that AND is a product."""
    element, dims = dtype(op.result), shape(op.result)
    width, wide = min(element.bits, _DIGIT_BITS), _signed(element)
    weights = 2 ** np.arange(width)

    def spread(x: Value) -> list[Value]:
        rest, digits = emit.reshape(emit.expand(emit.cast(x, wide), dims), [size(op.result), 1]), []
        for _ in range(element.bits // width):
            digit = _modulo(emit, rest, 2**width)
            shifted = emit.div(digit, weights)
            digits.append(emit(onnx.Mod(shifted, emit.like(2, shifted), fmod=True)))
            rest = emit.div(emit.sub(rest, digit), 2**width)
        return digits

    *lower, top = map(emit.mul, spread(op.a), spread(op.b))
    total = emit.sum(emit.mul(top, [*weights[:-1], -weights[-1]]), [1])
    for bits in reversed(lower):
        total = emit.add(emit.mul(total, 2**width), emit.sum(emit.mul(bits, weights), [1]))
    return emit.cast(emit.reshape(total, dims), element)


@decompose
def shift(op: onnx.BitShift, emit: onnx.Builder) -> Value:
    """A count that is negative, or at least the width, shifts every bit out."""
    element, leftward = dtype(op.result), op.direction == "LEFT"
    wide = element if element.bits >= 32 else INT32
    x, count = emit.cast(op.a, wide), emit.cast(op.b, wide)
    last = element.bits - 1 - (element.kind == "int" and not leftward)
    place = emit.clip(count, 0, last)
    powers = np.left_shift(np.ones((), wide.numpy), np.arange(last + 1, dtype=wide.numpy))
    power = emit.gather(emit.constant(powers), emit.cast(place, INT32))
    stays = emit.cast(emit.equal(place, count), wide)
    if leftward:
        return emit.cast(emit.mul(x, emit.mul(power, stays)), element)
    if element.kind == "uint":
        return emit.cast(emit.mul(emit.div(x, power), stays), element)
    carry = emit.cast(emit.less(x, 0), wide)  # makes the division round down
    return emit.cast(emit.sub(emit.mul(emit.div(emit.add(x, carry), power), stays), carry), element)


@decompose
def bit_cast(op: onnx.BitCast, emit: onnx.Builder) -> Value:
    source, to = dtype(op.input), op.to
    if all(each.is_integer or each is BOOL for each in (source, to)):
        return emit.cast(op.input, to)
    supported(FLOAT32 in (source, to), f"the bits of {source} cannot be read as {to}")
    message = "is computed by arithmetic: a NaN loses its payload, and a subnormal may become 0"
    warn(Diagnostic(message, program.node_of(op), code="narrowing"))
    if to is FLOAT32:
        return _decoded(emit, emit.cast(op.input, INT32))
    flat = emit.reshape(op.input, [size(op.input), 1])
    return emit.cast(emit.reshape(_encoded(emit, flat), shape(op.input)), to)


def _decoded(emit: onnx.Builder, bits: Value) -> Value:
    is_negative = emit.less(bits, 0)
    magnitude = emit.where(is_negative, emit.sub(bits, -(2**31)), bits)
    exponent = emit.div(magnitude, _FRACTION)
    significand = emit.sub(magnitude, emit.mul(emit.max(emit.sub(exponent, 1), 0), _FRACTION))
    power = emit.gather(emit.constant([*_POWERS, math.inf], FLOAT32), exponent)
    number = emit.mul(emit.mul(emit.cast(significand, FLOAT32), 1 / _FRACTION), power)
    number = emit.where(emit.greater(magnitude, 255 * _FRACTION), math.nan, number)
    return negated_where(emit, is_negative, number)


def _encoded(emit: onnx.Builder, column: Value) -> Value:
    magnitude = emit(onnx.Abs(column))
    steps = emit.sum(emit.cast(emit.greater_equal(magnitude, _POWERS[2:]), INT32), [1])
    # In two factors, since the reciprocal of the greatest power is subnormal.
    scaled = emit.mul(magnitude, emit.gather(emit.constant(2 / _POWERS[1:], FLOAT32), steps))
    significand = emit.cast(emit.mul(emit.min(scaled, 4), _FRACTION / 2), INT32)
    bits = emit.add(emit.mul(steps, _FRACTION), significand)
    bits = emit.where(emit(onnx.IsNaN(column)), 0x7FC00000, bits)
    is_negative = emit(onnx.Or(emit.less(column, 0), emit.less(emit.div(1, column), 0)))
    return emit.where(is_negative, emit.add(bits, -(2**31)), bits)
