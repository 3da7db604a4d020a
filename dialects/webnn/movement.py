"""Operators that move, repeat or drop elements by their position."""

from collections.abc import Sequence
from typing import Any, Literal

from xdsl.ir import Attribute

from pycomp.dialects.core import (
    Shape,
    Sym,
    Value,
    common_dtype,
    dtype,
    product,
    rank,
    require,
)
from pycomp.dialects.core.dims import ceildiv, may_equal, minimum
from pycomp.dialects.core.shapes import (
    concatenated,
    permuted,
    with_size,
)
from pycomp.dialects.webnn.base import (
    Sizes,
    WebNNOp,
    may_ascend,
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
    new_shape: Shape

    def infer(self) -> Attribute:
        count = product(self.takes(self.input))
        require(
            may_equal(product(self.new_shape), count), f"the new shape must hold {count} elements"
        )
        return operand(dtype(self.input), self.new_shape)


class Transpose(WebNNOp):
    name = "webnn.transpose"
    input: Value
    permutation: Sizes | None = None

    @property
    def order(self) -> Sizes:
        """The permutation, which by default reverses the axes."""
        backwards = reversed(range(rank(self.input)))
        return tuple(backwards) if self.permutation is None else self.permutation

    def infer(self) -> Attribute:
        return operand(dtype(self.input), permuted(self.takes(self.input), self.order))


class Expand(WebNNOp):
    name = "webnn.expand"
    input: Value
    new_shape: Shape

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
        return operand(dtype(self.input), map(product, zip(shape, self.repetitions, strict=True)))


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
    splits: Shape
    axis: int = 0

    def infer(self) -> Sequence[Attribute]:
        shape = self.takes(self.input)
        require_axes([self.axis], len(shape))
        require(
            may_equal(sum(self.splits), shape[self.axis]),
            f"splits must add up to {shape[self.axis]}",
        )
        return [operand(dtype(self.input), with_size(shape, self.axis, n)) for n in self.splits]


class Slice(WebNNOp):
    """A box cut out of a tensor. `sizes` are those of the box, before `strides` thin it."""

    name = "webnn.slice"
    input: Value
    starts: Shape
    sizes: Shape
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
            require(
                may_ascend(1, size) and may_ascend(0, start, dim - size),
                "the box must lie inside the input",
            )
            require(may_ascend(1, stride, size), "a stride must be between 1 and its size")
            counts.append(ceildiv(size, stride))
        return operand(dtype(self.input), counts)

    def options(self) -> dict[str, Any]:
        """Clamps strides to dynamic sizes, since the browser refuses larger ones."""
        if self.strides is None or Sym not in map(type, self.sizes):
            return super().options()
        pairs = zip(self.strides, self.sizes, strict=True)
        return {"strides": tuple(1 if step == 1 else minimum(step, size) for step, size in pairs)}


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
    beginning_padding: Shape
    ending_padding: Shape
    mode: Literal["constant", "edge", "reflection"] = "constant"
    value: float = 0.0

    def infer(self) -> Attribute:
        shape, before, after = self.takes(self.input), self.beginning_padding, self.ending_padding
        require(len(before) == len(after) == len(shape), "needs two paddings per axis")
        axes = list(zip(shape, before, after, strict=True))
        for size, *amounts in axes:
            require(all(may_ascend(0, each) for each in amounts), "padding must not be negative")
            require(
                self.mode != "reflection" or all(may_ascend(each + 1, size) for each in amounts),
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
