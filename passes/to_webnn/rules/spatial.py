"""Convolution, pooling and resizing of images. Other ranks are decomposed into these."""

from collections.abc import Sequence
from typing import Final

import numpy as np

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import FLOAT32, Value, dtype, rank, static_shape
from pycomp.passes.to_webnn.builder import Lowerer
from pycomp.passes.to_webnn.rules import lower


def _padding(pads: Sequence[int]) -> tuple[int, ...]:
    top, left, bottom, right = pads
    return top, bottom, left, right


@lower
def convolution(op: onnx.Conv | onnx.ConvTranspose, emit: Lowerer) -> Value | None:
    if len(static_shape(op.input)) != 4 or not op.pads:
        return None
    x, filter, bias = emit[op.input], emit[op.weight], emit.optional(op.bias)
    geometry = _padding(op.pads), op.strides, op.dilations, op.group
    if isinstance(op, onnx.Conv):
        return emit(webnn.Conv2d(x, filter, bias, *geometry))
    if any(extra >= step for extra, step in zip(op.output_padding, op.strides, strict=True)):
        return None
    emit.must_hold(op.result)
    return emit(webnn.ConvTranspose2d(x, filter, bias, *geometry, output_padding=op.output_padding))


@lower
def max_pool(op: onnx.MaxPool, emit: Lowerer) -> Value | None:
    if rank(op.input) != 4:
        return None
    emit.must_hold(op.result)
    x = emit[op.input]
    floats = emit.cast(x, FLOAT32) if dtype(x).bits == 8 else x
    geometry = op.kernel_shape, _padding(op.floor_pads()), op.strides, op.dilations
    return emit.cast(emit(webnn.MaxPool2d(floats, *geometry)), dtype(x))


@lower
def average_pool(op: onnx.AveragePool, emit: Lowerer) -> Value | None:
    """WebNN never counts padding, so what should count becomes part of the input."""
    if rank(op.input) != 4:
        return None
    emit.must_hold(op.result)
    x, pads = emit[op.input], op.floor_pads()
    if op.count_include_pad:
        rows, columns = ((int(w.before), int(w.after)) for w in op.declared_windows())
        x = emit.pad(x, {2: rows, 3: columns})
        pads = 0, 0, max(pads[2] - rows[1], 0), max(pads[3] - columns[1], 0)
    return emit(webnn.AveragePool2d(x, op.kernel_shape, _padding(pads), op.strides, op.dilations))


@lower
def resize(op: onnx.Resize, emit: Lowerer) -> Value | None:
    """Only where the operator's one way of sampling picks the very pixels that ONNX's does."""
    axes = op.resized_axes()
    if rank(op.input) != 4 or not dtype(op.input).is_float or op.mode == "cubic":
        return None
    emit.must_hold(op.input, op.result)
    pair = next((pair for pair in ((2, 3), (1, 2)) if set(axes) <= set(pair)), None)
    if pair is None or not all(_samples_centers(op, axis) for axis in axes):
        return None
    sizes = tuple(static_shape(op.result)[axis] for axis in pair)
    mode: Final = "linear" if op.mode == "linear" else "nearest-neighbor"
    return emit(webnn.Resample2d(emit[op.input], mode, sizes=sizes, axes=pair))


def _samples_centers(op: onnx.Resize, axis: int) -> bool:
    size, indices, weights, outside = op.taps(axis)
    count = len(indices)
    if op.mode == "nearest":  # browsers break ties differently; whole multiples have none
        fits = count % size == 0 and np.array_equal(indices[:, 0], np.arange(count) * size // count)
    else:
        centers = np.clip((np.arange(count) + 0.5) * size / count - 0.5, 0, size - 1)
        fits = weights.shape[1] <= 2 and np.allclose((indices * weights).sum(1), centers, 0, 1e-6)
    return fits and not outside.any()
