"""The value of a constant: bytes, a span of a file, or a computation deferred until it is read."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Final, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from pycomp.dialects.core.dims import Dim
from pycomp.dialects.core.dtypes import BY_NAME, INT64, Array, DType, convert
from pycomp.dialects.core.errors import CompileError, require
from pycomp.dialects.core.packing import elements_per_group, pack, unpack
from pycomp.dialects.core.stamps import Stamp, unchanged
from pycomp.dialects.core.steps import STEPS

SMALL = 4096
"""Up to this many bytes, a constant is cheap to read, compute and compare."""
CHUNK = 1 << 20
MAX_DEFERRED = 48
"""A longer chain of deferred steps is evaluated at once, which bounds the recursion on reading."""
BAND = 1 << 22
"""How many elements of a transpose are made in one pass over its operand."""


class Span(NamedTuple):
    path: Path
    offset: int
    stamp: Stamp | None = None
    """The file's stamp when the offset was read, to detect later changes."""

    def read(self, start: int, length: int) -> memoryview:
        raw = np.empty(length, np.uint8).data  # numpy asks for huge pages, which fill much faster
        with unchanged(self.path, self.stamp) as file:
            file.seek(self.offset + start)
            count = file.readinto(raw)
        if count != length:
            raise CompileError(f"{self.path} ends before the weights that it should hold")
        return raw.toreadonly()


class Spilled(Protocol):
    """Bytes in a file that has no name, so that textual IR cannot point at it."""

    def read(self, start: int, length: int) -> memoryview: ...

    def __hash__(self) -> int: ...


class Recipe(NamedTuple):
    """One of `STEPS`, not yet run. `shape` is its result's, before any reshape."""

    step: str
    operands: tuple[TensorData, ...]
    parameters: tuple[int, ...]
    shape: tuple[int, ...]


