"""Operators that move, repeat or drop elements by their position."""

import math
from collections.abc import Sequence
from typing import Literal

from xdsl.ir import Attribute

from pycomp.dialects.core import (
    Value,
    common_dtype,
    dtype,
    require,
    static_shape,
)
from pycomp.dialects.core.shapes import (
    concatenated,
    permuted,
    with_size,
)
from pycomp.dialects.webnn.base import (
    Sizes,
    WebNNOp,
    operand,
    require_axes,
    require_broadcasts,
)

__all__ = [
    "Concat",
    "Expand",
    "Pad",
    "Reshape",
    "Reverse",
    "Slice",
    "Split",
    "Tile",
    "Transpose",
    "Triangular",
]


class Reshape(WebNNOp):
    name = "webnn.reshape"
    input: Value
    new_shape: Sizes

    def infer(self) -> Attribute:
        count = math.prod(self.takes(self.input))
        require(math.prod(self.new_shape) == count, f"the new shape must hold {count} elements")
        return operand(dtype(self.input), self.new_shape)


class Transpose(WebNNOp):
    name = "webnn.transpose"
    input: Value
    permutation: Sizes | None = None

    @property
    def order(self) -> Sizes:
        """The permutation, which by default reverses the axes."""
        backwards = reversed(range(len(static_shape(self.input))))
        return tuple(backwards) if self.permutation is None else self.permutation

    def infer(self) -> Attribute:
        return operand(dtype(self.input), permuted(self.takes(self.input), self.order))


class Expand(WebNNOp):
    name = "webnn.expand"
    input: Value
    new_shape: Sizes

    def infer(self) -> Attribute:
        require_broadcasts(self.takes(self.input), self.new_shape, "the input")
        return operand(dtype(self.input), self.new_shape)


class Tile(WebNNOp):
    name = "webnn.tile"
    input: Value
    repetitions: Sizes

    def infer(self) -> Attribute:
        shape = self.takes(self.input)
        require(len(self.repetitions) == len(shape), "needs one count per axis")
        return operand(dtype(self.input), map(math.prod, zip(shape, self.repetitions, strict=True)))


class Concat(WebNNOp):
    name = "webnn.concat"
    inputs: Sequence[Value]
    axis: int

    def infer(self) -> Attribute:
        shapes = [self.takes(value) for value in self.inputs]
        require(shapes, "needs at least one operand")
        require_axes([self.axis], len(shapes[0]))
        return operand(common_dtype(*self.inputs), concatenated(shapes, self.axis))


class Split(WebNNOp):
    """`splits` always lists the sizes; a count of equal parts is not kept as such."""

    name = "webnn.split"
    input: Value
    splits: Sizes
    axis: int = 0

    def infer(self) -> Sequence[Attribute]:
        shape = self.takes(self.input)
        require_axes([self.axis], len(shape))
        require(sum(self.splits) == shape[self.axis], f"splits must add up to {shape[self.axis]}")
        return [operand(dtype(self.input), with_size(shape, self.axis, n)) for n in self.splits]


class Slice(WebNNOp):
    """A box cut out of a tensor. `sizes` are those of the box, before `strides` thin it."""

    name = "webnn.slice"
    input: Value
    starts: Sizes
    sizes: Sizes
    strides: Sizes | None = None

    def infer(self) -> Attribute:
        shape = self.takes(self.input)
        strides = (1,) * len(shape) if self.strides is None else self.strides
        require(
            len(self.starts) == len(self.sizes) == len(strides) == len(shape),
            "needs a start, a size and a stride per axis",
        )
        counts = []
        for start, size, stride, dim in zip(self.starts, self.sizes, strides, shape, strict=True):
            require(0 <= start < start + size <= dim, "the box must lie inside the input")
            require(1 <= stride <= size, "a stride must be between 1 and its size")
            counts.append(-(-size // stride))
        return operand(dtype(self.input), counts)


class Reverse(WebNNOp):
    name = "webnn.reverse"
    input: Value
    axes: Sizes | None = None

    def infer(self) -> Attribute:
        require_axes(self.axes or (), len(self.takes(self.input)))
        return self.input.type


class Pad(WebNNOp):
    name = "webnn.pad"
    input: Value
    beginning_padding: Sizes
    ending_padding: Sizes
    mode: Literal["constant", "edge", "reflection"] = "constant"
    value: float = 0.0

    def infer(self) -> Attribute:
        shape, before, after = self.takes(self.input), self.beginning_padding, self.ending_padding
        require(len(before) == len(after) == len(shape), "needs two paddings per axis")
        axes = list(zip(shape, before, after, strict=True))
        for size, *amounts in axes:
            require(min(amounts) >= 0, "padding must not be negative")
            require(
                self.mode != "reflection" or max(amounts) < size,
                "a reflection must be shorter than its axis",
            )
        return operand(dtype(self.input), map(sum, axes))


class Triangular(WebNNOp):
    name = "webnn.triangular"
    input: Value
    upper: bool = True
    diagonal: int = 0

    def infer(self) -> Attribute:
        require(len(self.takes(self.input)) >= 2, "needs matrices")
        return self.input.type
