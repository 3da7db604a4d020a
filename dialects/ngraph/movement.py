"""Operations that rearrange elements, and those that make or read shapes."""

import math
from collections.abc import Sequence
from typing import Literal

from xdsl.ir import Attribute

from pycomp.dialects.core import (
    INT64,
    Dim,
    DType,
    Value,
    broadcast,
    common_dtype,
    dtype,
    known,
    product,
    rank,
    require,
    scalar,
    shape,
    size,
    tensor,
)
from pycomp.dialects.core.dims import at_least, may_equal, unknown
from pycomp.dialects.core.shapes import (
    concatenated,
    normalize_axis,
    permuted,
    reduced,
    with_rank,
    with_size,
)
from pycomp.dialects.ngraph.base import (
    Layer,
    axes_of,
    axis_of,
    element,
    index_type,
    integers,
    length,
    require_scalars,
    sizes,
    unknown_shape,
)

__all__ = [
    "Broadcast",
    "Concat",
    "DepthToSpace",
    "Pad",
    "RandomUniform",
    "Range",
    "Reshape",
    "ShapeOf",
    "Slice",
    "SpaceToDepth",
    "Squeeze",
    "Tile",
    "Transpose",
    "Unsqueeze",
    "VariadicSplit",
]


class ShapeOf(Layer, opset=3):
    """The sizes of a tensor."""

    data: Value
    output_type: DType = INT64

    def infer(self) -> Attribute:
        return tensor(index_type(self.output_type), [rank(self.data)])


class Range(Layer, opset=4):
    """start, start + step, ... short of stop."""

    start: Value
    stop: Value
    step: Value
    output_type: DType

    def infer(self) -> Attribute:
        require_scalars(*self.operands)
        start, stop, step = map(scalar, self.operands)
        require(step != 0, "the step must not be zero")
        if start is None or stop is None or step is None:
            return tensor(element(self.output_type), [unknown()])
        return tensor(element(self.output_type), [max(math.ceil((stop - start) / step), 0)])


class RandomUniform(Layer, opset=8):
    """Numbers from `min_val` up to `max_val`. Each run goes on in the stream of its seeds."""

    repeatable = False
    shape: Value
    min_val: Value
    max_val: Value
    output_type: DType
    global_seed: int
    op_seed: int

    def infer(self) -> Attribute:
        require_scalars(self.min_val, self.max_val)
        require(
            common_dtype(self.min_val, self.max_val) is self.output_type,
            "draws in its bounds' type",
        )
        return tensor(element(self.output_type), sizes(self.shape, "the shape"))


class Reshape(Layer, opset=1):
    """The same elements in another shape: -1 is what remains, and a special zero keeps a size."""

    data: Value
    shape: Value
    special_zero: bool

    def infer(self) -> Attribute:
        before, after = shape(self.data), list(sizes(self.shape, "the shape"))
        for axis, dim in enumerate(after):
            if self.special_zero and dim == 0:
                require(axis < len(before), "a special zero needs an axis to copy")
                after[axis] = before[axis]
        require(after.count(-1) <= 1, "only one size may be -1")
        if -1 in after:
            require(0 not in after, "-1 is ambiguous beside an empty axis")
            after[after.index(-1)] = size(self.data) // -product(after)
        require(may_equal(product(after), size(self.data)), f"cannot make {after} of {before}")
        return tensor(dtype(self.data), after)


class Squeeze(Layer, opset=1):
    """Drops axes of size 1."""

    data: Value
    axes: Value

    def infer(self) -> Attribute:
        dims = shape(self.data)
        axes = axes_of(self.axes, len(dims))
        require(axes and all(may_equal(dims[axis], 1) for axis in axes), "needs axes of size 1")
        return tensor(dtype(self.data), reduced(dims, axes, keep=False))


class Unsqueeze(Layer, opset=1):
    """Inserts axes of size 1."""

    data: Value
    axes: Value

    def infer(self) -> Attribute:
        dims = list(shape(self.data))
        for axis in sorted(axes_of(self.axes, len(dims) + int(size(self.axes)))):
            dims.insert(axis, 1)
        return tensor(dtype(self.data), dims)


class Transpose(Layer, opset=1):
    """Permutes the axes."""

    data: Value
    order: Value

    def infer(self) -> Attribute:
        length(self.order, "the order")
        order = known(self.order, "the order").array().tolist()
        return tensor(dtype(self.data), permuted(shape(self.data), order))


class Broadcast(Layer, opset=3):
    """Broadcasts the data and a shape against each other."""

    data: Value
    shape: Value
    mode: Literal["bidirectional"] = "bidirectional"

    def infer(self) -> Attribute:
        return tensor(dtype(self.data), broadcast(shape(self.data), sizes(self.shape, "the shape")))


