"""Operations that read, write or find elements by their indices."""

from collections.abc import Sequence
from typing import Literal

from xdsl.ir import Attribute

from pycomp.dialects.core import (
    INT64,
    Axis,
    DType,
    Shape,
    Value,
    common_dtype,
    dtype,
    rank,
    require,
    shape,
    size,
    tensor,
)
from pycomp.dialects.core.dims import at_least, unknown
from pycomp.dialects.core.shapes import normalize_axis, unify_shapes, with_size
from pycomp.dialects.ngraph.base import (
    Layer,
    axis_of,
    index_type,
    integers,
    numeric,
    require_scalars,
)

__all__ = [
    "Gather",
    "GatherElements",
    "GatherND",
    "NonZero",
    "OneHot",
    "ScatterElementsUpdate",
    "ScatterNDUpdate",
    "TopK",
    "Unique",
]


class Gather(Layer, opset=8):
    """numpy's `take`. An index out of range gives zeros."""

    data: Value
    indices: Value
    axis: Value
    batch_dims: int = 0

    def infer(self) -> Attribute:
        index_type(dtype(self.indices))
        dims, picks, batch = shape(self.data), shape(self.indices), self.batch_dims
        axis = axis_of(self.axis, len(dims))
        require(0 <= batch <= axis, "the batch axes must come before the axis")
        unify_shapes(dims[:batch], picks[:batch], "the batch sizes")
        return tensor(dtype(self.data), dims[:axis] + picks[batch:] + dims[axis + 1 :])


class GatherElements(Layer, opset=6):
    """numpy's `take_along_axis`."""

    data: Value
    indices: Value
    axis: Axis

    def infer(self) -> Attribute:
        index_type(dtype(self.indices))
        beside = (with_size(shape(each), self.axis, 1) for each in (self.data, self.indices))
        unify_shapes(next(beside), next(beside), "the sizes beside the axis")
        return tensor(dtype(self.data), shape(self.indices))


def _addressed(data: Value, indices: Value, batch_dims: int) -> Shape:
    """The shape of what tuples of indices pick."""
    index_type(dtype(indices))
    require(0 <= batch_dims < rank(indices), "the indices need an axis of tuples")
    depth = batch_dims + int(shape(indices)[-1])
    require(depth <= rank(data), "an index tuple is longer than the data's rank")
    return shape(indices)[:-1] + shape(data)[depth:]


class GatherND(Layer, opset=8):
    """Picks elements or slices by tuples of indices."""

    data: Value
    indices: Value
    batch_dims: int = 0

    def infer(self) -> Attribute:
        return tensor(dtype(self.data), _addressed(self.data, self.indices, self.batch_dims))


class ScatterElementsUpdate(Layer, opset=12):
    """numpy's `put_along_axis`, on a copy."""

    data: Value
    indices: Value
    updates: Value
    axis: Value
    reduction: Literal["none", "sum", "prod", "min", "max", "mean"] = "none"
    use_init_val: bool = True

    def infer(self) -> Attribute:
        index_type(dtype(self.indices))
        axis_of(self.axis, rank(self.data))
        require(rank(self.indices) == rank(self.data), "the indices must have the data's rank")
        unify_shapes(shape(self.indices), shape(self.updates), "the indices and the updates")
        return tensor(common_dtype(self.data, self.updates), shape(self.data))


class ScatterNDUpdate(Layer, opset=15):
    """Writes elements or slices of a copy by tuples of indices."""

    data: Value
    indices: Value
    updates: Value
    reduction: Literal["none", "sum", "sub", "prod", "min", "max"] = "none"

    def infer(self) -> Attribute:
        written = _addressed(self.data, self.indices, 0)
        unify_shapes(written, shape(self.updates), "what is written and the updates")
        return tensor(common_dtype(self.data, self.updates), shape(self.data))


class OneHot(Layer, opset=16):
    """A new axis that is `on_value` at each index and `off_value` elsewhere."""

    indices: Value
    depth: Value
    on_value: Value
    off_value: Value
    axis: int
    negative_indices_mode: Literal["ignore_negative", "normalize"]

    def infer(self) -> Attribute:
        index_type(dtype(self.indices))
        require_scalars(self.depth, self.on_value, self.off_value)
        dims = list(shape(self.indices))
        (depth,) = integers(self.depth) or [unknown()]
        dims.insert(normalize_axis(self.axis, len(dims) + 1), depth)
        return tensor(common_dtype(self.on_value, self.off_value), dims)


class TopK(Layer, opset=11):
    """The k greatest or least elements along an axis, and their indices."""

    data: Value
    k: Value
    axis: Axis
    mode: Literal["max", "min"]
    sort: Literal["value", "index"] = "value"
    stable: bool = True
    index_element_type: DType = INT64

    def infer(self) -> Sequence[Attribute]:
        require_scalars(self.k)
        (k,) = integers(self.k) or [unknown()]
        require(not at_least(k, shape(self.data)[self.axis] + 1), "k must not exceed the axis")
        dims = with_size(shape(self.data), self.axis, k)
        return tensor(numeric(self.data), dims), tensor(index_type(self.index_element_type), dims)


class NonZero(Layer, opset=3):
    """The indices of the elements that are not zero, one row for each axis."""

    data: Value
    output_type: DType = INT64

    def infer(self) -> Attribute:
        require(rank(self.data), "needs at least one axis")
        return tensor(index_type(self.output_type), [rank(self.data), unknown()])


class Unique(Layer, opset=10):
    """The distinct elements or slices, their first indices, the inverse indices and the counts."""

    data: Value
    axis: Value | None = None
    sorted: bool = True
    index_element_type: DType = INT64
    count_element_type: DType = INT64

    def infer(self) -> Sequence[Attribute]:
        count, index = unknown(), index_type(self.index_element_type)
        dims: Shape = (size(self.data),)
        axis = 0
        if self.axis is not None:
            dims, axis = shape(self.data), axis_of(self.axis, rank(self.data))
        return [
            tensor(numeric(self.data), with_size(dims, axis, count)),
            tensor(index, [count]),
            tensor(index, [dims[axis]]),
            tensor(index_type(self.count_element_type), [count]),
        ]
