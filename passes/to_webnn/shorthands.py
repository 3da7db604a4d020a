"""Shorthands for emitting WebNN operators."""

from collections.abc import Iterable, Sequence

import numpy as np

from pycomp.dialects import webnn
from pycomp.dialects.core import (
    INT32,
    Array,
    Dim,
    DType,
    Sym,
    Value,
    dtype,
    product,
    rank,
    shape,
    size,
)
from pycomp.dialects.core.emit import EmitWithNumbers, Operand
from pycomp.dialects.onnx import Run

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

    def where(self, condition: Value, true_value: Value, false_value: Operand) -> Value:
        return self(webnn.Where(condition, true_value, self.like(false_value, true_value)))

    def cast(self, x: Value, to: DType) -> Value:
        return x if dtype(x) is to else self(webnn.Cast(x, to))

    def dequantized(self, codes: Value, to: DType) -> Value:
        """As `cast` to a float, but it reads 4-bit integers, and leaves a weight a weight."""
        one = np.ones([1] * rank(codes))
        return self(
            webnn.DequantizeLinear(codes, self.constant(one, to), self.like(0 * one, codes))
        )

    def is_negative(self, x: Value) -> Value:
        """1 or 0, of the type of `x`."""
        return self.cast(self.binary(webnn.Lesser, x, 0), dtype(x))

    def like(self, operand: Operand, other: Value) -> Value:
        if isinstance(operand, Sym):
            return self(webnn.SizeValues((operand,), (), dtype(other)))
        return super().like(operand, other)

    def sizes(self, values: Sequence[Dim]) -> Value:
        """An int32 vector."""
        if Sym in map(type, values):
            return self(webnn.SizeValues(tuple(values), (len(values),)))
        return self.constant(np.array(values), INT32)

    def line(self, count: Dim, axes_after: int, to: DType, start: int = 0, step: int = 1) -> Value:
        """`start`, `start + step` and so on, shaped `[count]` followed by `axes_after` ones."""
        if isinstance(count, Sym):
            vector = self(webnn.Progression(count, to, start, step))
            return self.reshape(vector, [count, *[1] * axes_after])
        return self.constant((start + step * np.arange(count)).reshape(-1, *[1] * axes_after), to)

    def reshape(self, x: Value, sizes: Iterable[Dim]) -> Value:
        sizes = tuple(sizes)
        return x if sizes == shape(x) else self(webnn.Reshape(x, sizes))

    def transpose(self, x: Value, permutation: Iterable[int]) -> Value:
        order = tuple(map(int, permutation))
        return x if order == tuple(range(rank(x))) else self(webnn.Transpose(x, order))

    def expand(self, x: Value, sizes: Iterable[Dim]) -> Value:
        sizes = tuple(sizes)
        return self.reshape(x, sizes) if product(sizes) == size(x) else self(webnn.Expand(x, sizes))

    def concat(self, parts: Sequence[Value], axis: int) -> Value:
        while len(parts) > 1:
            groups = (parts[i : i + _MOST_PARTS] for i in range(0, len(parts), _MOST_PARTS))
            parts = [self(webnn.Concat(group, axis)) for group in groups]
        return parts[0]

    def box(self, x: Value, runs: Sequence[Run]) -> Value:
        """The elements at these ascending positions of each axis."""
        if tuple(run.length for run in runs) == shape(x):
            return x
        starts = tuple(run.start for run in runs)
        sizes = tuple((run.length - 1) * run.step + 1 for run in runs)
        strides = tuple(1 if run.length == 1 else run.step for run in runs)
        return self(webnn.Slice(x, starts, sizes, strides if max(strides) > 1 else None))

    def slice(self, x: Value, axis: int, start: Dim, count: Dim) -> Value:
        runs = [Run(0, length) for length in shape(x)]
        runs[axis] = Run(start, count)
        return self.box(x, runs)

    def take(self, x: Value, positions: Array, axis: int) -> Value:
        """The elements at these positions along an axis, as a slice if they are consecutive."""
        if (np.diff(positions) == 1).all():
            return self.slice(x, axis, int(positions[0]), len(positions))
        if (np.diff(positions) == -1).all():
            return self.reverse(self.take(x, positions[::-1], axis), [axis])
        return self(webnn.Gather(x, self.constant(positions, INT32), axis))

    def reverse(self, x: Value, axes: Iterable[int]) -> Value:
        long_axes = tuple(axis for axis in axes if shape(x)[axis] != 1)
        return self(webnn.Reverse(x, long_axes)) if long_axes else x


def _is_all(operand: Operand, number: int) -> bool:
    return isinstance(operand, int | float) and operand == number
