"""Ops that read, write and find elements by index. Negative indices count from the end."""

from dataclasses import KW_ONLY
from typing import Any, Literal

import numpy as np
from xdsl.ir import Attribute

from pycomp.dialects.core import (
    INT64,
    Array,
    Axis,
    Dim,
    Shape,
    Value,
    common_dtype,
    constant,
    dtype,
    rank,
    require,
    shape,
    tensor,
)
from pycomp.dialects.core.dims import at_least, unknown
from pycomp.dialects.core.shapes import unify_shapes, with_size
from pycomp.dialects.onnx.base import OnnxOp
from pycomp.dialects.onnx.movement import Movement, sizes_or_unknown

__all__ = [
    "GatherElements",
    "GatherND",
    "NonZero",
    "Scatter",
    "ScatterElements",
    "ScatterND",
    "TopK",
    "Trilu",
    "Unique",
]

Places = tuple[Array, ...]
"""An array of indices for each of a tensor's leading axes."""


def _check_element_indices(data: Value, indices: Value, axis: int) -> None:
    require(dtype(indices).is_integer, "indices must be integers")
    require(rank(indices) == rank(data), "indices must have the rank of the data")
    pairs = zip(with_size(shape(indices), axis, 0), shape(data), strict=True)
    require(
        not any(at_least(used, size + 1) for used, size in pairs),
        f"beside axis {axis}, indices must not be larger than the data",
    )


def _element_places(indices: Array, axis: int) -> Places:
    grid = np.indices(indices.shape, sparse=True)
    return (*grid[:axis], indices, *grid[axis + 1 :])


def _slices_shape(data: Value, indices: Value, batch_dims: int = 0) -> Shape:
    """The shape of what a tensor of index tuples picks."""
    require(dtype(indices).is_integer, "indices must be integers")
    require(0 <= batch_dims < rank(indices), "indices need an axis for their tuples")
    indexed = batch_dims + int(shape(indices)[-1])
    require(indexed <= rank(data), "an index tuple is longer than the data has axes")
    return shape(indices)[:-1] + shape(data)[indexed:]


class GatherElements(Movement):
    name = "onnx.GatherElements"
    data: Value
    indices: Value
    _: KW_ONLY
    axis: Axis = 0

    def infer(self) -> Attribute:
        _check_element_indices(self.data, self.indices, self.axis)
        return tensor(dtype(self.data), shape(self.indices))

    def evaluate(self, data: Array, indices: Array) -> Array:
        return data[_element_places(indices, self.axis)]


class GatherND(Movement):
    name = "onnx.GatherND"
    data: Value
    indices: Value
    _: KW_ONLY
    batch_dims: int = 0

    def infer(self) -> Attribute:
        return tensor(dtype(self.data), _slices_shape(self.data, self.indices, self.batch_dims))

    def evaluate(self, data: Array, indices: Array) -> Array:
        batch = np.indices(indices.shape[:-1], sparse=True)[: self.batch_dims]
        return data[(*batch, *np.moveaxis(indices, -1, 0), ...)]


class Scatter(OnnxOp):
    """Without a reduction, no two indices may name one element."""

    data: Value
    indices: Value
    updates: Value
    _: KW_ONLY
    reduction: Literal["none", "add", "mul", "min", "max"] = "none"

    def updated(self, data: Array, places: Places, updates: Array) -> Array:
        result = data.copy()
        if self.reduction == "none":
            result[places] = updates
        else:
            combine = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}
            combine[self.reduction].at(result, places, updates)
        return result

    def evaluate_sizes(self, data: Array, indices: Array, updates: Array) -> Any:
        if self.reduction != "none" or constant(self.indices) is None:
            return None
        return self.evaluate(data, indices.astype(np.int64), updates)

    def unchanged_operand(self) -> Value | None:
        return self.data if 0 in shape(self.updates) else None


