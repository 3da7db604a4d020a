"""Ops that rearrange, join and repeat elements."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any, Literal

import numpy as np
from xdsl.ir import Attribute

from pycomp.dialects import core
from pycomp.dialects.core import (
    Array,
    Axis,
    Dim,
    TensorData,
    Value,
    broadcast,
    common_dtype,
    constant,
    dtype,
    producer,
    product,
    rank,
    require,
    shape,
    tensor,
)
from pycomp.dialects.core.dims import ceildiv, maximum, may_equal, unknown
from pycomp.dialects.core.shapes import concatenated, permuted
from pycomp.dialects.onnx.base import OnnxOp
from pycomp.dialects.onnx.constants import known_sizes, length, sizes

__all__ = ["Concat", "Expand", "Movement", "Pad", "Range", "Reshape", "Tile", "Transpose"]


class Movement(OnnxOp):
    """Moves the elements of its first operand; the others say where to."""

    only_selects = True

    def evaluate_sizes(self, data: Array, *where: Array | None) -> Any:
        if any(constant(operand) is None for operand in self.operands[1:]):
            return None
        return self.evaluate(data, *(w if w is None else w.astype(np.int64) for w in where))


def sizes_or_unknown(vector: Value) -> tuple[Dim, ...]:
    """The elements of a vector of sizes, with a new symbol for each that depends on data."""
    if (dims := sizes(vector)) is not None:
        return dims
    if (joined := producer(vector, Concat)) and rank(vector) == 1:
        return tuple(dim for part in joined.inputs for dim in sizes_or_unknown(part))
    return tuple(unknown() for _ in range(length(vector)))


def reshaped(old: core.Shape, wanted: Sequence[Dim], allowzero: bool) -> core.Shape:
    """The shape that Reshape gives: 0 copies a size unless `allowzero`, and -1 takes the rest."""
    new = list(wanted)
    if not allowzero:
        require(0 not in new[len(old) :], "a 0 in the shape has no size to copy")
        new = [old[axis] if dim == 0 else dim for axis, dim in enumerate(new)]
    if -1 in new:
        rest, others = list(old), []
        for dim in new[: new.index(-1)] + new[new.index(-1) + 1 :]:
            if dim in rest and dim != 0:  # cancel early: products of sums are hard to divide
                rest.remove(dim)
            else:
                others.append(dim)
        require(product(others) != 0, "the size for -1 is ambiguous beside a size of 0")
        new[new.index(-1)] = product(rest) // product(others)
    if not may_equal(product(old), product(new)):
        require(False, f"cannot reshape {list(old)} to {list(wanted)}")
    return tuple(new)


class Reshape(Movement):
    name = "onnx.Reshape"
    data: Value
    shape: Value
    _: KW_ONLY
    allowzero: bool = False

    def infer(self) -> Attribute:
        wanted = sizes_or_unknown(self.shape)
        if sizes(self.shape) is None:  # an entry that depends on data may be 0 or -1 itself
            wanted = tuple(unknown() if dim == -1 else dim for dim in wanted)
        return tensor(dtype(self.data), reshaped(shape(self.data), wanted, self.allowzero))

    def evaluate(self, data: Array, wanted: Array) -> Array:
        return data.reshape(list(map(int, reshaped(data.shape, wanted.tolist(), self.allowzero))))

    def defer(self, data: TensorData, _: TensorData) -> TensorData:
        return data.reshape(shape(self.result))

    def unchanged_operand(self) -> Value | None:
        return self.data if shape(self.data) == shape(self.result) else None


class Transpose(Movement):
    name = "onnx.Transpose"
    data: Value
    _: KW_ONLY
    perm: tuple[int, ...]

    def infer(self) -> Attribute:
        return tensor(dtype(self.data), permuted(shape(self.data), self.perm))

    def evaluate(self, data: Array) -> Array:
        return data.transpose(self.perm)

    def defer(self, data: TensorData) -> TensorData:
        return data.transpose(self.perm)

    def unchanged_operand(self) -> Value | None:
        return self.data if list(self.perm) == sorted(self.perm) else None


class Concat(OnnxOp):
    name = "onnx.Concat"
    only_selects = True
    inputs: Sequence[Value]
    _: KW_ONLY
    axis: Axis

    def infer(self) -> Attribute:
        require(self.inputs, "needs at least one operand")
        dims = concatenated([shape(part) for part in self.inputs], self.axis)
        return tensor(common_dtype(*self.inputs), dims)

    def evaluate(self, *parts: Array) -> Array:
        return np.concatenate(parts, self.axis)

    evaluate_sizes = evaluate

    def defer(self, *parts: TensorData) -> TensorData:
        return TensorData.concat(parts, self.axis)

    def unchanged_operand(self) -> Value | None:
        return self.inputs[0] if len(self.operands) == 1 else None


class Expand(Movement):
    name = "onnx.Expand"
    input: Value
    shape: Value

    def infer(self) -> Attribute:
        return tensor(dtype(self.input), broadcast(shape(self.input), sizes_or_unknown(self.shape)))

    def evaluate(self, x: Array, wanted: Array) -> Array:
        return np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(wanted.reshape(-1))))

    def unchanged_operand(self) -> Value | None:
        return self.input if shape(self.input) == shape(self.result) else None


class Tile(Movement):
    name = "onnx.Tile"
    input: Value
    repeats: Value

    def infer(self) -> Attribute:
        dims, counts = shape(self.input), sizes_or_unknown(self.repeats)
        require(len(dims) == len(counts), "needs a count for each axis")
        return tensor(dtype(self.input), (d * n for d, n in zip(dims, counts, strict=True)))

    def evaluate(self, x: Array, repeats: Array) -> Array:
        return np.tile(x, repeats)

    def unchanged_operand(self) -> Value | None:
        return self.input if shape(self.input) == shape(self.result) else None


class Pad(Movement):
    """`pads` has the amounts before every axis, then those after. Negative ones crop."""

    name = "onnx.Pad"
    data: Value
    pads: Value
    constant_value: Value | None = None
    _: KW_ONLY
    mode: Literal["constant", "reflect", "edge", "wrap"] = "constant"

    def infer(self) -> Attribute:
        dims, pads = shape(self.data), sizes_or_unknown(self.pads)
        require(len(pads) == 2 * len(dims), "needs two amounts for each axis")
        require(self.constant_value is None or not rank(self.constant_value), "pads with a scalar")
        padded = [dim + pads[i] + pads[i + len(dims)] for i, dim in enumerate(dims)]
        if sizes(self.pads) is None:
            padded = [
                new if new == old else unknown() for new, old in zip(padded, dims, strict=True)
            ]
        return tensor(common_dtype(self.data, self.constant_value), padded)

    def amounts(self) -> list[tuple[Dim, Dim]]:
        """What comes before and after each axis."""
        pads = known_sizes(self.pads, "pads")
        return list(zip(pads[: rank(self.data)], pads[rank(self.data) :], strict=True))

    def evaluate(self, data: Array, pads: Array, value: Array | None) -> Array:
        if not data.ndim:
            return data
        crop, grow = np.maximum(-pads.reshape(2, -1).T, 0), np.maximum(pads.reshape(2, -1).T, 0)
        if self.mode == "constant":  # a crop may reach into what the other side adds
            return _cropped(np.pad(data, grow, constant_values=0 if value is None else value), crop)
        return np.pad(_cropped(data, crop), grow, self.mode)

    def unchanged_operand(self) -> Value | None:
        pads = sizes(self.pads)
        return self.data if pads is not None and all(amount == 0 for amount in pads) else None


def _cropped(array: Array, amounts: Array) -> Array:
    return array[tuple(slice(a, n - b) for (a, b), n in zip(amounts, array.shape, strict=True))]


class Range(OnnxOp):
    name = "onnx.Range"
    start: Value
    limit: Value
    delta: Value

    def infer(self) -> Attribute:
        require(all(rank(operand) == 0 for operand in self.operands), "takes scalars")
        return tensor(common_dtype(*self.operands), [self._count()])

    def _count(self) -> Dim:
        if len(data := [d.array() for d in map(constant, self.operands) if d is not None]) == 3:
            return _steps(*data)
        if dtype(self.start).is_integer:
            match [sizes(operand) for operand in self.operands]:
                case [(start,), (limit,), (int(delta),)] if delta:
                    distance = limit - start if delta > 0 else start - limit
                    return maximum(ceildiv(distance, abs(delta)), 0)
        return unknown()

    def evaluate(self, start: Array, limit: Array, delta: Array) -> Array:
        return start + np.arange(_steps(start, limit, delta)) * delta


def _steps(start: Array, limit: Array, delta: Array) -> int:
    require(delta != 0, "delta must not be 0")
    if start.dtype.kind in "iu":
        return max(-((int(start) - int(limit)) // int(delta)), 0)
    return max(int(np.ceil((float(limit) - float(start)) / float(delta))), 0)
