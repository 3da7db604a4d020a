"""Interpolate copies an axis that its scale leaves at its size, such as 3 elements times 1.3.

Where that is so of all axes, onnxruntime copies too, and the copy stays.
"""

import math

from pycomp.dialects import ngraph
from pycomp.dialects.core import FLOAT32, INT64, Value, constant, known, producer, rank, shape
from pycomp.dialects.core.dims import at_least
from pycomp.dialects.ngraph.base import axes_of, integers
from pycomp.passes.lowering import Fault
from pycomp.passes.rewrite.editing import with_known_sizes
from pycomp.passes.to_ngraph.shorthands import Builder


def _scales(op: ngraph.Interpolate) -> list[float]:
    """One for each axis of the data."""
    listed = known(op.scales_or_sizes, "the scales").array().tolist()
    by_axis = dict(zip(axes_of(op.axes, rank(op.data)), listed, strict=True))
    return [by_axis.get(axis, 1) for axis in range(rank(op.data))]


def _growing_sizes(op: ngraph.Interpolate) -> tuple[int, ...]:
    """For each axis, a size from which its scale adds an element; 0 if it is right at any size."""
    return tuple(math.ceil(1 / (s - 1)) if 1 < s < 1.5 else 0 for s in _scales(op))


def _may_keep_a_size(op: ngraph.Interpolate) -> bool:
    if op.shape_calculation_mode != "scales" or not constant(op.scales_or_sizes):
        return False
    if op.coordinate_transformation_mode == "align_corners":
        return False
    needed = _growing_sizes(op)
    if all(at_least(dim, n) for dim, n in zip(shape(op.data), needed, strict=True) if n):
        return False
    pad = producer(op.data, ngraph.Pad)
    amounts = pad and producer(pad.pads_end, ngraph.Multiply)
    return not amounts or integers(amounts.b) != needed


def of_longer_axes(op: ngraph.Interpolate, emit: Builder) -> Value:
    """The last element is repeated until the axis grows, and the surplus is cut off."""
    count, dims = rank(op.data), emit(ngraph.ShapeOf(op.data))
    scaled = emit.mul(emit.cast(dims, FLOAT32), _scales(op))
    resized = emit.cast(emit(ngraph.Floor(scaled)), INT64)
    differs = emit.cast(emit.binary(ngraph.NotEqual, dims, resized), INT64)
    any_differs = emit(ngraph.ReduceMax(differs, emit.integers([0]), keep_dims=True))
    zeros, ones = emit.integers([0] * count), emit.integers([1] * count)
    amounts = emit.mul(any_differs, _growing_sizes(op))
    longer = emit(op.but(data=emit(ngraph.Pad(op.data, zeros, amounts, None, "edge"))))
    cut = emit(ngraph.Slice(longer, zeros, resized, ones, emit.integers(range(count))))
    return with_known_sizes(cut, op.result)


FAULTS = (
    Fault(
        ngraph.Interpolate,
        "does not resample an axis that its scale leaves at its size",
        _may_keep_a_size,
        of_longer_axes,
    ),
)
