"""Layers that rearrange blobs.

A blob may hold a batch of samples. Its type is then that of one sample, and every layer but
Reshape runs once per sample, sharing the operands that have no batch.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, TypeAlias

from xdsl.ir import Attribute

from pycomp.dialects.core import (
    Dim,
    Need,
    Sym,
    Value,
    common_dtype,
    dtype,
    producer,
    product,
    rank,
    require,
    shape,
    size,
    supported,
)
from pycomp.dialects.core.dims import may_equal, symbols
from pycomp.dialects.core.shapes import concatenated, permuted, with_size
from pycomp.dialects.ncnn import expressions
from pycomp.dialects.ncnn.base import (
    MAX_RANK,
    Id,
    Layer,
    Params,
    blob,
    floats,
    size_params,
)
from pycomp.dialects.ncnn.releases import JANUARY_2026, SEPTEMBER_2025
from pycomp.dialects.ncnn.sources import BATCH_AXIS, Input, Split


def size_names(operands: Sequence[Value]) -> dict[Dim, str]:
    """What a layer's expressions call the symbolic sizes of its operands."""
    supported(len(operands) <= expressions.MAX_OPERANDS, "has too many sizes that vary")
    names: dict[Dim, str] = {}
    for index, operand in enumerate(operands):
        while split := producer(operand, Split):
            operand = split.x
        port = producer(operand, Input)
        names = expressions.size_names(index, shape(operand), port.batch if port else 1) | names
    return names


class Reshape(Layer):
    """A row-major view. It alone moves data into and out of the batch, which is outermost."""

    name = "ncnn.Reshape"
    x: Value
    references: Sequence[Value] = ()
    """Extra inputs that are read only for their sizes, by the size expressions."""
    sizes: tuple[Dim, ...] = ()
    batches: tuple[Dim, ...] | None = None
    """Where they differ, the number of samples in the operand and in the result."""

    def infer(self) -> Attribute:
        require(len(self.batches or (1, 1)) == 2, "batches must be a pair")
        before, after = self.batches or (1, 1)
        fits = may_equal(before * size(self.x), after * product(self.sizes))
        require(fits, f"cannot make {list(self.sizes)} of {list(shape(self.x))}")
        result = blob(self.sizes, dtype(self.x))
        self.implied_params()
        return result

    def implied_params(self) -> Params:
        before, after = self.batches or (1, 1)
        dims = self.sizes if after == 1 else (after, *self.sizes)
        params: Params = {number: 0 for number, n in ((12, before), (13, after)) if n != 1}
        open_axes = [axis for axis, dim in enumerate(dims) if isinstance(dim, Sym)]
        if len(open_axes) == 1 and not self.references:
            dims = with_size(dims, open_axes[0], -1)
        if len(open_axes) <= 1 and len(dims) <= MAX_RANK and not self.references:
            return params | size_params([int(dim) for dim in dims])
        names = size_names(self.operands) | expressions.size_names(0, shape(self.x), before)
        text = expressions.spell(dims[::-1], names)
        require_all_named(text, self.references)
        return params | {6: text}

    def needs(self) -> Iterator[Need]:
        if self.batches:
            yield BATCH_AXIS._replace(open_sizes=symbols(self.batches))
        elif 6 in self.implied_params():
            yield from expressions.needs(self.sizes)


def require_all_named(expression: str, references: Sequence[Value]) -> None:
    """The runtime counts a layer's operands by what its expressions mention."""
    mentioned = expressions.mentions(expression, len(references))
    require(mentioned or not references, "has a reference that it does not need")


class Permute(Layer):
    name = "ncnn.Permute"
    x: Value
    order: tuple[int, ...]

    def infer(self) -> Attribute:
        return blob(permuted(shape(self.x), self.order), dtype(self.x))

    def implied_params(self) -> Params:
        return {0: list(itertools.permutations(range(len(self.order)))).index(self.order)}


def _require_axes(x: Value, axes: Sequence[int]) -> None:
    inside = all(0 <= axis < rank(x) for axis in axes)
    require(axes and inside and len(set(axes)) == len(axes), f"{list(axes)} are not its axes")


class Crop(Layer):
    """A box cut out of a blob."""

    name = "ncnn.Crop"
    x: Value
    references: Sequence[Value] = ()
    """Extra inputs that are read only for their sizes, by the size expressions."""
    axes: tuple[int, ...] = ()
    starts: tuple[Dim, ...] = ()
    ends: tuple[Dim, ...] = ()

    def infer(self) -> Attribute:
        _require_axes(self.x, self.axes)
        require(len(self.starts) == len(self.ends) == len(self.axes), "needs two bounds per axis")
        dims = list(shape(self.x))
        for axis, start, end in zip(self.axes, self.starts, self.ends, strict=True):
            gaps = (start, end - start, dims[axis] - end)
            inside = all(isinstance(gap, Sym) or gap >= 0 for gap in gaps)
            require(inside, "the box must lie inside the input")
            dims[axis] = end - start
        self.implied_params()
        return blob(dims, dtype(self.x))

    def implied_params(self) -> Params:
        bounds = self.starts, self.ends
        if not any(isinstance(bound, Sym) for side in bounds for bound in side):
            require(not self.references, "has a reference that it does not need")
            return {9: tuple(map(int, self.starts)), 10: tuple(map(int, self.ends)), 11: self.axes}
        names = size_names(self.operands)
        starts, ends, axes = (expressions.spell(each, names) for each in (*bounds, self.axes))
        require_all_named(starts + "," + ends, self.references)
        return {19: starts, 20: ends, 21: axes}

    def needs(self) -> Iterator[Need]:
        if symbols(bounds := self.starts + self.ends):
            yield from expressions.needs(bounds)