class Tile(Layer, opset=1):
    """Repeats the whole along each axis."""

    data: Value
    repeats: Value

    def infer(self) -> Attribute:
        dims, repeats = shape(self.data), sizes(self.repeats, "the repeats")
        count = max(len(dims), len(repeats))
        pairs = zip(with_rank(dims, count), with_rank(repeats, count), strict=True)
        return tensor(dtype(self.data), map(product, pairs))


class Concat(Layer, opset=1):
    """Joins tensors along an axis."""

    inputs: Sequence[Value]
    axis: int
    """It is written as it is given, since some fusions match only -1."""

    def infer(self) -> Attribute:
        require(self.inputs, "needs at least one operand")
        axis = normalize_axis(self.axis, rank(self.inputs[0]))
        dims = concatenated([shape(part) for part in self.inputs], axis)
        return tensor(common_dtype(*self.inputs), dims)


class VariadicSplit(Layer, opset=1):
    """Cuts an axis into parts of the given lengths, of which one may be -1."""

    data: Value
    axis: Value
    lengths: Value

    def infer(self) -> Sequence[Attribute]:
        dims, lengths = shape(self.data), list(sizes(self.lengths, "the lengths"))
        axis = axis_of(self.axis, len(dims))
        if -1 in lengths:
            lengths[lengths.index(-1)] = dims[axis] - sum(lengths) - 1
        require(may_equal(sum(lengths), dims[axis]), "the lengths must add up to the axis")
        return [tensor(dtype(self.data), with_size(dims, axis, each)) for each in lengths]


class Slice(Layer, opset=8):
    """Python's `start:stop:step` along some axes."""

    data: Value
    start: Value
    stop: Value
    step: Value
    axes: Value

    def infer(self) -> Attribute:
        dims = list(shape(self.data))
        counts = {length(bounds, "each bound") for bounds in self.operands[1:]}
        require(len(counts) == 1, "needs a start, a stop and a step for each axis")
        starts, stops, steps = map(integers, self.operands[1:4])
        require(0 not in (steps or ()), "a step must not be zero")
        for index, axis in enumerate(axes_of(self.axes, len(dims))):
            if starts and stops and steps and isinstance(dim := dims[axis], int):
                dims[axis] = len(range(dim)[starts[index] : stops[index] : steps[index]])
            else:
                dims[axis] = unknown()
        return tensor(dtype(self.data), dims)


class Pad(Layer, opset=12):
    """Extends each axis at both ends, or crops it by a negative amount."""

    data: Value
    pads_begin: Value
    pads_end: Value
    pad_value: Value | None = None
    pad_mode: Literal["constant", "edge", "reflect", "symmetric"] = "constant"

    def infer(self) -> Attribute:
        require_scalars(self.pad_value)
        type, dims = common_dtype(self.data, self.pad_value), shape(self.data)
        counts = {length(pads, "the pads") for pads in (self.pads_begin, self.pads_end)}
        require(counts == {len(dims)}, "needs two pads for each axis")
        begins, ends = integers(self.pads_begin), integers(self.pads_end)
        if begins is None or ends is None:
            return tensor(type, unknown_shape(len(dims)))
        return tensor(type, map(self._padded, dims, begins, ends))

    def least_opset(self) -> int:
        never_crops = all(min(integers(pads) or [-1]) >= 0 for pads in self.operands[1:3])
        return 1 if self.full_precision and never_crops else self.opset  # as for SoftMax

    def _padded(self, dim: Dim, begin: int, end: int) -> Dim:
        require(not at_least(-min(begin, end, 0), dim + 1), "cannot crop more than the axis")
        if self.pad_mode == "reflect" and (most := max(begin, end)) > 0:
            require(not at_least(most, dim), "cannot reflect more than the axis")
        return begin + dim + end


class DepthToSpace(Layer, opset=1):
    """Moves blocks of channels into the spatial axes."""

    data: Value
    block_size: int
    mode: Literal["blocks_first", "depth_first"]

    def infer(self) -> Attribute:
        require(rank(self.data) > 2 and self.block_size > 0, "needs spatial axes and a block")
        batch, channels, *space = shape(self.data)
        block = self.block_size ** len(space)
        require(may_equal(channels % block, 0), "the blocks must divide the channels")
        grown = [dim * self.block_size for dim in space]
        return tensor(dtype(self.data), [batch, channels // block, *grown])


class SpaceToDepth(Layer, opset=1):
    """Moves spatial blocks into the channels."""

    data: Value
    block_size: int
    mode: Literal["blocks_first", "depth_first"]

    def infer(self) -> Attribute:
        require(rank(self.data) > 2 and self.block_size > 0, "needs spatial axes and a block")
        (batch, channels, *space), block = shape(self.data), self.block_size
        require(all(may_equal(dim % block, 0) for dim in space), "the blocks must divide the image")
        shrunk = [dim // block for dim in space]
        return tensor(dtype(self.data), [batch, channels * block ** len(space), *shrunk])
