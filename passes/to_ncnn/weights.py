"""Constants in the form in which a layer can hold them, as small as the model has them.

A layer can hold a byte for each weight and a codebook of what the 256 bytes mean. Scales and zero
points that vary are applied to its result.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pycomp.dialects import ncnn
from pycomp.dialects.core import (
    FLOAT16,
    FLOAT32,
    UINT8,
    TensorData,
    Unsupported,
    Value,
    dtype,
    rank,
    shape,
)
from pycomp.passes.analysis.storage import Stored, expanded, stored, uniform
from pycomp.passes.to_ncnn.builder import Lowerer


class Weight(NamedTuple):
    """The weights of an output are `(codebook[data] - offset) * scale`."""

    data: TensorData
    codebook: TensorData | None = None
    scales: TensorData | None = None
    offsets: TensorData | None = None

    @property
    def is_complete(self) -> bool:
        """Whether the layer's result needs no correction, so that the layer can add a bias."""
        return self.scales is None and self.offsets is None

    def corrected(self, emit: Lowerer, y: Value, axis: int, totals: Callable[[], Value]) -> Value:
        """A layer's result with the offsets and scales of the outputs along an axis.

        `totals` makes what the layer would give for one output whose weights are all 1.
        """
        outputs = (shape(y)[axis],) + (1,) * (rank(y) - 1 - axis)
        if self.offsets:
            y = emit.sub(y, emit.mul(totals(), emit.constant(self.offsets.reshape(outputs))))
        return emit.mul(y, emit.constant(self.scales.reshape(outputs))) if self.scales else y


def floats(value: Value, what: str) -> TensorData:
    """A constant as float32. A rule that asks declines if it is computed at run time."""
    if (data := expanded(value)) is None:
        raise Unsupported(f"needs {what} to be a constant")
    return data.astype(FLOAT32)


def optional(value: Value | None, what: str) -> TensorData | None:
    return None if value is None else floats(value, what)


def held(value: Value, output_axis: int | None = None, *, offsets: bool = True) -> Weight | None:
    """A constant as a layer's weight. Only given an `output_axis` can it need correction."""
    found = stored(value)
    if found and found.rounded_to is None and found.codes.dtype is FLOAT16:
        return Weight(found.codes)
    weight = found and coded(found, output_axis if _can_scale_later(value, found) else None)
    if weight and (offsets or weight.offsets is None):
        return weight
    if (data := expanded(value)) is None:
        return None
    return Weight(data if data.dtype is FLOAT16 else data.astype(FLOAT32))


def coded(weight: Stored, output_axis: int | None = None) -> Weight | None:
    """In a byte for each element, unless its scale or zero point varies along another axis."""
    if not weight.has_byte_codes:
        return None
    data, steps = weight.codes.astype(UINT8), _meanings(weight)
    scale, zero_point = uniform(weight.scales), uniform(weight.zero_points)
    if scale is not None and zero_point is not None:
        values = (steps - zero_point) * scale
        return Weight(data, values.astype(weight.rounded_to or FLOAT32).astype(FLOAT32))
    if output_axis is None or (parameters := weight.per_index(output_axis)) is None:
        return None
    scales, zero_points = (each.astype(FLOAT32) for each in parameters)
    # The sums stay about as small as the results, which matters in 16 bits. Neither a whole centre
    # nor a power of two adds any rounding.
    centre = sum(zero_points.extremes()) // 2 if zero_point is None else zero_point
    unit = 2.0 ** (math.frexp(max(map(abs, scales.extremes())))[1] - 1)
    return Weight(
        data,
        (steps - centre) * unit,
        None if scale == unit else scales / unit,
        (zero_points - centre) * unit if zero_point is None else None,
    )


def looked_up(emit: Lowerer, table: Value, sizes: tuple[int, int], rows: Value) -> Value | None:
    """Rows of a constant, seen as a matrix of these sizes. Their scales are looked up with them."""
    if (whole := held(table)) is None:
        return None
    found = stored(table)
    found = found.reshape(sizes) if found and _can_scale_later(table, found) else None
    if whole.codebook or not found or not found.has_byte_codes or not _has_few_scales(found):
        return emit(ncnn.Embed(rows, whole.data.reshape(sizes), codebook=whole.codebook))
    blocks = found.scales.shape[1]

    def of_rows(parameter: TensorData) -> Value:
        if parameter.shape[0] == 1:
            return emit.constant(parameter.reshape((1, blocks, 1)))
        values = emit(ncnn.Embed(rows, parameter.astype(FLOAT32)))
        return emit.reshape(values, (*shape(rows), blocks, 1))

    zero_point = uniform(found.zero_points)
    codebook = _meanings(found) - (zero_point or 0)
    steps = emit(ncnn.Embed(rows, found.codes.astype(UINT8), codebook=codebook))
    steps = emit.reshape(steps, (*shape(rows), blocks, found.block[1]))
    steps = emit.sub(steps, of_rows(found.zero_points)) if zero_point is None else steps
    return emit.mul(steps, of_rows(found.scales))


def _meanings(weight: Stored) -> TensorData:
    """The code that each byte stands for."""
    return TensorData.of(np.arange(256).astype(weight.codes.dtype.numpy), FLOAT32)


def _can_scale_later(value: Value, weight: Stored) -> bool:
    """Not if the model rounds the scaled weights more coarsely than what is computed from them."""
    return weight.rounded_to is None or weight.rounded_to.holds(dtype(value))


def _has_few_scales(table: Stored) -> bool:
    """Whether each row has its own or all share theirs, and they take less room than is saved."""
    return table.block[0] in (1, table.shape[0]) and 4 * table.scales.size <= table.codes.size
