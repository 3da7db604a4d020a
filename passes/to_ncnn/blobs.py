"""Mapping tensors to ncnn's blobs: their shapes, batch axis, dynamic sizes, inputs and outputs.

A blob has at most four axes, plus a batch of *samples*. A *view* is a blob with the same elements
in another shape.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from xdsl.ir import Attribute, Operation

from pycomp.dialects import ncnn, onnx
from pycomp.dialects.core import (
    FLOAT32,
    INT32,
    Dim,
    DType,
    Shape,
    Sym,
    TensorData,
    Unsupported,
    Value,
    constant,
    dtype,
    is_static,
    producer,
    rank,
    shape,
    size,
    supported,
    symbol,
    tensor,
)
from pycomp.dialects.core.dims import (
    brief,
    is_abbreviation,
    may_equal,
    symbols,
    weight,
)
from pycomp.dialects.core.shapes import around, merged, runs_of
from pycomp.dialects.core.types import is_ranked
from pycomp.dialects.ncnn import expressions, graph
from pycomp.passes.lowering import Lower
from pycomp.passes.to_ncnn import views
from pycomp.passes.to_ncnn.profiles import NCNN


class Blobs(Lower):
    """Lowers values to blobs. Flattening a blob, batch first, always gives the flattened tensor."""

    target = "ncnn"
    profile = NCNN

    def __init__(self, anchor: Operation) -> None:
        super().__init__(anchor)
        self._batches: dict[Value, Dim] = {}
        self._views: dict[tuple[Value, Shape, Dim], Value] = {}
        self._inputs: list[Value] = []
        self._rounded: set[Value] = set()

    def results(self, op: Operation) -> Sequence[Value]:
        if isinstance(op, ncnn.Layer) and (batch := graph.batch_of(op, self._batches)) != 1:
            self._batches.update(dict.fromkeys(op.results, batch))
        # Marked and unmarked layers share these, so GuardPrecision decides for them.
        is_shared = isinstance(op, ncnn.Input | ncnn.Reshape)
        with self.full_precision(keep=self.keeps_full_precision and not is_shared):
            return super().results(op)

    def __getitem__(self, value: Value) -> Value:
        supported(0 not in shape(value), "ncnn has no empty tensors")
        warnings = len(self.narrowings)
        blob = super().__getitem__(value)
        if len(self.narrowings) > warnings:  # it must stay in use, or nobody is warned
            self._rounded.add(blob)
        return blob

    def constant(self, values: TensorData | ArrayLike, dtype: DType | None = None) -> Value:
        data = values if isinstance(values, TensorData) else TensorData.of(values, dtype or FLOAT32)
        return super().constant(data.reshape(ncnn.blob_shape(data.shape)), dtype or FLOAT32)

    def data(self, blob: Value) -> TensorData | None:
        """The blob's value, if it is a constant that may be folded into others."""
        data = None if blob in self._rounded else constant(blob)
        return data if data and data.dtype is dtype(blob) else None

    def convert(self, type: Attribute) -> Attribute:
        return ncnn.blob(ncnn.blob_shape(_natural(shape(type))), self.element_type(dtype(type)))

    def can_stand_for(self, lowered: Value, source: Value) -> bool:
        count = self.batch(lowered) * size(lowered)
        return dtype(lowered) is FLOAT32 and may_equal(count, size(source))

    def size_pairs(self, lowered: Value, source: Value) -> list[tuple[Dim, Dim]]:
        return [(self.batch(lowered) * size(lowered), size(source))]

    def enter(self, source: Value, add_argument: Callable[[Attribute], Value]) -> Value:
        element, dims = dtype(source), shape(source)
        port_type = INT32 if element.is_integer and element.bits >= 32 else FLOAT32
        self.element_type(element)
        if 0 in dims:
            return add_argument(tensor(port_type, dims))
        batched = self._is_batch_of_images(source)
        dims = dims if batched else _port_shape(dims)
        blob = self(ncnn.Input(add_argument(tensor(port_type, dims)), batched=batched))
        self._inputs.append(blob)
        if port_type is FLOAT32:
            return blob
        with self.full_precision():
            return self.by_planes(partial(ncnn.Dequantize, scale=TensorData.of([1], FLOAT32)), blob)

    def leave(self, source: Value) -> Value:
        blob, dims = self[source], shape(source)
        self.element_type(dtype(source))
        is_batched = len(dims) > 1 and self.batch(blob) == dims[0] != 1
        is_spilled = len(dims) > ncnn.MAX_RANK and isinstance(dims[0], Sym)
        if is_batched or (is_spilled and self.has_batch_axis):
            return self.view(blob, ncnn.blob_shape(dims[1:]), dims[0])
        return self.view(blob, ncnn.blob_shape(_natural(dims)))

    def _is_batch_of_images(self, source: Value) -> bool:
        """Whether it is best fed on ncnn's batch axis, which convolutions cannot do without."""
        dims = shape(source)
        if not self.has_batch_axis:
            return False
        if not 4 <= len(dims) <= ncnn.MAX_RANK + 1 or dims[0] == 1 or self.anchor.parent is None:
            return False
        convolutions = (op for op in self.anchor.parent.ops if isinstance(op, onnx.Conv))
        too_many_axes = len(dims) > ncnn.MAX_RANK and not is_static(source)
        return too_many_axes or any(shape(op.result)[0] == dims[0] for op in convolutions)

    @property
    def has_batch_axis(self) -> bool:
        return self.profile.meets(ncnn.BATCH_AXIS)

    def batch(self, blob: Value) -> Dim:
        return self._batches.get(blob, 1)

    def view(self, blob: Value, dims: Sequence[Dim], batch: Dim = 1) -> Value:
        """The same elements as `batch` samples of this shape."""
        dims = tuple(dims)
        while (shape(blob), self.batch(blob)) != (dims, batch):
            if (earlier := producer(blob, ncnn.Reshape)) is None:
                break
            if self.batch(earlier.x) != batch and self.batch(blob) == batch:
                break
            blob = earlier.x
        if (shape(blob), self.batch(blob)) == (dims, batch):
            return blob
        if (blob, dims, batch) not in self._views:
            self._views[blob, dims, batch] = self._reshape(blob, dims, batch)
        return self._views[blob, dims, batch]

    def reshape(self, blob: Value, dims: Sequence[Dim]) -> Value:
        """Another view of each sample."""
        return self.view(blob, dims, self.batch(blob))

    def with_three_axes(self, blob: Value) -> Value:
        """A view of a blob of four axes. It keeps the channels, so the runtime copies nothing."""
        channels, depth, height, width = shape(blob)
        return self.reshape(blob, (channels, depth, height * width))

    def by_planes(self, layer: Callable[[Value], ncnn.ByPlanes], x: Value) -> Value:
        """Apply a layer, if possible in a view that every release gets right."""
        if rank(x) == ncnn.MAX_RANK and self.batch(x) == 1:
            with suppress(Unsupported):
                return self.reshape(self(layer(self.with_three_axes(x))), shape(x))
        return self(layer(x))

    def _reshape(self, blob: Value, dims: Shape, batch: Dim) -> Value:
        if batch == 1 and not symbols(dims) and (data := self.data(blob)) is not None:
            return self.constant(data.reshape(dims), data.dtype)
        if batch == 1 and not symbols(dims) and (halves := producer(blob, ncnn.MemoryData)):
            return self(halves.but(value=halves.value.reshape(dims)))
        before = self.batch(blob)
        batches = None if before == batch else (before, batch)
        sizes = (batch, *dims) if batches else dims
        inferred = sum(isinstance(dim, Sym) for dim in sizes) <= 1
        if inferred and (len(dims) < ncnn.MAX_RANK or batch == 1 or not batches):
            return self(ncnn.Reshape(blob, (), dims, batches))
        references = self.references(blob, sizes, moves_batch=bool(batches))
        return self(ncnn.Reshape(blob, references, dims, batches))

    def references(
        self, blob: Value, sizes: Sequence[Dim], *, moves_batch: bool = False
    ) -> list[Value]:
        """The extra operands from whose shapes a layer on `blob` can compute these dynamic sizes.

        If a formula is too long for one layer, its largest part becomes the length of a helper
        vector.
        """
        found: list[Value] = []
        own = expressions.size_names(0, shape(blob), self.batch(blob) if moves_batch else 1)
        while True:
            try:
                expressions.spell(sizes, ncnn.size_names([blob, *found]) | own)
            except expressions.TooLong:
                parts = expressions.parts(sizes, ncnn.size_names([blob, *found]) | own)
                part = max((each for each in parts if each + 1 not in sizes), key=weight, default=0)
                if part == 0:
                    raise
                found.append(self.ones(part + 1))
            except Unsupported as why:
                batch = None if moves_batch else self.batch(blob)
                blobs = (self._blob_with(symbol(name), batch) for name in sorted(why.open_sizes))
                reference = next((each for each in blobs if each and each not in found), None)
                if reference is None:
                    reason = f"ncnn cannot work out the sizes {brief(sizes)} at run time"
                    raise Unsupported(reason, why.open_sizes) from None
                found.append(reference)
            else:
                return self._mentioned(blob, found, sizes, own)

    def _mentioned(
        self, blob: Value, references: list[Value], sizes: Sequence[Dim], own: dict[Dim, str]
    ) -> list[Value]:
        """Drop unused references at the end: ncnn counts operands by the last one mentioned."""
        while references:
            text = expressions.spell(sizes, ncnn.size_names([blob, *references]) | own)
            if expressions.mentions(text, len(references)):
                break
            references = references[:-1]
        return references

    def ones(self, count: Dim) -> Value:
        """A vector of ones. Interp is the only layer that can make one of dynamic length."""
        if isinstance(count, int):
            return self.constant(np.ones(count))
        one = self.constant([[[1]]])
        stretched = ncnn.Interp(one, self.references(one, [count]), sizes=(1, count))
        return self.view(self(stretched), (count,))

    def _blob_with(self, dim: Sym, batch: Dim | None) -> Value | None:
        """A blob with this size, and a batch of 1 or `batch`: else its user runs per sample."""
        blobs = self.counterparts.values() if is_abbreviation(str(dim.factor)) else self._inputs
        blob = next((each for each in blobs if self._has_size(each, dim)), None)
        if blob is None or batch is None or self.batch(blob) in (1, batch):
            return blob
        line = self(ncnn.Interp(self.constant([[[1]]]), [blob], sizes=(1, dim)))
        if dim == self.batch(blob):
            line = self(ncnn.Crop(line, (), (2,), (0,), (1,)))
        return self.view(line, (self.batch(blob), shape(line)[2]))

    def _has_size(self, blob: Value, dim: Sym) -> bool:
        return is_ranked(blob) and dim in (self.batch(blob), *shape(blob))

    def grouped(
        self,
        blob: Value,
        groups: Sequence[Dim],
        whole: Collection[int] = (),
        max_rank: int = ncnn.MAX_RANK,
    ) -> tuple[Value, list[range]]:
        """A view with these groups, and its axes for each; see `views.spans`.

        The first group is one whose parts the op treats independently, so it may hold the batch.
        """
        batch = self._batch_within(blob, groups[0])
        groups = [groups[0] // batch, *groups[1:]]
        found = views.spans(shape(blob), groups, whole)
        if found is not None and batch == self.batch(blob) and rank(blob) <= max_rank:
            return blob, found
        kept = [group != 1 or index in whole for index, group in enumerate(groups)]
        dims = [group for group, keep in zip(groups, kept, strict=True) if keep]
        supported(len(dims) <= max_rank, f"ncnn does this along at most {max_rank} axes")
        found = [range(sum(kept[:index]), sum(kept[: index + 1])) for index in range(len(groups))]
        return self.view(blob, dims or (1,), batch), found

    def along(
        self, blob: Value, dims: Shape, axes: Sequence[int], max_rank: int = ncnn.MAX_RANK
    ) -> tuple[Value, tuple[int, ...]]:
        """A view that has these ascending axes of a tensor, and its numbers for them."""
        groups = around(dims, *axes)
        blob, found = self.grouped(blob, groups, range(1, len(groups), 2), max_rank)
        return blob, tuple(span[-1] for span in found[1::2])

    def stacked(self, blob: Value, count: Dim, dims: Shape) -> Value:
        """A view of `count` items of this shape. A batch axis is kept if it divides `count`."""
        batch = self._batch_within(blob, count)
        return self.view(blob, (count // batch, *dims), batch)

    def _batch_within(self, blob: Value, count: Dim) -> Dim:
        batch = self.batch(blob)
        return batch if count // batch * batch == count else 1


def _natural(dims: Shape) -> Shape:
    """Images keep their three axes, even if they have one channel."""
    return dims[1:] if len(dims) == 4 and dims[0] == 1 else views.natural(dims)


def _port_shape(dims: Shape) -> Shape:
    """The user must be able to tell an input's shape from its tensor's, so symbols stay apart."""
    dims = _natural(dims)
    if len(dims) > ncnn.MAX_RANK and symbols(dims):
        labels = [axis if isinstance(dim, Sym) else None for axis, dim in enumerate(dims)]
        dims = tuple(merged(dims, runs_of(dims, labels)))
        if len(dims) > ncnn.MAX_RANK:
            raise Unsupported("ncnn cannot take so many axes whose sizes vary", symbols(dims))
    return ncnn.blob_shape(dims)
