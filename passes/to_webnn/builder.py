"""Emitting WebNN operators: shorthands, and how ONNX's types become WebNN's."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from types import MappingProxyType

import numpy as np
from numpy.typing import ArrayLike
from xdsl.ir import Attribute

from pycomp.dialects import webnn
from pycomp.dialects.core import (
    BOOL,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT4,
    INT8,
    INT16,
    INT32,
    INT64,
    UINT4,
    UINT8,
    UINT16,
    UINT32,
    UINT64,
    Array,
    Dim,
    DType,
    Unsupported,
    Value,
    dtype,
    rank,
    static_shape,
)
from pycomp.dialects.core.emit import EmitWithNumbers, Operand
from pycomp.dialects.core.shapes import with_size
from pycomp.passes.lowering import Lower

_MOST_PARTS = 8192


class Builder(EmitWithNumbers):
    """A helper emits nothing where it would change nothing."""

    constant_op = webnn.Constant

    def add(self, a: Value, b: Operand) -> Value:
        return a if _is_all(b, 0) else self.binary(webnn.Add, a, b)

    def sub(self, a: Value, b: Operand) -> Value:
        return a if _is_all(b, 0) else self.binary(webnn.Sub, a, b)

    def mul(self, a: Value, b: Operand) -> Value:
        return a if _is_all(b, 1) else self.binary(webnn.Mul, a, b)

    def div(self, a: Value, b: Operand) -> Value:
        return a if _is_all(b, 1) else self.binary(webnn.Div, a, b)

    def fold(self, kind: type[webnn.Binary], values: Iterable[Value]) -> Value:
        return reduce(lambda a, b: self(kind(a, b)), values)

    def where(self, condition: Value, true_value: Value, false_value: Operand) -> Value:
        return self(webnn.Where(condition, true_value, self.like(false_value, true_value)))

    def cast(self, x: Value, to: DType) -> Value:
        return x if dtype(x) is to else self(webnn.Cast(x, to))

    def iota(self, count: int, trailing_axes: int = 0, step: int = 1) -> Value:
        """0, step, 2 * step ..., followed by axes of size 1."""
        return self.constant(np.arange(count).reshape(-1, *[1] * trailing_axes) * step, INT32)

    def from_start(self, indices: Value, size: ArrayLike) -> Value:
        """Indices, with the negative ones counted from the start instead."""
        is_negative = self.binary(webnn.Lesser, indices, 0)
        return self.where(is_negative, self.add(indices, size), indices)

    def reshape(self, x: Value, shape: Iterable[Dim]) -> Value:
        sizes = tuple(map(int, shape))
        return x if sizes == static_shape(x) else self(webnn.Reshape(x, sizes))

    def flatten(self, x: Value) -> Value:
        return self.reshape(x, [math.prod(static_shape(x))])

    def around(self, x: Value, axis: int) -> Value:
        """Three axes: all before this one, itself, and all after it."""
        shape = static_shape(x)
        return self.reshape(x, [math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])])

    def transpose(self, x: Value, permutation: Iterable[int]) -> Value:
        order = tuple(map(int, permutation))
        return x if order == tuple(range(rank(x))) else self(webnn.Transpose(x, order))

    def expand(self, x: Value, shape: Iterable[Dim]) -> Value:
        sizes = tuple(map(int, shape))
        if math.prod(sizes) == math.prod(static_shape(x)):
            return self.reshape(x, sizes)
        return self(webnn.Expand(x, sizes))

    def repeat(self, x: Value, axis: int, count: int) -> Value:
        """Each element along the axis, that many times in a row."""
        if count == 1:
            return x
        shape = static_shape(x)
        outer, inner = math.prod(shape[: axis + 1]), math.prod(shape[axis + 1 :])
        copies = self.expand(self.reshape(x, [outer, 1, inner]), [outer, count, inner])
        return self.reshape(copies, with_size(shape, axis, shape[axis] * count))

    def concat(self, parts: Sequence[Value], axis: int) -> Value:
        while len(parts) > 1:
            groups = (parts[i : i + _MOST_PARTS] for i in range(0, len(parts), _MOST_PARTS))
            parts = [self(webnn.Concat(group, axis)) for group in groups]
        return parts[0]

    def box(self, x: Value, ranges: Sequence[range]) -> Value:
        """The elements at these ascending positions of each axis."""
        if tuple(map(len, ranges)) == static_shape(x):
            return x
        starts = tuple(each[0] for each in ranges)
        sizes = tuple(each[-1] - each[0] + 1 for each in ranges)
        strides = tuple(each.step if len(each) > 1 else 1 for each in ranges)
        return self(webnn.Slice(x, starts, sizes, strides if max(strides) > 1 else None))

    def slice(self, x: Value, axis: int, start: int, count: int, step: int = 1) -> Value:
        ranges = [range(size) for size in static_shape(x)]
        ranges[axis] = range(start, start + count * step, step)
        return self.box(x, ranges)

    def take(self, x: Value, positions: Array, axis: int) -> Value:
        """The elements at these positions along an axis, as a slice if they are consecutive."""
        if (np.diff(positions) == 1).all():
            return self.slice(x, axis, int(positions[0]), len(positions))
        return self(webnn.Gather(x, self.constant(positions, INT32), axis))

    def reverse(self, x: Value, axes: Iterable[int]) -> Value:
        long_axes = tuple(axis for axis in axes if static_shape(x)[axis] > 1)
        return self(webnn.Reverse(x, long_axes)) if long_axes else x

    def pad(self, x: Value, amounts: dict[int, tuple[int, int]], value: float = 0) -> Value:
        """Add elements before and after these axes. A negative amount crops."""
        pairs = [amounts.get(axis, (0, 0)) for axis in range(rank(x))]
        before, after = (tuple(max(pair[side], 0) for pair in pairs) for side in (0, 1))
        if any(before + after):
            x = self(webnn.Pad(x, before, after, value=value))
        ends = zip(pairs, static_shape(x), strict=True)
        return self.box(x, [range(max(-a, 0), size + min(b, 0)) for (a, b), size in ends])


class Lowerer(Lower, Builder):
    """Keeps to the data types that every browser computes in."""

    target = "webnn"
    element_types = MappingProxyType(
        {
            FLOAT16: FLOAT16,
            **dict.fromkeys([FLOAT32, FLOAT64], FLOAT32),
            **dict.fromkeys([INT4, INT8], INT8),
            **dict.fromkeys([BOOL, UINT4, UINT8], UINT8),
            **dict.fromkeys([INT16, UINT16, INT32, UINT32, INT64, UINT64], INT32),
        }
    )

    def convert(self, type: Attribute) -> Attribute:
        return webnn.operand(self.element_type(dtype(type)), static_shape(type))

    def must_hold(self, *values: Value) -> None:
        """Decline unless WebNN has tensors such as these."""
        for value in values:
            self.convert(value.type)

    def enter(self, source: Value, add_argument: Callable[[Attribute], Value]) -> Value:
        try:
            type = self.convert(source.type)
        except Unsupported:
            if source.uses:
                raise
            type = source.type  # it gets no port
        return add_argument(type)

    def leave(self, source: Value) -> Value:
        """int32 arithmetic wraps as uint32's does, so the cast gives back its upper half."""
        return self.cast(self[source], UINT32) if dtype(source) is UINT32 else self[source]

    def wrapped(self, x: Value, to: DType) -> Value:
        """The value as `to` holds it, in the type that stands for `to` and may have more bits."""
        stored = self.element_type(to)
        if to.is_integer and to.bits < stored.bits:
            shift, middle = 1 << (32 - to.bits), (to.kind == "uint") << (to.bits - 1)
            signed = self.div(self.mul(self.sub(self.cast(x, INT32), middle), shift), shift)
            x = self.add(signed, middle)
        return self.cast(x, stored)


def _is_all(operand: Operand, number: int) -> bool:
    return isinstance(operand, int | float) and operand == number
