"""Ops that take parts of a tensor."""

import numpy as np

from pycomp.dialects import ncnn, onnx
from pycomp.dialects.core import (
    FLOAT32,
    INT32,
    Dim,
    Shape,
    Value,
    constant,
    dtype,
    product,
    shape,
    size,
    supported,
)
from pycomp.dialects.core.dims import at_least
from pycomp.dialects.core.shapes import around, with_size
from pycomp.passes.analysis.storage import expanded
from pycomp.passes.to_ncnn import recipes, views, weights
from pycomp.passes.to_ncnn.builder import Lowerer, lower


@lower
def split(op: onnx.Split, emit: Lowerer) -> list[Value]:
    x, (axis,) = emit.along(emit[op.input], shape(op.input), [op.axis])
    return list(emit.results(ncnn.Slice(x, axis, onnx.known_sizes(op.split, "parts"))))


@lower
def slice_runs(op: onnx.Slice, emit: Lowerer) -> Value:
    supported(size(op.result) != 0, "ncnn has no empty tensors")
    return _take_runs(emit, emit[op.data], shape(op.data), dict(enumerate(op.runs())))


def _take_runs(emit: Lowerer, x: Value, dims: Shape, runs: dict[int, onnx.Run]) -> Value:
    boxes = {axis: _box(run, dims[axis]) for axis, run in runs.items()}
    cropped = [axis for axis, box in boxes.items() if box != (0, dims[axis])]
    for axes in views.axis_groups(dims, cropped, ncnn.MAX_RANK):
        x, places = emit.along(x, dims, axes)
        starts, ends = zip(*(boxes[axis] for axis in axes), strict=True)
        x = emit.crop(x, places, starts, ends)
        for axis, start, end in zip(axes, starts, ends, strict=True):
            dims = with_size(dims, axis, end - start)
    for axis, run in runs.items():
        if run.length != 1 and abs(run.step) != 1:
            x = _every(emit, x, dims, axis, abs(run.step), run.length)
            dims = with_size(dims, axis, run.length)
        if run.length != 1 and run.step < 0:
            x, places = emit.along(x, dims, [axis])
            x = emit(ncnn.Flip(x, places))
    return x


def _box(run: onnx.Run, length: Dim) -> tuple[Dim, Dim]:
    """The range that holds a run, in whole steps if the axis has room for them."""
    if run.length == 1:
        return run.start, run.start + 1
    if run.step == 1:
        return run.start, run.end
    ends = run.start, run.start + (run.length - 1) * run.step
    first, last = ends if run.step > 0 else ends[::-1]
    return first, last + (abs(run.step) if at_least(length, last + abs(run.step)) else 1)


def _every(emit: Lowerer, x: Value, dims: Shape, axis: int, step: int, count: Dim) -> Value:
    """The first element of every `step` along an axis."""
    outer, length, inner = around(dims, axis)
    if length != count * step:
        x = emit(ncnn.Padding(emit.stacked(x, outer, (length, inner)), (0, 0, 0), (0, step - 1, 0)))
    x, places = emit.along(x, (outer, count, step, inner), [2])
    return emit.crop(x, places, (0,), (1,))


@lower
def gather_a_run(op: onnx.Gather, emit: Lowerer) -> Value | None:
    if (indices := constant(op.indices)) is None or not indices.size:
        return None
    dims, at = shape(op.data), indices.array().reshape(-1).astype(np.int64)
    step = int(at[1] - at[0]) if len(at) > 1 else 1
    if not step or np.any(np.diff(at) != step) or (at[0] < 0) != (at[-1] < 0):
        return None
    start = int(at[0]) + (dims[op.axis] if at[0] < 0 else 0)
    return _take_runs(emit, emit[op.data], dims, {op.axis: onnx.Run(start, len(at), step)})


@lower
def embed(op: onnx.Gather, emit: Lowerer) -> Value | None:
    """Embed reads int32, and no layer makes that of a float. So the index is looked up, too."""
    outer, count, width = around(shape(op.data), op.axis)
    if outer != 1 or width == 1 or not FLOAT32.holds(dtype(op.data)):
        return None
    if expanded(op.data) is None:
        return None
    with emit.full_precision():
        numbers = emit.constant(np.arange(int(count)).reshape(1, 1, -1), INT32)
        index = recipes.places(emit, emit.flat(emit[op.indices]), count)
        rows = emit.flat(recipes.sample(emit, numbers, emit.constant(0), index))
        return weights.looked_up(emit, op.data, (int(count), int(width)), rows)


@lower
def gather(op: onnx.Gather, emit: Lowerer) -> Value:
    dims = shape(op.data)
    outer, count, width = product(dims[: op.axis]), dims[op.axis], product(dims[op.axis + 1 :])
    with emit.full_precision():
        index = recipes.places(emit, emit.flat(emit[op.indices]), count)
        if width == 1:
            lines = emit.stacked(emit[op.data], outer, (1, count))
            return recipes.sample(emit, lines, emit.constant(0), index)
        planes = emit.stacked(emit[op.data], outer, (count, width))
        return recipes.sample(emit, planes, emit.view(index, (size(index), 1)), emit.iota(width))
