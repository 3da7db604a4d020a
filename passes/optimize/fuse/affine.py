"""Matching per-channel scales and shifts, and the weights that they can be folded into."""

from typing import NamedTuple

import numpy as np
from xdsl.ir import OpResult

from pycomp.dialects import onnx
from pycomp.dialects.core import Array, TensorData, Value, constant, dtype, rank, shape
from pycomp.dialects.core.data import Recipe
from pycomp.dialects.core.matching import constant_last

Scaling = onnx.Add | onnx.Sub | onnx.Mul | onnx.Div | onnx.BatchNormalization

LARGEST_SCALE = 1e6
"""Greater numbers are masks rather than scales, and could overflow within a weight."""


class Affine(NamedTuple):
    """`scale * x + shift`. Both are vectors along one axis, or have a single element."""

    x: Value
    scale: Array
    shift: Array

    @property
    def scales(self) -> bool:
        return bool((self.scale != 1).any())


def variable(op: Scaling) -> Value:
    """The operand that is scaled, if the other is a constant."""
    return op.input if isinstance(op, onnx.BatchNormalization) else constant_last(op)[0]


def affine(op: Scaling, axis: int) -> Affine | None:
    """The op as a scale and shift along `axis`. Not in 16 bits, which round too coarsely."""
    if not dtype(op.result).is_float or dtype(op.result).bits < 32:
        return None
    with np.errstate(all="ignore"):
        found = _batch(op, axis) if isinstance(op, onnx.BatchNormalization) else _binary(op, axis)
    is_tame = found and (abs(np.append(found.scale, found.shift)) < LARGEST_SCALE).all()
    return found if is_tame else None


def affine_chain(value: Value, axis: int) -> Affine | None:
    """The value as one scale and shift of an earlier one, through a chain of single-use ops."""
    total = None
    while isinstance(value, OpResult) and isinstance(op := value.op, Scaling):
        if (total and not value.has_one_use()) or (inner := affine(op, axis)) is None:
            break
        if total:
            inner = Affine(
                inner.x, total.scale * inner.scale, total.scale * inner.shift + total.shift
            )
        total, value = inner, inner.x
    return total


def _binary(op: onnx.Binary, axis: int) -> Affine | None:
    x, other = constant_last(op)
    data = constant(other)
    if data is None or shape(x) != shape(op.result) or not data.size or axis >= max(rank(x), 1):
        return None
    along = axis - rank(x) + len(data.shape)
    if data.size != (data.shape[along] if along >= 0 and data.shape else 1):
        return None
    vector, one, zero = data.array().reshape(-1).astype(np.float64), np.ones(1), np.zeros(1)
    if isinstance(op, onnx.Div):
        return Affine(x, 1 / vector, zero) if x is op.a else None
    if isinstance(op, onnx.Sub):
        return Affine(x, one, -vector) if x is op.a else Affine(x, -one, vector)
    return Affine(x, vector, zero) if isinstance(op, onnx.Mul) else Affine(x, one, vector)


def _batch(op: onnx.BatchNormalization, axis: int) -> Affine | None:
    vectors = [
        d.array().astype(np.float64) for d in map(constant, op.operands[1:]) if d is not None
    ]
    if axis != 1 or len(vectors) < 4:
        return None
    scale, bias, mean, variance = vectors
    scale = scale / np.sqrt(variance + op.epsilon)
    return Affine(op.input, scale, bias - mean * scale)


def own_weight(value: Value) -> TensorData | None:
    """A float weight that can be modified without storing a second copy of it.

    So it must be small, or have one user. A transposed one is left alone too: it may be a language
    model's embedding table, tied to its output layer.
    """
    data = constant(value)
    if data is None or not data.dtype.is_float or data.dtype.bits < 32 or not data.size:
        return None
    is_tied = isinstance(data.source, Recipe) and data.source.step == "transpose"
    return data if data.is_small or (value.has_one_use() and not is_tied) else None


def bias_of(value: Value | None) -> Array | None:
    """The elements of a bias: zero if there is none, and None if it is no constant."""
    if value is None:
        return np.zeros(1)
    data = constant(value)
    return None if data is None else data.array().astype(np.float64)


def vector(emit: onnx.Builder, values: Array, length: int, like: Value) -> Value | None:
    """A bias of this length; None if it is zero."""
    return emit.like(np.broadcast_to(values, length), like) if values.any() else None
