"""Ops that take parts of a tensor."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from xdsl.ir import Attribute

from pycomp.dialects.core import (
    Array,
    Axes,
    Axis,
    Dim,
    Sym,
    TensorData,
    Value,
    dtype,
    require,
    shape,
    tensor,
)
from pycomp.dialects.core.data import Span
from pycomp.dialects.core.dims import ceildiv, compact, maximum, may_equal, minimum, unknown
from pycomp.dialects.core.shapes import with_size
from pycomp.dialects.onnx.constants import known_sizes, length, sizes
from pycomp.dialects.onnx.movement import Movement, sizes_or_unknown

__all__ = ["Gather", "Run", "Slice", "Split"]

_BEYOND_ANY_SIZE = 2**31 - 1
_BYTES_PER_READ = 1 << 17
"""The cost of a separate file read, as the number of bytes that take as long to read."""


class Run(NamedTuple):
    """A strided range along one axis: `length` indices, from `start` in steps of `step`."""

    start: Dim
    length: Dim
    step: int = 1

    @property
    def end(self) -> Dim:
        """The index that would come next."""
        return compact(self.start + self.length * self.step)

    def as_slice(self) -> slice:
        stop = int(self.end)
        return (
            slice(int(self.start), None if stop < 0 else stop, self.step)
            if self.length
            else slice(0)
        )


def run_along(size: Dim, start: Dim, end: Dim, step: int) -> Run:
    """What ONNX's bounds select: negative ones count from the end, and all are clamped."""

    def position(index: Dim, low: Dim, high: Dim) -> Dim:
        if isinstance(size, Sym) and isinstance(index, int) and abs(index) >= _BEYOND_ANY_SIZE:
            return high if index > 0 else low
        is_negative = minimum(maximum(-index, 0), 1)
        return minimum(maximum(index, 0) + is_negative * maximum(index + size, low), high)

    if step > 0:
        first, stop = position(start, 0, size), position(end, 0, size)
        return Run(first, ceildiv(compact(maximum(stop - first, 0)), step), step)
    first, stop = position(start, 0, size - 1), position(end, -1, size - 1)
    return Run(first, ceildiv(compact(maximum(first - stop, 0)), -step), step)


class Slice(Movement):
    name = "onnx.Slice"
    data: Value
    starts: Value
    ends: Value
    _: KW_ONLY
    axes: Axes
    steps: tuple[int, ...]

    def infer(self) -> Attribute:
        require(
            len(self.axes) == len(set(self.axes))
            and length(self.starts) == length(self.ends) == len(self.steps) == len(self.axes),
            "needs a start, an end and a step for each axis, and no axis twice",
        )
        require(all(self.steps), "a step must not be 0")
        if sizes(self.starts) is None or sizes(self.ends) is None:
            dims = [unknown() if i in self.axes else dim for i, dim in enumerate(shape(self.data))]
            return tensor(dtype(self.data), dims)
        return tensor(dtype(self.data), (run.length for run in self.runs()))

    def runs(self) -> list[Run]:
        """What it takes along every axis."""
        bounds = known_sizes(self.starts, "starts"), known_sizes(self.ends, "ends")
        return self._runs(shape(self.data), *bounds)

    def _runs(self, dims: Sequence[Dim], starts: Sequence[Dim], ends: Sequence[Dim]) -> list[Run]:
        runs = [Run(0, dim) for dim in dims]
        for axis, start, end, step in zip(self.axes, starts, ends, self.steps, strict=True):
            runs[axis] = run_along(dims[axis], start, end, step)
        return runs

    def evaluate(self, data: Array, starts: Array, ends: Array) -> Array:
        runs = self._runs(data.shape, starts.reshape(-1).tolist(), ends.reshape(-1).tolist())
        return data[tuple(run.as_slice() for run in runs)]

    def defer(self, data: TensorData, *_: TensorData) -> TensorData:
        for axis, (start, count, step) in enumerate(self.runs()):
            if step == 1:
                data = data.slice(axis, int(start), int(start + count))
            else:
                data = data.take(int(start) + step * np.arange(int(count)), axis)
        return data

    def unchanged_operand(self) -> Value | None:
        whole = shape(self.data) == shape(self.result) and all(step > 0 for step in self.steps)
        return self.data if whole else None


class Split(Movement):
    name = "onnx.Split"
    input: Value
    split: Value
    _: KW_ONLY
    axis: Axis = 0

    def infer(self) -> list[Attribute]:
        dims, parts = shape(self.input), sizes_or_unknown(self.split)
        if not may_equal(sum(parts), dims[self.axis]):
            require(False, f"the parts {list(parts)} do not add up to {dims[self.axis]}")
        return [tensor(dtype(self.input), with_size(dims, self.axis, part)) for part in parts]

    def evaluate(self, x: Array, parts: Array) -> list[Array]:
        return np.split(x, np.cumsum(parts)[:-1], self.axis)

    def defer(self, x: TensorData, parts: TensorData) -> list[TensorData]:
        edges = accumulate(parts.array().tolist(), initial=0)
        return [x.slice(self.axis, start, stop) for start, stop in pairwise(edges)]


class Gather(Movement):
    """Negative indices count from the end."""

    name = "onnx.Gather"
    data: Value
    indices: Value
    _: KW_ONLY
    axis: Axis = 0

    def infer(self) -> Attribute:
        require(dtype(self.indices).is_integer, "indices must be integers")
        dims, axis = shape(self.data), self.axis
        return tensor(dtype(self.data), dims[:axis] + shape(self.indices) + dims[axis + 1 :])

    def evaluate(self, data: Array, indices: Array) -> Array:
        self._check(indices, data.shape[self.axis])
        return np.asarray(data.take(indices, self.axis), data.dtype)

    def defer(self, data: TensorData, indices: TensorData) -> TensorData:
        axis, count = self.axis, data.shape[self.axis]
        self._check(indices.array(), count)
        rows = indices.array().reshape(-1) % max(count, 1)
        if rows.size:  # so that a few rows of a large table are all that is read
            data, rows = data.slice(axis, int(rows.min()), int(rows.max()) + 1), rows - rows.min()
        return data.take(rows, axis).reshape(shape(self.result))

    def with_used_rows(self, table: TensorData, indices: Array) -> list[Array]:
        """Equivalent operands, with a large table cut down to the rows that the indices select."""
        rows, places = np.unique(indices, return_inverse=True)
        is_few = self.axis == 0 and 0 < len(rows) * _BYTES_PER_READ < table.nbytes
        if is_few and isinstance(table.source, Span) and 0 <= rows[0] <= rows[-1] < table.shape[0]:
            read = [table.slice(0, row, row + 1).array() for row in rows.tolist()]
            return [np.concatenate(read), places.reshape(indices.shape)]
        return [table.array(), indices]

    @staticmethod
    def _check(indices: Array, count: int) -> None:
        inside = (-count <= indices.astype(np.int64)) & (indices.astype(np.int64) < count)
        require(inside.all(), f"an index is out of range for a size of {count}")
