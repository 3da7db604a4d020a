"""Writing `onnx` ops as one writes numpy. Constants and sizes fold as the ops are made."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from xdsl.ir import Operation, SSAValue

from pycomp.dialects.core import (
    INT64,
    Dim,
    DType,
    Sym,
    TensorData,
    Unsupported,
    Value,
    constant,
    dtype,
    product,
    rank,
    shape,
    supported,
    symbol,
)
from pycomp.dialects.core.dims import (
    MAX_WEIGHT,
    is_unknown,
    maximum,
    not_worked_out,
    symbols,
    weight,
)
from pycomp.dialects.core.emit import EmitWithNumbers, Operand
from pycomp.dialects.core.shapes import around, index_table, normalize_axis, with_size
from pycomp.dialects.core.types import is_ranked
from pycomp.dialects.onnx import binary, folding, linear, movement, reduction, slicing
from pycomp.dialects.onnx.base import OnnxOp
from pycomp.dialects.onnx.constants import Constant, Sizes
from pycomp.dialects.onnx.elementwise import Cast, Clip, Where

END = 2**63 - 1
"""As the end of a slice, the end of the axis; `-END` is its start, for negative steps."""


class Builder(EmitWithNumbers):
    constant_op = Constant
    folds_weights = True

    def results(self, op: Operation) -> Sequence[Value]:
        if isinstance(op, OnnxOp) and (values := self.folded(op)) is not None:
            op.drop_all_references()
            return values
        return super().results(op)

    def unfolded(self, op: OnnxOp) -> Value:
        """Emit an op even if its result is known."""
        return super().results(op)[0]

    def folded(self, op: OnnxOp) -> list[Value] | None:
        """Constants or existing values for the op's results, if they are known."""
        if (folded := folding.fold(op, weights=self.folds_weights)) is None:
            return None
        try:
            return [
                self._value(each, result) for each, result in zip(folded, op.results, strict=True)
            ]
        except Unsupported:
            return None

    def _value(self, folded: folding.Folded, result: Value) -> Value:
        if isinstance(folded, np.ndarray):
            supported(max(map(weight, folded.flat)) <= MAX_WEIGHT, "its sizes are too involved")
            return self.sizes(list(folded.flat), dims=folded.shape, to=dtype(result))
        return self.constant(folded) if isinstance(folded, TensorData) else folded

    def sizes(
        self, values: Sequence[Dim], *, dims: Sequence[int] | None = None, to: DType = INT64
    ) -> Value:
        """An integer tensor of these sizes: a vector, unless `dims` is its shape."""
        dims = (len(values),) if dims is None else tuple(dims)
        if not any(isinstance(value, Sym) for value in values):
            return self.constant(_integers(tuple(values), dims, to))
        names = sorted(filter(is_unknown, symbols(values)), key=lambda name: (len(name), name))
        unknowns = tuple(map(symbol, names))
        witnesses = [self._witness(each) for each in unknowns]
        axes = tuple(shape(w).index(each) for w, each in zip(witnesses, unknowns, strict=True))
        return self(
            Sizes(witnesses, values=tuple(values), dims=dims, to=to, unknowns=unknowns, axes=axes)
        )

    def _witness(self, size: Sym) -> Value:
        for value in _visible_from(self.anchor):
            if is_ranked(value) and size in shape(value):
                return value
        raise not_worked_out(size)

    def like(self, operand: Operand, other: Value) -> Value:
        if isinstance(operand, Sym):
            return self.cast(self.sizes([operand], dims=()), dtype(other))
        return super().like(operand, other)

    def add(self, a: Operand, b: Operand) -> Value:
        return self.binary(binary.Add, a, b)

    def sub(self, a: Operand, b: Operand) -> Value:
        return self.binary(binary.Sub, a, b)

    def mul(self, a: Operand, b: Operand) -> Value:
        return self.binary(binary.Mul, a, b)

    def div(self, a: Operand, b: Operand) -> Value:
        return self.binary(binary.Div, a, b)

    def pow(self, a: Operand, b: Operand) -> Value:
        return self.binary(binary.Pow, a, b)

    def min(self, a: Operand, b: Operand) -> Value:
        return self.binary(binary.Min, a, b)

    def max(self, a: Operand, b: Operand) -> Value:
        return self.binary(binary.Max, a, b)

    def equal(self, a: Operand, b: Operand) -> Value:
        return self.binary(binary.Equal, a, b)

    def less(self, a: Operand, b: Operand) -> Value:
        return self.binary(binary.Less, a, b)

    def less_equal(self, a: Operand, b: Operand) -> Value:
        return self.binary(binary.LessOrEqual, a, b)

    def greater(self, a: Operand, b: Operand) -> Value:
        return self.binary(binary.Greater, a, b)

    def greater_equal(self, a: Operand, b: Operand) -> Value:
        return self.binary(binary.GreaterOrEqual, a, b)

    def is_negative(self, x: Value) -> Value:
        """1 or 0, of the type of `x`."""
        return self.cast(self.less(x, 0), dtype(x))

    def matmul(self, a: Value, b: Operand) -> Value:
        return self(linear.MatMul(a, self.like(b, a)))

    def where(self, condition: Value, x: Operand, y: Operand) -> Value:
        typed = x if isinstance(x, SSAValue) else y
        assert isinstance(typed, SSAValue)
        return self(Where(condition, self.like(x, typed), self.like(y, typed)))

    def clip(self, x: Value, low: Operand | None, high: Operand | None) -> Value:
        return self(Clip(x, *(b if b is None else self.like(b, x) for b in (low, high))))

    def cast(self, x: Value, to: DType) -> Value:
        return x if dtype(x) is to else self(Cast(x, to=to))

    def sum(self, x: Value, axes: Sequence[int], keepdims: bool = True) -> Value:
        return self(reduction.ReduceSum(x, axes=tuple(axes), keepdims=keepdims))

    def mean(self, x: Value, axes: Sequence[int], keepdims: bool = True) -> Value:
        return self(reduction.ReduceMean(x, axes=tuple(axes), keepdims=keepdims))

    def reshape(self, x: Value, dims: Sequence[Dim]) -> Value:
        """0 is a size like any other here; one -1 takes the rest."""
        new = movement.reshaped(shape(x), dims, allowzero=True)
        if new == shape(x):
            return x
        if (data := constant(x)) is not None and data.is_small and Sym not in map(type, new):
            return self.constant(data.reshape(new))  # as folding would, at a third of the cost
        may_be_zero = any(dim == 0 or isinstance(dim, Sym) for dim in new)
        return self(movement.Reshape(x, self.sizes(new), allowzero=may_be_zero))

    def around(self, x: Value, axis: int) -> Value:
        """The tensor as `[outer, axis, inner]`."""
        return self.reshape(x, around(shape(x), axis))

    def unsqueeze(self, x: Value, *axes: int) -> Value:
        dims = list(shape(x))
        for axis in sorted(normalize_axis(axis, len(dims) + len(axes)) for axis in axes):
            dims.insert(axis, 1)
        return self.reshape(x, dims)

    def squeeze(self, x: Value, *axes: int) -> Value:
        gone = {normalize_axis(axis, rank(x)) for axis in axes}
        return self.reshape(x, [dim for axis, dim in enumerate(shape(x)) if axis not in gone])

    def transpose(self, x: Value, perm: Sequence[int]) -> Value:
        return self(movement.Transpose(x, perm=tuple(perm)))

    def move_axis(self, x: Value, source: int, destination: int) -> Value:
        perm = list(range(rank(x)))
        perm.insert(destination % rank(x), perm.pop(source))
        return self.transpose(x, perm)

    def concat(self, parts: Sequence[Value], axis: int) -> Value:
        return self(movement.Concat(parts, axis=axis))

    def split(self, x: Value, parts: Sequence[Dim], axis: int) -> Sequence[Value]:
        return self.results(slicing.Split(x, self.sizes(parts), axis=axis))

    def slice(self, x: Value, axis: int, start: Dim, end: Dim = END, step: int = 1) -> Value:
        """As Python's `start:end:step` along one axis."""
        return self.slices(x, {axis: (start, end, step)})

    def slices(self, x: Value, bounds: Mapping[int, tuple[Dim, Dim, int]]) -> Value:
        """As Python's `start:end:step` along each of these axes."""
        if not bounds:
            return x
        starts, ends, steps = zip(*bounds.values(), strict=True)
        return self(
            slicing.Slice(x, self.sizes(starts), self.sizes(ends), axes=tuple(bounds), steps=steps)
        )

    def box(self, x: Value, starts: Sequence[Dim], dims: Sequence[Dim]) -> Value:
        """The part of this shape that begins at these places, which must lie inside."""
        axes = [axis for axis, dim in enumerate(dims) if (starts[axis], dim) != (0, shape(x)[axis])]
        # A bound that might be negative would count from the end, which makes long formulas.
        bounds = {a: (maximum(starts[a], 0), maximum(starts[a] + dims[a], 0), 1) for a in axes}
        return self.reshape(self.slices(x, bounds), dims)

    def flip(self, x: Value, axis: int) -> Value:
        return self.slice(x, axis, -1, -END, -1)

    def gather(self, x: Value, indices: Value | ArrayLike, axis: int = 0) -> Value:
        at = indices if isinstance(indices, SSAValue) else self.constant(indices, INT64)
        return self(slicing.Gather(x, at, axis=axis))

    def pad(self, x: Value, amounts: Sequence[tuple[Dim, Dim]], value: Operand = 0) -> Value:
        """Add a constant before and after each axis; negative amounts crop."""
        pads = self.sizes([pair[side] for side in (0, 1) for pair in amounts])
        return self(movement.Pad(x, pads, self.like(value, x)))

    def expand(self, x: Value, dims: Sequence[Dim]) -> Value:
        return x if tuple(dims) == shape(x) else self(movement.Expand(x, self.sizes(dims)))

    def repeat(self, x: Value, axis: int, count: Dim) -> Value:
        """Each element along the axis, that many times in a row."""
        dims = shape(x)
        outer, inner = product(dims[: axis + 1]), product(dims[axis + 1 :])
        copies = self.expand(self.reshape(x, [outer, 1, inner]), [outer, count, inner])
        return self.reshape(copies, with_size(dims, axis, dims[axis] * count))

    def full(self, dims: Sequence[Dim], value: float, to: DType) -> Value:
        return self.expand(self.constant(value, to), dims)

    def arange(self, count: Dim, to: DType = INT64) -> Value:
        if not isinstance(count, Sym):
            return self.constant(index_table(count), to)
        bounds = (self.sizes([each], dims=()) for each in (0, count, 1))
        return self.cast(self(movement.Range(*bounds)), to)


@lru_cache(maxsize=1024)
def _integers(values: tuple[Dim, ...], dims: tuple[int, ...], to: DType) -> TensorData:
    return TensorData.of(np.array(values, np.int64).reshape(dims), to)


def _visible_from(anchor: Operation | None) -> Iterator[Value]:
    """The values that an op may use, nearest first."""
    while anchor is not None and anchor.parent is not None:
        before = anchor.prev_op
        while before is not None:
            yield from before.results
            before = before.prev_op
        yield from anchor.parent.args
        anchor = anchor.parent_op()
