"""The builder of the lowering rules: arithmetic on blobs, broadcasting as numpy does."""

import math
import operator
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TypeAlias

from pycomp.dialects import ncnn
from pycomp.dialects.core import (
    FLOAT32,
    Dim,
    Shape,
    Sym,
    TensorData,
    Unsupported,
    Value,
    broadcast,
    product,
    rank,
    shape,
    size,
)
from pycomp.dialects.core.dims import at_least, maximum, terms_of
from pycomp.dialects.core.shapes import index_table, merged, runs_of, with_rank, with_size
from pycomp.passes.rewrite.rules import Rules
from pycomp.passes.to_ncnn import views
from pycomp.passes.to_ncnn.blobs import Blobs

Operand: TypeAlias = Value | float

lower = Rules(
    "pycomp.passes.to_ncnn.rules",
    [
        "steps",
        "rotary",
        "activations",
        "arithmetic",
        "casts",
        "empty_parts",
        "linear",
        "logic",
        "movement",
        "quantization",
        "recurrent",
        "reduction",
        "slicing",
        "spatial",
    ],
)

_SWAPPED: dict[ncnn.BinaryKind, ncnn.BinaryKind] = {
    "sub": "rsub",
    "div": "rdiv",
    "pow": "rpow",
    "atan2": "ratan2",
    "fmod": "rfmod",
}
_NEUTRAL = {"add": 0, "sub": 0, "mul": 1, "div": 1}
_FOLDED = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}


