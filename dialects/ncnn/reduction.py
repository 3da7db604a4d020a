"""Layers that reduce or normalize along axes."""

from collections.abc import Iterator
from typing import Annotated, Literal, TypeAlias

from xdsl.ir import Attribute

from pycomp.dialects.core import Need, Value, rank, require, shape
from pycomp.dialects.core.shapes import is_long_sum, reduced, unify
from pycomp.dialects.ncnn.base import (
    MAX_RANK,
    Id,
    Layer,
    OptionalRaw,
    Params,
    blob,
    floats,
    require_length,
)
from pycomp.dialects.ncnn.releases import JANUARY_2026, MAY_2025

ReductionKind: TypeAlias = Literal[
    "sum", "abs_sum", "square_sum", "mean", "max", "min", "prod", "l1", "l2"
]


class Reduction(Layer):
    """Leaves the reduced axes in place, with a size of 1."""

    name = "ncnn.Reduction"
    x: Value
    kind: Annotated[ReductionKind, Id(0, ReductionKind)]
    axes: Annotated[tuple[int, ...], Id(3)]

    def infer(self) -> Attribute:
        require(self.axes, "needs at least one axis")
        return blob(reduced(floats(self.x), self.axes, keep=True))

    def implied_params(self) -> Params:
        return {1: 0, 4: 1, 5: 1}  # not all axes; keep them; axes do not count a batch

    def outgrows_float16(self) -> bool:
        sizes = (shape(self.x)[axis] for axis in self.axes)
        return self.kind not in ("max", "min") and is_long_sum(sizes)


class AlongAxis(Layer):
    x: Value
    axis: Annotated[int, Id(0)]

    def infer(self) -> Attribute:
        dims = floats(self.x)
        require(0 <= self.axis < len(dims), f"{self.axis} is not one of its axes")
        return blob(dims)


class Softmax(AlongAxis):
    name = "ncnn.Softmax"

    def implied_params(self) -> Params:
        return {1: 1}  # the axis does not count a batch

    def outgrows_float16(self) -> bool:
        return is_long_sum([shape(self.x)[self.axis]])

    def needs(self) -> Iterator[Need]:
        if rank(self.x) == MAX_RANK:
            yield Need(MAY_2025, "Softmax of four axes")
        if self.axis == 0 and rank(self.x) > 1:  # in 2025, threads left out the last columns
            yield Need(JANUARY_2026, "Softmax along the first of several axes")


class CumulativeSum(AlongAxis):
    name = "ncnn.CumulativeSum"

    def infer(self) -> Attribute:
        floats(self.x, 1, 2, 3)
        return super().infer()


class RowNorm(Layer):
    """Normalizes over the last axis."""

    x: Value
    epsilon: Annotated[float, Id(1)]
    gamma: OptionalRaw = None

    def infer(self) -> Attribute:
        dims = floats(self.x, 1, 2, 3)
        require_length(self.gamma, int(dims[-1]), "gamma")
        return blob(dims)

    def implied_params(self) -> Params:
        return {0: int(floats(self.x)[-1]), 2: self.gamma is not None}


class RMSNorm(RowNorm):
    name = "ncnn.RMSNorm"


class LayerNorm(RowNorm):
    name = "ncnn.LayerNorm"
    beta: OptionalRaw = None

    def infer(self) -> Attribute:
        require((self.gamma is None) == (self.beta is None), "gamma and beta go together")
        require_length(self.beta, floats(self.x)[-1], "beta")
        return super().infer()


class GroupNorm(Layer):
    """Normalizes groups of indices of axis 0, each over all the other axes."""

    name = "ncnn.GroupNorm"
    x: Value
    group: Annotated[int, Id(0)]
    epsilon: Annotated[float, Id(2)]
    gamma: OptionalRaw = None
    beta: OptionalRaw = None

    def infer(self) -> Attribute:
        dims = floats(self.x)
        require(self.group > 0, "needs at least one group")
        unify(int(dims[0]) % self.group, 0, "the channels left over by the groups and 0")
        require((self.gamma is None) == (self.beta is None), "gamma and beta go together")
        require_length(self.gamma, dims[0], "gamma")
        require_length(self.beta, dims[0], "beta")
        return blob(dims)

    def implied_params(self) -> Params:
        return {1: int(floats(self.x)[0]), 3: self.gamma is not None}


class LRN(Layer):
    """Across channels."""

    name = "ncnn.LRN"
    x: Value
    local_size: Annotated[int, Id(1)]
    alpha: Annotated[float, Id(2)]
    beta: Annotated[float, Id(3)]
    bias: Annotated[float, Id(4)]

    def infer(self) -> Attribute:
        require(self.local_size % 2 == 1, "the size must be odd")
        return blob(floats(self.x, 3))
