"""How is a weight stored? As integer codes, with a scale and a zero point for each block.

Nothing here reads the codes from disk unless it says so.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TypeAlias

import numpy as np

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    FLOAT32,
    DType,
    TensorData,
    Value,
    constant,
    dtype,
    is_static,
    producer,
    shape,
    static_shape,
)
from pycomp.dialects.core.shapes import with_rank
from pycomp.passes.analysis.solver import Analysis, Asking

__all__ = ["Stored", "centred", "expanded", "stored", "uniform"]

Sizes: TypeAlias = tuple[int, ...]

_SEEN_THROUGH = (
    *(onnx.Cast, onnx.Reshape, onnx.Transpose, onnx.Slice),
    *(onnx.DequantizeLinear, onnx.Sub, onnx.Mul),
)


@dataclass(frozen=True)
class Stored:
    """A weight whose elements are `(codes - zero_points) * scales`. It is never empty.

    The codes have the weight's shape. The scales and the zero points have one entry for each box
    of `block` codes, where the last box along an axis may be short. So a matrix with a scale for
    each column has a block of (rows, 1). A constant that is not quantized is its own codes.
    """

    codes: TensorData
    scales: TensorData
    zero_points: TensorData
    block: Sizes
    rounded_to: DType | None = None
    """The narrowest type that the model rounds the elements to; None if they are the codes."""

    @staticmethod
    def of(codes: TensorData) -> Stored:
        ones = np.ones((1,) * len(codes.shape))
        zeros = TensorData.of(0 * ones, codes.dtype)
        return Stored(codes, TensorData.of(ones, FLOAT32), zeros, codes.shape)

    @property
    def shape(self) -> Sizes:
        return self.codes.shape

    @property
    def has_byte_codes(self) -> bool:
        """Whether the codes are integers of at most 8 bits."""
        return self.codes.dtype.is_integer and self.codes.dtype.bits <= 8

    def per_index(self, axis: int) -> tuple[TensorData, TensorData] | None:
        """The scales and zero points as vectors along `axis`. None if another axis varies."""
        if self.scales.size != self.scales.shape[axis]:
            return None
        fine = self._refined(_with(self.block, axis, 1))
        return fine.scales.reshape([self.shape[axis]]), fine.zero_points.reshape([self.shape[axis]])

    def steps(self) -> TensorData:
        """The codes less their zero points, as float32."""
        codes = self.codes.astype(FLOAT32)
        if (zero := uniform(self.zero_points)) is not None:
            return codes - zero if zero else codes
        spread = [size if size == n else 1 for size, n in zip(self.shape, self.block, strict=True)]
        return codes - self._refined(spread).zero_points.astype(FLOAT32)

    def step_range(self) -> tuple[float, float]:
        """The least and the greatest of `steps`. This reads the codes."""
        if (zero := uniform(self.zero_points)) is None:
            return self.steps().extremes()
        low, high = self.codes.extremes()
        return low - zero, high - zero

    def in_whole_blocks(self) -> Stored:
        """The same weight with no short block, which may take smaller ones."""
        return self._refined(list(map(math.gcd, self.shape, self.block)))

    def transpose(self, perm: Sequence[int]) -> Stored:
        return Stored(
            self.codes.transpose(perm),
            self.scales.transpose(perm),
            self.zero_points.transpose(perm),
            tuple(self.block[axis] for axis in perm),
            self.rounded_to,
        )

    def reshape(self, sizes: Sizes) -> Stored | None:
        """None unless each block is a box of the new shape too."""
        whole = self.in_whole_blocks()
        if (block := _reshaped_block(self.shape, whole.block, sizes)) is None:
            return None
        counts = _counts(sizes, block)
        scales, zero_points = whole.scales.reshape(counts), whole.zero_points.reshape(counts)
        return Stored(self.codes.reshape(sizes), scales, zero_points, block, self.rounded_to)

    def slice(self, axis: int, start: int, stop: int) -> Stored:
        """A start inside a block makes the blocks smaller."""
        length, fine = self.block[axis], self
        if start // length != (stop - 1) // length:
            length = math.gcd(length, start)
            fine = self._refined(_with(self.block, axis, length))
        blocks = start // length, (stop - 1) // length + 1
        return Stored(
            self.codes.slice(axis, start, stop),
            fine.scales.slice(axis, *blocks),
            fine.zero_points.slice(axis, *blocks),
            _with(self.block, axis, min(length, stop - start)),
            self.rounded_to,
        )

    def _refined(self, block: Sequence[int]) -> Stored:
        """The same weight in smaller blocks, none of which straddles two of the present ones."""
        scales, zero_points = (
            _for_blocks(each, self.shape, self.block, block)
            for each in (self.scales, self.zero_points)
        )
        return replace(self, scales=scales, zero_points=zero_points, block=tuple(block))

    def _beside(self, parameter: TensorData) -> tuple[Stored, TensorData]:
        """The weight, and a tensor that broadcasts to it, in blocks that suit both."""
        counts = tuple(map(int, with_rank(parameter.shape, len(self.shape))))
        own = tuple(size // count for size, count in zip(self.shape, counts, strict=True))
        fine = self._refined(list(map(min, self.block, own)))
        return fine, _for_blocks(parameter.reshape(counts), self.shape, own, fine.block)


def stored(value: Value | None) -> Stored | None:
    """How a weight is stored, seen through casts, moves and dequantization, spelled out or not.

    None for a value computed at run time, and for a constant that is made in some other way,
    which `expanded` gives.
    """
    if value is None or not _is_weight(value):
        return None
    chain: list[onnx.OnnxOp] = []
    while (codes := constant(value)) is None:
        op = producer(value, onnx.OnnxOp)
        if op is None or (value := _source(op)) is None:
            return None
        chain.append(op)
    weight = Stored.of(codes) if codes.size else None
    for op in reversed(chain):
        weight = weight and _after(op, weight)
    return weight


def expanded(value: Value) -> TensorData | None:
    """The dequantized weight, evaluated lazily. As `onnx.weights`, but a miss is cached."""
    return onnx.weights(value) if _is_weight(value) else None


def centred(codes: Value, zero_point: Value | None) -> Stored | None:
    """The constant operand of an integer product, less a zero point that broadcasts to it."""
    weight = stored(codes)
    if weight is None or zero_point is None:
        return weight
    if (zeros := onnx.weights(zero_point)) is None:
        return None
    weight, zeros = weight._beside(zeros)
    return replace(weight, zero_points=zeros, rounded_to=FLOAT32)


def uniform(data: TensorData) -> float | None:
    """The number that every element is. It reads no further than the first that differs."""
    first = None
    for piece in data.pieces():
        first = piece[0] if first is None else first
        if (piece != first).any():
            return None
    return None if first is None else float(first)


@Analysis
def _is_weight(value: Value) -> Asking[bool]:
    """Whether it is made of constants alone, by ops that folding may have left to save room."""
    if constant(value) is not None:
        return True
    op = producer(value, onnx.OnnxOp)
    if op is None or type(op).defer is onnx.OnnxOp.defer:
        return False
    for operand in op.operands:
        if not (yield operand):
            return False
    return True


def _source(op: onnx.OnnxOp) -> Value | None:
    """The operand that would hold the codes, if the op is one that a weight is seen through."""
    if not isinstance(op, _SEEN_THROUGH) or not is_static(op.result) or 0 in shape(op.result):
        return None
    if not isinstance(op, onnx.Sub | onnx.Mul):
        return op.operands[0]
    whole = [each for each in op.operands if shape(each) == shape(op.result)]
    is_scaling = len(whole) == 1 and (isinstance(op, onnx.Mul) or whole[0] is op.a)
    return whole[0] if is_scaling and dtype(op.result).is_float else None


def _after(op: onnx.OnnxOp, weight: Stored) -> Stored | None:
    match op:
        case onnx.Cast():
            return _cast(weight, op.to)
        case onnx.Reshape():
            return weight.reshape(static_shape(op.result))
        case onnx.Transpose():
            return weight.transpose(op.perm)
        case onnx.Slice():
            for axis, (start, length, step) in enumerate(op.runs()):
                if step != 1 or not isinstance(start, int):
                    return None
                weight = weight.slice(axis, start, start + int(length))
            return weight
        case onnx.DequantizeLinear():
            return None if weight.rounded_to else _dequantized(op, weight.codes)
    assert isinstance(op, onnx.Sub | onnx.Mul)
    return _shifted_or_scaled(op, weight)


def _cast(weight: Stored, to: DType) -> Stored | None:
    if weight.rounded_to is None:
        return weight if to.holds(weight.codes.dtype) else None
    if to.holds(weight.rounded_to):
        return weight
    rounds = to.is_float and to.bits >= 16 and weight.rounded_to.holds(to)
    return replace(weight, rounded_to=to) if rounds else None


def _dequantized(op: onnx.DequantizeLinear, codes: TensorData) -> Stored | None:
    scales, zeros = onnx.weights(op.scale), onnx.weights(op.zero_point)
    if scales is None or (zeros is None and op.zero_point is not None):
        return None
    zeros = zeros or TensorData.of(np.zeros(scales.shape, np.int8), codes.dtype)
    counts = tuple(map(int, op.scale_shape()))
    block = tuple(size // count for size, count in zip(codes.shape, counts, strict=True))
    if op.block_size:
        block = _with(block, op.axis, min(op.block_size, codes.shape[op.axis]))
    return Stored(codes, scales.reshape(counts), zeros.reshape(counts), block, scales.dtype)


def _shifted_or_scaled(op: onnx.Sub | onnx.Mul, weight: Stored) -> Stored | None:
    """A zero point applies to bare codes, and a scale to codes that have none yet."""
    parameter, to = onnx.weights(op.b if _source(op) is op.a else op.a), dtype(op.result)
    if parameter is None or not weight.codes.dtype.is_integer:
        return None
    fine, parameter = weight._beside(parameter)
    if isinstance(op, onnx.Sub):
        return None if weight.rounded_to else replace(fine, zero_points=parameter, rounded_to=to)
    is_unscaled = weight.rounded_to in (None, to) and uniform(weight.scales) == 1
    return replace(fine, scales=parameter, rounded_to=to) if is_unscaled else None


def _with(sizes: Sizes, axis: int, size: int) -> Sizes:
    return (*sizes[:axis], size, *sizes[axis + 1 :])


def _counts(sizes: Sizes, block: Sequence[int]) -> Sizes:
    return tuple(-(-size // length) for size, length in zip(sizes, block, strict=True))


def _for_blocks(parameter: TensorData, sizes: Sizes, old: Sizes, new: Sequence[int]) -> TensorData:
    """An entry for each new block, from one for each of the old ones that hold them."""
    for axis, count in enumerate(_counts(sizes, new)):
        parameter = parameter.repeat(-(-old[axis] // new[axis]), axis).slice(axis, 0, count)
    return parameter


def _reshaped_block(sizes: Sizes, block: Sizes, new_sizes: Sizes) -> Sizes | None:
    # An axis is a factor that counts blocks, then one that lies within a block. Neighbouring
    # factors of one kind can be cut anew in any way.
    factors = [
        (counts_blocks, factor)
        for size, length in zip(sizes, block, strict=True)
        for counts_blocks, factor in ((True, size // length), (False, length))
        if factor > 1
    ]
    runs = [
        (counts_blocks, math.prod(factor for _, factor in run))
        for counts_blocks, run in groupby(reversed(factors), key=lambda pair: pair[0])
    ]
    new_block = []
    for size in new_sizes:
        taken = {True: 1, False: 1}
        for kind in taken:
            if runs and runs[-1][0] == kind:
                run = runs.pop()[1]
                taken[kind] = math.gcd(run, size // taken[True])
                if run > taken[kind]:
                    runs.append((kind, run // taken[kind]))
        if taken[True] * taken[False] != size:
            return None
        new_block.append(taken[False])
    return tuple(new_block)
