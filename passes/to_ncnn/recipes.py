"""Operations that ncnn has no layer for, built from those that it has. Booleans are 0.0 and 1.0."""

import math

import numpy as np

from pycomp.dialects import ncnn
from pycomp.dialects.core import (
    FLOAT32,
    Dim,
    DType,
    Sym,
    Value,
    broadcast,
    product,
    shape,
    supported,
)
from pycomp.passes.decompose.exact import refined_quotient
from pycomp.passes.decompose.formulas import from_start
from pycomp.passes.to_ncnn.builder import Lowerer, Operand

MAX_SAMPLED = 2**22
"""The longest axis whose positions GridSample's float32 coordinates tell apart."""


def negate(emit: Lowerer, truth: Value) -> Value:
    return emit.sub(1, truth)


def is_nonzero(emit: Lowerer, x: Value) -> Value:
    """False for NaN."""
    return emit.above(emit.unary("abs", x))


def is_number(emit: Lowerer, x: Value) -> Value:
    """False only for NaN."""
    return emit.above(emit.unary("abs", x), -1)


def infinity_where(emit: Lowerer, truth: Value) -> Value:
    """Infinity where true, else 0."""
    with emit.full_precision():
        return emit.mul(emit.mul(truth, ncnn.FLT_MAX), ncnn.FLT_MAX)


def nan_where(emit: Lowerer, truth: Value, x: Value) -> Value:
    return emit.add(x, emit.mul(infinity_where(emit, truth), 0))


def choose(emit: Lowerer, condition: Value, a: Operand, b: Operand) -> Value:
    """`where` for operands without NaN. Unlike a weighted sum, it is right for infinities."""
    with emit.full_precision():
        limit = emit.mul(emit.sub(condition, 0.5), math.inf)
        chosen_a = emit.binary("min", a, limit)
        return emit.binary("max", chosen_a, emit.binary("min", b, emit.unary("neg", limit)))


def select(emit: Lowerer, condition: Value, a: Value, b: Value) -> Value:
    """`where` for any operands, as a gather from the two joined."""
    dims = broadcast(shape(condition), shape(a), shape(b))
    rows, columns = product(dims[:-1]), dims[-1]

    def matrix(blob: Value) -> Value:
        batch = emit.batch(blob)
        full = emit.expand(blob, (batch, *shape(blob)), (batch, *dims))
        return emit.view(full, (rows, columns), batch)

    with emit.full_precision():
        both = emit.reshape(emit(ncnn.Concat([matrix(b), matrix(a)], 0)), (1, 2 * rows, columns))
        offset = emit.mul(matrix(condition), emit.number(rows))
        row = emit.add(offset, emit.view(emit.iota(rows), (rows, 1)))
        return emit.reshape(sample(emit, both, row, emit.iota(columns)), dims)


def sample(emit: Lowerer, planes: Value, row: Value, column: Value) -> Value:
    """`planes[:, row, column]`, bit for bit. The indices broadcast to a matrix."""
    _, height, width = shape(planes)

    def coordinate(index: Value, length: Dim, plane: int) -> Value:
        fits = isinstance(length, Sym) or length <= MAX_SAMPLED
        supported(fits, f"ncnn can index an axis of at most {MAX_SAMPLED} elements")
        step = emit.div(2, emit.number(length))
        centre = emit.add(emit.mul(index, step), emit.sub(emit.mul(step, 0.5), 1))
        return emit.mul(centre, emit.constant(np.eye(2)[plane].reshape(2, 1, 1)))

    with emit.full_precision():
        grid = emit.add(coordinate(column, width, 0), coordinate(row, height, 1))
        return emit(ncnn.GridSample(planes, grid, "nearest", "border", planar=True))


def places(emit: Lowerer, index: Value, length: Dim) -> Value:
    """Indices that count from the end when negative, as ones that do not."""
    if (data := emit.data(index)) is not None and isinstance(length, int):
        return emit.constant(data.array() % length)
    return from_start(emit, index, emit.number(length))


def divide(emit: Lowerer, a: Value, b: Value) -> Value:
    """A correctly rounded quotient. ncnn multiplies by an approximate reciprocal."""
    if (data := emit.data(b)) is not None and np.all(np.frexp(np.abs(data.array()))[0] == 0.5):
        return emit.mul(a, emit.div(1, b))
    with emit.full_precision():
        rough = emit(ncnn.Clip(emit.div(a, b), -1e30, 1e30))
        return refined_quotient(emit, a, b, rough, emit.div)


def power(emit: Lowerer, a: Value, b: Value) -> Value:
    """For a base of any sign."""
    is_zero = negate(emit, is_nonzero(emit, a))
    magnitude = emit.binary("pow", emit.add(emit.unary("abs", a), is_zero), b)
    parity = emit.mul(emit.is_negative(a), low_bits(emit, b, 1))
    signed = emit.mul(magnitude, emit.sub(1, emit.mul(parity, 2)))
    of_zero = emit.sub(infinity_where(emit, emit.is_negative(b)), emit.above(b))
    result = emit.add(signed, choose(emit, is_zero, of_zero, 0))
    is_fractional = emit.above(low_bits(emit, parity, 0))
    return nan_where(emit, is_fractional, result)


def low_bits(emit: Lowerer, x: Value, bits: int, least: float = 0) -> Value:
    """The integer from `least` on that equals x modulo `2 ** bits`."""
    shifted = emit.sub(x, least) if least else x
    turns = emit.unary("floor", emit.mul(shifted, 2.0**-bits))
    return emit.sub(x, emit.mul(turns, 2.0**bits))


def wraps(element: DType) -> bool:
    """Whether integers of this type can overflow while float32 still holds them exactly."""
    return element.is_integer and FLOAT32.holds(element)


def wrap(emit: Lowerer, x: Value, element: DType) -> Value:
    """Let an integer overflow as it does in that type."""
    return low_bits(emit, x, element.bits, element.bounds[0]) if wraps(element) else x