class TensorData:
    """An immutable tensor. Its methods mirror numpy's, but evaluate large results lazily.

    Rules must not depend on `source`: a model compiles the same wherever its weights are stored.
    """

    def __init__(
        self, dtype: DType, shape: tuple[int, ...], source: bytes | Span | Spilled | Recipe
    ) -> None:
        self.dtype: Final = dtype
        self.shape: Final = shape
        self.source: Final = source
        self.size: Final = math.prod(shape)
        self.nbytes: Final = dtype.byte_length(self.size)
        self.is_small: Final = self.nbytes <= SMALL
        self._identity: Hashable = None

    @staticmethod
    def of(values: ArrayLike, dtype: DType | None = None) -> TensorData:
        array = np.asarray(values)
        dtype = dtype or BY_NAME[array.dtype.name]
        array = convert(array, dtype)
        packed = array if dtype.bits >= 8 else pack(array, dtype)
        return TensorData(dtype, array.shape, packed.tobytes())

    @cached_property
    def _steps(self) -> int:
        """How many deferred steps each element goes through."""
        if not isinstance(recipe := self.source, Recipe):
            return 0
        before = [operand._steps for operand in recipe.operands]
        return 1 + (max(before) if recipe.step == "concat" else sum(before))

    def _key(self) -> Hashable:
        """Small constants are equal by content, large ones by where they come from."""
        if self._identity is None:
            origin = id(self.source) if isinstance(self.source, bytes) else self.source
            self._identity = self.dtype, self.shape, self.tobytes() if self.is_small else origin
        return self._identity

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorData) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._identity or self._key())

    def __repr__(self) -> str:
        return f"TensorData({self.dtype}, {list(self.shape)})"

    def array(self) -> Array:
        """All of it in memory, read-only. For weights, prefer the methods below or `pieces`."""
        if isinstance(self.source, bytes):
            return unpack(self.source, self.dtype, self.size).reshape(self.shape)
        if not isinstance(self.source, Recipe) or self.size <= self._piece_size():
            return self._elements(0, self.size).reshape(self.shape)
        whole, start = np.empty(self.size, self.dtype.numpy), 0
        for piece in self.pieces():
            whole[start : (start := start + piece.size)] = piece
        return whole.reshape(self.shape)

    def numbers(self) -> tuple[Any, ...]:
        """The elements in row-major order, as Python's numbers."""
        return _small_numbers(self) if self.is_small else _numbers(self)

    def tobytes(self) -> bytes:
        return self.source if isinstance(self.source, bytes) else b"".join(self.chunks())

    def pieces(self) -> Iterator[Array]:
        """The flattened elements, in arrays of about a megabyte."""
        step = self._piece_size()
        for start in range(0, self.size, step):
            yield self._elements(start, min(start + step, self.size))

    def chunks(self) -> Iterator[bytes | memoryview]:
        """The bytes, about a megabyte at a time."""
        if isinstance(self.source, Recipe):
            return (pack(piece, self.dtype) for piece in self.pieces())
        starts = range(0, self.nbytes, CHUNK)
        return (self._bytes(start, min(CHUNK, self.nbytes - start)) for start in starts)

    def digest(self) -> bytes:
        """Equal for equal bytes, wherever they come from."""
        from hashlib import sha256

        digest = sha256()
        for chunk in self.chunks():
            digest.update(chunk)
        return digest.digest()

    def extremes(self) -> tuple[float, float]:
        """The least and the greatest finite element, or zeros if there is none."""
        finite = (p[np.isfinite(p)] if self.dtype.is_float else p for p in self.pieces())
        ends = [end.item() for p in finite if p.size for end in (p.min(), p.max())]
        return min(ends, default=0), max(ends, default=0)

    def reshape(self, shape: Sequence[Dim]) -> TensorData:
        sizes = tuple(map(int, shape))
        require(math.prod(sizes) == self.size, f"cannot reshape {self} to {list(sizes)}")
        return TensorData(self.dtype, sizes, self.source)

    def reinterpret(self, dtype: DType, shape: Sequence[int]) -> TensorData:
        """The same bytes as other elements."""
        source = self.tobytes() if isinstance(self.source, Recipe) else self.source
        result = TensorData(dtype, tuple(shape), source)
        require(result.nbytes == self.nbytes, f"{result} is not as long as {self}")
        return result

    def astype(self, dtype: DType) -> TensorData:
        return self if dtype is self.dtype else _defer("cast", [self], (), self.shape, dtype)

    def transpose(self, perm: Sequence[int]) -> TensorData:
        shape = tuple(self.shape[axis] for axis in perm)
        moved = [axis for axis in perm if self.shape[axis] != 1]
        if moved == sorted(moved):
            return self.reshape(shape)
        match self.source:
            case Recipe("transpose", (original,), (1, 0), self.shape):
                return original  # keeps tied weights recognizable as one constant
        return _defer("transpose", [self], tuple(perm), shape)

    def slice(self, axis: int, start: int, stop: int) -> TensorData:
        shape = self._resized(axis, stop - start)
        if shape == self.shape:
            return self
        row_bits = math.prod(shape[axis + 1 :]) * self.dtype.bits
        if isinstance(self.source, Span) and math.prod(shape[:axis]) == 1 and row_bits % 8 == 0:
            offset = self.source.offset + start * row_bits // 8
            return TensorData(self.dtype, shape, self.source._replace(offset=offset))
        return _defer("slice", [self], (axis, start, stop), shape)

    def take(self, indices: Sequence[int] | Array, axis: int) -> TensorData:
        operands = [self, TensorData.of(indices, INT64)]
        return _defer("take", operands, (axis,), self._resized(axis, len(indices)))

    def repeat(self, count: int, axis: int) -> TensorData:
        shape = self._resized(axis, self.shape[axis] * count)
        return self if count == 1 else _defer("repeat", [self], (axis, count), shape)

    def pad(self, pads: Sequence[tuple[int, int]]) -> TensorData:
        """Add zeros before and after each axis."""
        shape = tuple(size + sum(pair) for size, pair in zip(self.shape, pads, strict=True))
        return _defer("pad", [self], tuple(amount for pair in pads for amount in pair), shape)

    @staticmethod
    def concat(parts: Sequence[TensorData], axis: int) -> TensorData:
        shape = parts[0]._resized(axis, sum(part.shape[axis] for part in parts))
        return _defer("concat", parts, (axis,), shape)

    def clip(self, low: float, high: float) -> TensorData:
        return self._elementwise("clip", low, high)

    def __add__(self, other: TensorData | ArrayLike) -> TensorData:
        return self._elementwise("add", other)

    def __sub__(self, other: TensorData | ArrayLike) -> TensorData:
        return self._elementwise("subtract", other)

    def __mul__(self, other: TensorData | ArrayLike) -> TensorData:
        return self._elementwise("multiply", other)

    def __truediv__(self, other: TensorData | ArrayLike) -> TensorData:
        return self._elementwise("divide", other)

    def __matmul__(self, other: TensorData) -> TensorData:
        """The product with a matrix."""
        return _defer("matmul", [self, other], (), self.shape[:-1] + other.shape[1:])

    def _elementwise(self, step: str, *others: TensorData | ArrayLike) -> TensorData:
        operands = [
            each if isinstance(each, TensorData) else TensorData.of(each, self.dtype)
            for each in (self, *others)
        ]
        shape = np.broadcast_shapes(*(each.shape for each in operands))
        aligned = [o.reshape((1,) * (len(shape) - len(o.shape)) + o.shape) for o in operands]
        return _defer(step, aligned, (), shape)

    def _resized(self, axis: int, size: int) -> tuple[int, ...]:
        return (*self.shape[:axis], size, *self.shape[axis + 1 :])

    def _bytes(self, start: int, length: int) -> memoryview:
        if isinstance(self.source, bytes):
            return memoryview(self.source)[start : start + length]
        assert not isinstance(self.source, Recipe)
        return self.source.read(start, length)

    def _piece_size(self) -> int:
        """How many elements to read at a time."""
        unit = math.lcm(self._indivisible(), elements_per_group(self.dtype))
        if isinstance(recipe := self.source, Recipe) and recipe.step == "slice":
            return max(1, CHUNK // 4 * self.size // max(recipe.operands[0].size, 1) // unit) * unit
        return max(1, CHUNK // 4 // unit) * unit

    def _indivisible(self) -> int:
        """How many consecutive elements are best computed together."""
        if not isinstance(recipe := self.source, Recipe):
            return 1
        row = max(math.prod(recipe.shape[1:]), 1)
        if recipe.step == "transpose" and recipe.parameters[0] != 0:
            return max(BAND // row, 1) * row
        if not any(cut := _row_wise_operands(recipe)):
            return row if recipe.step == "slice" else max(self.size, 1)
        rows = [
            -(-operand._indivisible() * operand.shape[0] // operand.size)
            for operand, is_cut in zip(recipe.operands, cut, strict=True)
            if is_cut
        ]
        return max(rows) * row

    def _elements(self, start: int, stop: int) -> Array:
        if not isinstance(recipe := self.source, Recipe):
            first = start - start % elements_per_group(self.dtype)
            length = self.dtype.byte_length(stop - first)
            raw = self._bytes(self.dtype.byte_length(first), length)
            return unpack(raw, self.dtype, stop - first)[start - first :]
        row = max(math.prod(recipe.shape[1:]), 1)
        first, last = start // row, -(-stop // row)
        with np.errstate(all="ignore"):
            rows = np.asarray(_compute_rows(recipe, first, last))
        return convert(rows, self.dtype).reshape(-1)[start - first * row : stop - first * row]

    def _rows(self, first: int, last: int) -> Array:
        row = self.size // self.shape[0]
        return self._elements(first * row, last * row).reshape(last - first, *self.shape[1:])


def _numbers(data: TensorData) -> tuple[Any, ...]:
    return tuple(data.array().reshape(-1).tolist())


_small_numbers = lru_cache(maxsize=256)(_numbers)
"""Type rules read the same few shapes and axes again and again."""


def _compute_rows(recipe: Recipe, first: int, last: int) -> Array:
    """Some rows of a recipe's result, from no more of its operands than they need."""
    source, parameters = recipe.operands[0], recipe.parameters
    if recipe.step == "slice" and parameters[0] == 0:
        return source._rows(parameters[1] + first, parameters[1] + last)
    if recipe.step == "transpose" and parameters[0] != 0:
        band = source.slice(parameters[0], first, last)
        return band.array().transpose(parameters)
    cut = _row_wise_operands(recipe)
    arrays = [
        operand._rows(first, last) if is_cut else operand.array()
        for operand, is_cut in zip(recipe.operands, cut, strict=True)
    ]
    result = np.asarray(STEPS[recipe.step].compute(arrays, parameters))
    return result if any(cut) or not recipe.shape else result[first:last]


def _row_wise_operands(recipe: Recipe) -> list[bool]:
    """For each operand, whether result row i needs only its row i. The others are read whole."""
    has_rows = len(recipe.operands[0].shape) > (recipe.step == "matmul")
    count = STEPS[recipe.step].by_rows(recipe.parameters) if has_rows else 0
    return [
        index < count and operand.size > 0 and operand.shape[0] == recipe.shape[0]
        for index, operand in enumerate(recipe.operands)
    ]


def _defer(
    step: str,
    operands: Sequence[TensorData],
    parameters: tuple[int, ...],
    shape: tuple[int, ...],
    dtype: DType | None = None,
) -> TensorData:
    recipe = Recipe(step, tuple(operands), parameters, shape)
    result = TensorData(dtype or operands[0].dtype, shape, recipe)
    if result.is_small and result.size and all(each.is_small for each in operands):
        with np.errstate(all="ignore"):
            whole = STEPS[step].compute([each.array() for each in operands], parameters)
        return TensorData.of(whole, result.dtype).reshape(shape)
    is_due = result.is_small or result._steps > MAX_DEFERRED
    return TensorData(result.dtype, shape, result.tobytes()) if is_due else result
