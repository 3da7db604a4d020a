"""Ops with seeded random ranks, sizes, types and attributes, against onnxruntime."""

import numpy as np
import pytest

from tests.onnx.decomposing import (
    Case,
    assert_right_on,
    assert_right_whole_and_in_parts,
    case,
    each_of,
    live,
)
from tests.support import BACKENDS, random


class Draw:
    """One tensor and one of its axes, and a method for each kind of op to apply to it."""

    def __init__(self, seed: int) -> None:
        self.generator = np.random.default_rng(seed)
        self.rank = self.between(1, 7)
        self.shape = [self.between(1, 5 if self.rank < 5 else 3) for _ in range(self.rank)]
        self.axis = self.between(-self.rank, self.rank - 1)
        self.dtype = self.one_of(np.float32, np.float32, np.int32, np.int64)
        self.x = self.tensor(self.shape)

    def between(self, low: int, high: int) -> int:
        return int(self.generator.integers(low, high, endpoint=True))

    def one_of(self, *options):
        return options[self.between(0, len(options) - 1)]

    def flags(self, *names: str) -> dict[str, int]:
        return {name: self.between(0, 1) for name in names}

    def tensor(self, shape, dtype=None):
        return live(random(*shape, dtype=dtype or self.dtype, seed=self.between(0, 999)))

    def broadcasting(self, shape, dtype=None):
        return self.tensor([self.one_of(1, n) for n in shape[self.between(0, 2) :]], dtype)

    def axes(self) -> list[int]:
        return self.generator.permutation(self.rank)[: self.between(1, self.rank)].tolist()

    def indices(self, size, shape):
        return self.one_of(live, np.asarray)(self.generator.integers(-np.array(size), size, shape))

    def binary(self) -> Case:
        op_type = self.one_of("Sub", "Mul", "Max", "GreaterOrEqual", "Equal")
        return case(op_type, self.broadcasting(self.shape), self.broadcasting(self.shape))

    def where(self) -> Case:
        return case(
            "Where", self.broadcasting(self.shape, bool), self.x, self.broadcasting(self.shape)
        )

    def reduce(self) -> Case:
        kind = self.one_of("Sum", "Max", "Min", "Mean", "L1", "L2", "SumSquare")
        return case(f"Reduce{kind}", self.x, self.axes(), **self.flags("keepdims"))

    def extreme(self) -> Case:
        flags = self.flags("keepdims", "select_last_index")
        x = self.tensor(self.shape, np.int32)
        return case(self.one_of("ArgMax", "ArgMin"), x, axis=self.axis, **flags)

    def top_k(self) -> Case:
        k = self.between(1, self.shape[self.axis])
        return case("TopK", self.x, [k], axis=self.axis, outputs=2, **self.flags("largest"))

    def cumulative(self) -> Case:
        return case("CumSum", self.x, self.axis, **self.flags("exclusive", "reverse"))

    def transpose(self) -> Case:
        return case("Transpose", self.x, perm=self.generator.permutation(self.rank).tolist())

    def slice(self) -> Case:
        axes = self.axes()
        steps = [self.one_of(1, 1, 2, 3, -1, -2) for _ in axes]
        starts = [self.between(-self.shape[axis], self.shape[axis] - 1) for axis in axes]
        return case("Slice", self.x, starts, [99 * step for step in steps], axes, steps)

    def pad(self) -> Case:
        pads = [self.between(0, min(n - 1, 2)) for n in self.shape * 2]
        mode = self.one_of("constant", "edge", "reflect", "wrap")
        return case("Pad", self.x, pads, self.dtype(3), mode=mode)

    def tile(self) -> Case:
        return case("Tile", self.x, [self.one_of(1, 1, 2) for _ in self.shape])

    def expand(self) -> Case:
        return case("Expand", self.broadcasting(self.shape), self.shape)

    def gather(self) -> Case:
        indices = self.indices(self.shape[self.axis], [2] * self.between(0, 1))
        return case("Gather", self.x, indices, axis=self.axis)

    def elements(self) -> Case:
        shape = [self.between(1, n) for n in self.shape]
        indices = self.indices(self.shape[self.axis], shape)
        if self.between(0, 1):
            return case("GatherElements", self.x, indices, axis=self.axis)
        how = self.one_of("add", "min", "max")
        return case(
            "ScatterElements", self.x, indices, self.tensor(shape), axis=self.axis, reduction=how
        )

    def tuples(self) -> Case:
        batch = self.between(0, self.rank - 1)
        sizes = self.shape[batch : self.between(batch + 1, self.rank)]
        indices = self.indices(sizes, [*self.shape[:batch], 3, len(sizes)])
        if batch:
            return case("GatherND", self.x, indices, batch_dims=batch)
        updates = self.tensor([3, *self.shape[len(sizes) :]])
        return case("ScatterND", self.x, indices, updates, reduction=self.one_of("add", "mul"))

    def matmul(self) -> Case:
        batch = [self.one_of(1, n) for n in self.shape[self.between(0, 3) : -2]]
        return case("MatMul", self.x, self.tensor([*batch, self.shape[-1], 2]))


KINDS = (
    *(Draw.binary, Draw.where, Draw.reduce, Draw.extreme, Draw.top_k, Draw.cumulative),
    *(Draw.transpose, Draw.slice, Draw.pad, Draw.tile, Draw.expand, Draw.gather, Draw.elements),
    *(Draw.tuples, Draw.matmul),
)
CASES = [KINDS[seed % len(KINDS)](Draw(seed)) for seed in range(10 * len(KINDS))]


@each_of(CASES)
def test_an_op_and_its_decomposition_are_right(case):
    assert_right_whole_and_in_parts(case)


@pytest.mark.parametrize("target", BACKENDS)
def test_each_target_is_right(target):
    assert_right_on(target, CASES)