class Lowerer(Blobs):
    def unary(self, kind: ncnn.UnaryKind, x: Value) -> Value:
        return self(ncnn.UnaryOp(x, kind))

    def above(self, x: Value, threshold: float = 0) -> Value:
        """1 where x is greater, else 0; NaN gives 0."""
        return self.by_planes(partial(ncnn.Threshold, threshold=threshold), x)

    def add(self, a: Operand, b: Operand) -> Value:
        return self.binary("add", a, b)

    def sub(self, a: Operand, b: Operand) -> Value:
        return self.binary("sub", a, b)

    def mul(self, a: Operand, b: Operand) -> Value:
        return self.binary("mul", a, b)

    def div(self, a: Operand, b: Operand) -> Value:
        """Can be one unit in the last place off; `recipes.divide` is not."""
        return self.binary("div", a, b)

    def binary(self, kind: ncnn.BinaryKind, a: Operand, b: Operand) -> Value:
        a, b = (x if isinstance(x, Value) else self.constant(x) for x in (a, b))
        dims = broadcast(shape(a), shape(b))
        left, right = self.data(a), self.data(b)
        if left and right and kind in _FOLDED and product(dims) in (left.size, right.size):
            return self.constant(_FOLDED[kind](left, right))
        if (number := _finite_scalar(right)) is not None:
            if _NEUTRAL.get(kind) == number:
                return self.with_rank(a, len(dims))
            return self(ncnn.BinaryOp(self.with_rank(a, len(dims)), None, kind, number))
        if (number := _finite_scalar(left)) is not None:
            swapped = _SWAPPED.get(kind, kind)
            return self(ncnn.BinaryOp(self.with_rank(b, len(dims)), None, swapped, number))
        return self(ncnn.BinaryOp(self.with_rank(a, len(dims)), self.with_rank(b, len(dims)), kind))

    def with_rank(self, blob: Value, count: int) -> Value:
        return self.reshape(blob, with_rank(shape(blob), count))

    def aligned(self, *values: Value) -> list[Value]:
        """Blobs of one rank for tensors that broadcast, in the view of one of them if possible."""
        return self.align([self[value] for value in values], [shape(value) for value in values])

    def align(self, blobs: Sequence[Value], shapes: Sequence[Shape]) -> list[Value]:
        if len(blobs) == 2 and product(shapes[1]) == 1:  # a scalar follows any view
            return [blobs[0], self.with_rank(blobs[1], rank(blobs[0]))]
        dims = broadcast(*shapes)
        shapes = [with_rank(each, len(dims)) for each in shapes]
        columns = list(zip(*shapes, strict=True))
        if all(set(column) <= {1, dim} for column, dim in zip(columns, dims, strict=True)):
            runs = runs_of(dims, [[dim == 1 for dim in column] for column in columns]) or [[]]
            grouped = [merged(each, runs) for each in shapes]
            groups = merged(dims, runs)
            if (fitted := self._in_a_present_view(blobs, grouped, groups)) is not None:
                return fitted
            if len(views.natural(dims)) > ncnn.MAX_RANK:
                dims, shapes = tuple(groups), [tuple(each) for each in grouped]
        pairs = list(zip(blobs, shapes, strict=True))
        firsts = {each[0] for each in shapes} if len(dims) > 1 else set()
        batch = next((n for blob in blobs if (n := self.batch(blob)) != 1), 1)
        if batch != 1 and batch in firsts and firsts <= {1, batch} and len(dims) <= 5:
            return [self.view(blob, each[1:], each[0]) for blob, each in pairs]
        if len(dims) - (skipped := views.leading_ones(dims)) <= ncnn.MAX_RANK:
            return [self.view(blob, each[skipped:] or (1,)) for blob, each in pairs]
        flat = (product(dims),)
        return [self.view(self.expand(blob, each, dims), flat) for blob, each in pairs]

    def _in_a_present_view(
        self, blobs: Sequence[Value], grouped: Sequence[Sequence[Dim]], groups: Sequence[Dim]
    ) -> list[Value] | None:
        """Views of all operands that match a full-size operand's, which then needs no reshape."""
        for leader, own in zip(blobs, grouped, strict=True):
            view = (self.batch(leader), *shape(leader))
            follows = self.data(leader) is not None or own != groups
            if follows or (spans := views.spans(view, groups)) is None:
                continue
            fitted = []
            for blob, sizes in zip(blobs, grouped, strict=True):
                pairs = zip(sizes, spans, strict=True)
                batch, *dims = (1 if n == 1 else view[axis] for n, span in pairs for axis in span)
                fitted.append(self.view(blob, dims, batch))
            return fitted
        return None

    def expand(self, blob: Value, dims: Shape, to: Shape) -> Value:
        """Broadcast a tensor of shape `dims`."""
        dims = with_rank(dims, len(to))
        may_grow = (axis for axis, dim in enumerate(dims) if dim == 1 or isinstance(dim, Sym))
        grown = [axis for axis in may_grow if dims[axis] != to[axis]]
        for axes in views.axis_groups(dims, grown, ncnn.MAX_RANK):
            blob, inner = self.along(blob, dims, axes)
            repeats: Shape = (1,) * rank(blob)
            for axis, place in zip(axes, inner, strict=True):
                if isinstance(to[axis], Sym) or isinstance(dims[axis], Sym):
                    line = with_size((1,) * rank(blob), place, to[axis])
                    blob = self.mul(blob, self.view(self.ones(to[axis]), line))
                else:
                    repeats = with_size(repeats, place, to[axis])
                dims = with_size(dims, axis, to[axis])
            if product(repeats) != 1:
                blob = self._tile(blob, tuple(map(int, repeats)))
        return blob

    def _tile(self, blob: Value, repeats: tuple[int, ...]) -> Value:
        """If possible, in a form that every release gets right."""
        if ncnn.repeats_depth_alone(repeats):
            _, depth, *plane = repeats
            with suppress(Unsupported):
                planes = blob if product(plane) == 1 else self(ncnn.Tile(blob, (1, 1, *plane)))
                return self(ncnn.Tile(self.with_three_axes(planes), (1, depth, 1)))
        return self(ncnn.Tile(blob, repeats))

    def iota(self, count: Dim) -> Value:
        """0, 1, 2 and so on."""
        if isinstance(count, int):
            return self.constant(index_table(count))
        with self.full_precision():
            return self.sub(self(ncnn.CumulativeSum(self.ones(count), 0)), 1)

    def is_negative(self, x: Value) -> Value:
        return self.above(self.unary("neg", x))

    def number(self, dim: Dim) -> Value:
        """A size as a blob of one element."""
        total = self.constant(terms_of(dim).get((), 0))
        with self.full_precision():
            for monomial, coefficient in terms_of(dim).items():
                if monomial:
                    term = self.constant(coefficient)
                    for factor in monomial:
                        term = self.mul(term, self._count(Sym({(factor,): 1})))
                    total = self.add(total, term)
        return total

    def _count(self, factor: Sym) -> Value:
        if not at_least(factor, 0):
            positive, negative = (self._length(maximum(side, 0)) for side in (factor, -factor))
            return self.sub(positive, negative)
        return self._length(factor)

    def _length(self, dim: Dim) -> Value:
        """The size as a number. It sums `dim + 1` ones, since a blob cannot be empty."""
        return self.sub(self(ncnn.Reduction(self.ones(dim + 1), "sum", (0,))), 1)

    def crop(self, blob: Value, axes: Sequence[int], starts: Shape, ends: Shape) -> Value:
        dims = shape(blob)
        if all(s == 0 and e == dims[a] for a, s, e in zip(axes, starts, ends, strict=True)):
            return blob
        references = self.references(blob, [*starts, *ends])
        return self(ncnn.Crop(blob, references, tuple(axes), starts, ends))

    def transpose(self, blob: Value, dims: Shape, perm: Sequence[int]) -> Value:
        """Permute the axes of a tensor of shape `dims`."""
        kept = [axis for axis in perm if dims[axis] != 1]
        shifts = [
            kept.index(axis) - sorted(kept).index(axis) if axis in kept else 0
            for axis in range(len(dims))
        ]
        runs = runs_of(dims, shifts)
        if len(runs) < 2:
            return blob
        if kept[0] != runs[0][0]:
            runs.insert(0, [])  # nothing stays in front, so nothing can be a batch
        groups = merged(dims, runs)
        order = sorted(range(len(runs)), key=lambda i: kept.index(runs[i][0]) if runs[i] else -1)
        blob, spans = self.grouped(blob, groups)
        return self(ncnn.Permute(blob, tuple(axis for group in order for axis in spans[group])))

    def rows(self, blob: Value, dims: Shape) -> Value:
        """A tensor as a matrix with its last axis."""
        return self.stacked(blob, product(dims[:-1]), dims[-1:])

    def images(self, value: Value) -> Value:
        """An [N, C, ...] tensor as N samples."""
        batch, *dims = shape(value)
        return self.view(self[value], dims, batch)

    def planes(self, value: Value, spatial_rank: int) -> Value:
        """A tensor with all but its last axes as channels, for layers that treat those alike."""
        dims = shape(value)
        return self.stacked(self[value], product(dims[:-spatial_rank]), dims[-spatial_rank:])

    def flat(self, blob: Value) -> Value:
        return self.view(blob, (self.batch(blob) * size(blob),))


def _finite_scalar(data: TensorData | None) -> float | None:
    if data is None or data.size != 1 or data.dtype is not FLOAT32:
        return None
    number = float(data.array().item())
    return number if math.isfinite(number) else None