class ScatterElements(Scatter):
    name = "onnx.ScatterElements"
    _: KW_ONLY
    axis: Axis = 0

    def infer(self) -> Attribute:
        _check_element_indices(self.data, self.indices, self.axis)
        unify_shapes(shape(self.indices), shape(self.updates), "the shapes of indices and updates")
        return tensor(common_dtype(self.data, self.updates), shape(self.data))

    def evaluate(self, data: Array, indices: Array, updates: Array) -> Array:
        return self.updated(data, _element_places(indices, self.axis), updates)


class ScatterND(Scatter):
    name = "onnx.ScatterND"

    def infer(self) -> Attribute:
        picked = _slices_shape(self.data, self.indices)
        unify_shapes(picked, shape(self.updates), "the shapes of what is indexed and of updates")
        return tensor(common_dtype(self.data, self.updates), shape(self.data))

    def evaluate(self, data: Array, indices: Array, updates: Array) -> Array:
        return self.updated(data, tuple(np.moveaxis(indices, -1, 0)), updates)


class TopK(OnnxOp):
    """Gives values and indices, always sorted. Of equal values, the earlier comes first."""

    name = "onnx.TopK"
    only_selects = True
    x: Value
    k: Value
    """A vector of one size."""
    _: KW_ONLY
    axis: Axis = -1
    largest: bool = True

    def infer(self) -> list[Attribute]:
        require(shape(self.k) == (1,), "k must be a vector of one element")
        (count,), size = sizes_or_unknown(self.k), shape(self.x)[self.axis]
        require(not at_least(count, size + 1), f"cannot take {count} of {size} elements")
        dims = with_size(shape(self.x), self.axis, count)
        return [tensor(dtype(self.x), dims), tensor(INT64, dims)]

    def evaluate(self, x: Array, k: Array) -> list[Array]:
        axis = self.axis
        if self.largest:  # negating would be wrong for unsigned integers
            from_end = np.argsort(np.flip(x, axis), axis, kind="stable")
            order = x.shape[axis] - 1 - np.flip(from_end, axis)
        else:
            order = np.argsort(x, axis, kind="stable")
        indices = order.take(np.arange(k.item()), axis)
        return [np.take_along_axis(x, indices, axis), indices]


class Trilu(Movement):
    """Keeps the elements from diagonal `k` upward, or downward, and makes the others zero."""

    name = "onnx.Trilu"
    input: Value
    k: Value
    _: KW_ONLY
    upper: bool = True

    def infer(self) -> Attribute:
        require(rank(self.input) >= 2, "takes matrices")
        require(dtype(self.k).is_integer and rank(self.k) == 0, "k must be an integer scalar")
        return self.input.type

    def evaluate(self, x: Array, k: Array) -> Array:
        diagonals = np.arange(x.shape[-1]) - np.arange(x.shape[-2])[:, None]
        kept = diagonals >= k if self.upper else diagonals <= k
        return np.where(kept, x, np.zeros((), x.dtype))


class NonZero(OnnxOp):
    name = "onnx.NonZero"
    only_selects = True
    x: Value

    def infer(self) -> Attribute:
        require(rank(self.x) > 0, "needs an axis")
        return tensor(INT64, [rank(self.x), unknown()])

    def evaluate(self, x: Array) -> Array:
        return np.stack(np.nonzero(x))


class Unique(OnnxOp):
    """Gives the distinct slices, where each first occurs, which each slice is, and their counts."""

    name = "onnx.Unique"
    only_selects = True
    x: Value
    _: KW_ONLY
    axis: Axis
    sorted: bool = True

    def infer(self) -> list[Attribute]:
        distinct, dims = unknown(), shape(self.x)
        lengths: tuple[Dim, ...] = (distinct, dims[self.axis], distinct)
        values = tensor(dtype(self.x), with_size(dims, self.axis, distinct))
        return [values, *(tensor(INT64, [length]) for length in lengths)]

    def evaluate(self, x: Array) -> list[Array]:
        _, first, inverse, counts = np.unique(x, True, True, True, self.axis)
        if not self.sorted:
            order = np.argsort(first)
            first, inverse, counts = first[order], np.argsort(order)[inverse], counts[order]
        return [x.take(first, self.axis), first, inverse.reshape(-1), counts]