class Slice(Layer):
    """Cuts a blob into consecutive parts. Only the last may have a symbolic size."""

    name = "ncnn.Slice"
    x: Value
    axis: Annotated[int, Id(1)]
    sizes: tuple[Dim, ...]

    def infer(self) -> Sequence[Attribute]:
        _require_axes(self.x, [self.axis])
        dims = shape(self.x)
        require(may_equal(sum(self.sizes), dims[self.axis]), "the parts must make up the axis")
        self.implied_params()
        return [blob(with_size(dims, self.axis, part), dtype(self.x)) for part in self.sizes]

    def implied_params(self) -> Params:
        the_rest = -233
        return {0: (*map(int, self.sizes[:-1]), the_rest)}


class Concat(Layer):
    name = "ncnn.Concat"
    parts: Sequence[Value]
    axis: Annotated[int, Id(0)]

    def infer(self) -> Attribute:
        require(self.parts, "needs at least one operand")
        _require_axes(self.parts[0], [self.axis])
        dims = concatenated([shape(part) for part in self.parts], self.axis)
        return blob(dims, common_dtype(*self.parts))


class Flip(Layer):
    name = "ncnn.Flip"
    since = SEPTEMBER_2025
    x: Value
    axes: Annotated[tuple[int, ...], Id(0)]

    def infer(self) -> Attribute:
        _require_axes(self.x, self.axes)
        return blob(floats(self.x))


class Tile(Layer):
    name = "ncnn.Tile"
    x: Value
    repeats: Annotated[tuple[int, ...], Id(2)]

    def infer(self) -> Attribute:
        dims = floats(self.x, len(self.repeats))
        return blob([dim * count for dim, count in zip(dims, self.repeats, strict=True)])

    def needs(self) -> Iterator[Need]:
        if repeats_depth_alone(self.repeats):
            yield Need(JANUARY_2026, "Tile along the depth alone", symbols(shape(self.x)))


def repeats_depth_alone(repeats: Sequence[int]) -> bool:
    """Whether a Tile repeats the depth but not the channels. Earlier releases then do nothing."""
    return len(repeats) == MAX_RANK and repeats[0] == 1 != repeats[1]


PadMode: TypeAlias = Literal["constant", "edge", "reflect"]


class Padding(Layer):
    """Pads up to the last three axes."""

    name = "ncnn.Padding"
    x: Value
    before: tuple[int, ...]
    after: tuple[int, ...]
    mode: Annotated[PadMode, Id(4, PadMode)] = "constant"
    value: Annotated[float, Id(5)] = 0.0

    def infer(self) -> Attribute:
        dims = floats(self.x, len(self.before))
        require(len(self.after) == len(dims), "needs two amounts per axis")
        require(min(self.before + self.after) >= 0, "amounts must not be negative")
        require(not any(self.before[:-3] + self.after[:-3]), "cannot pad axis 0 of four")
        sides = list(zip(dims, self.before, self.after, strict=True))
        if self.mode == "reflect":
            within = all(isinstance(dim, Sym) or max(pads) < dim for dim, *pads in sides)
            supported(within, "ncnn reflects less than the length of an axis")
        return blob([sum(side) for side in sides])

    def implied_params(self) -> Params:
        ids = (2, 0, 7), (3, 1, 8)
        sides = zip(ids, (self.before, self.after), strict=True)
        return {n: pad for side, pads in sides for n, pad in zip(side, pads[::-1], strict=False)}


class PixelShuffle(Layer):
    """Spreads each run of `block`² channels over squares of `block` x `block` pixels."""

    name = "ncnn.PixelShuffle"
    x: Value
    block: Annotated[int, Id(0)]

    def infer(self) -> Attribute:
        channels, height, width = floats(self.x, 3)
        area = self.block**2
        require(self.block > 0 and channels % area == 0, f"needs a multiple of {area} channels")
        return blob((channels // area, height * self.block, width * self.block))


class ShuffleChannel(Layer):
    """Transposes axis 0, seen as `group` rows."""

    name = "ncnn.ShuffleChannel"
    x: Value
    group: Annotated[int, Id(0)]

    def infer(self) -> Attribute:
        dims = floats(self.x, 3)
        require(self.group > 0 and dims[0] % self.group == 0, "the groups must divide axis 0")
        return blob(dims)
