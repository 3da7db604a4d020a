"""Gathering and scattering. Negative indices count from the end; others are clamped."""

from xdsl.ir import Attribute

from pycomp.dialects.core import Shape, Value, dtype, require
from pycomp.dialects.core.shapes import with_size
from pycomp.dialects.webnn.base import (
    INDICES,
    WebNNOp,
    may_match,
    operand,
    require_axes,
    require_like,
)

__all__ = ["Gather", "GatherElements", "GatherND", "Indexing", "ScatterElements", "ScatterND"]


class Indexing(WebNNOp):
    input: Value
    indices: Value

    def picked_by_element(self, axis: int) -> Shape:
        shape, indices = self.takes(self.input), self.takes(self.indices, INDICES)
        require_axes([axis], len(shape))
        require(
            len(indices) == len(shape)
            and may_match(with_size(shape, axis, indices[axis]), indices),
            f"indices must have the input's sizes beside axis {axis}",
        )
        return indices

    def picked_by_tuple(self) -> Shape:
        shape, indices = self.takes(self.input), self.takes(self.indices, INDICES)
        require(
            indices and int(indices[-1]) <= len(shape),
            "an index has more parts than there are axes",
        )
        return indices[:-1] + shape[int(indices[-1]) :]


class Gather(Indexing):
    name = "webnn.gather"
    axis: int = 0

    def infer(self) -> Attribute:
        shape, indices = self.takes(self.input), self.takes(self.indices, INDICES)
        require_axes([self.axis], len(shape))
        return operand(dtype(self.input), shape[: self.axis] + indices + shape[self.axis + 1 :])


class GatherElements(Indexing):
    name = "webnn.gatherElements"
    axis: int = 0

    def infer(self) -> Attribute:
        return operand(dtype(self.input), self.picked_by_element(self.axis))


class GatherND(Indexing):
    name = "webnn.gatherND"

    def infer(self) -> Attribute:
        return operand(dtype(self.input), self.picked_by_tuple())


class ScatterElements(Indexing):
    name = "webnn.scatterElements"
    updates: Value
    axis: int = 0

    def infer(self) -> Attribute:
        require_like(self.updates, self.input, self.picked_by_element(self.axis), "updates")
        return self.input.type


class ScatterND(Indexing):
    name = "webnn.scatterND"
    updates: Value

    def infer(self) -> Attribute:
        require_like(self.updates, self.input, self.picked_by_tuple(), "updates")
        return self.input.type
