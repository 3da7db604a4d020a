"""Ops that resample an image or rearrange its pixels."""

from functools import reduce

import numpy as np

from pycomp.compiler.formats.onnx.converters import converts, directly
from pycomp.compiler.formats.onnx.node import OnnxNode
from pycomp.compiler.formats.onnx.ops.convolution import read_windows
from pycomp.dialects import onnx
from pycomp.dialects.core import Array, Value, dtype, product, rank, require, shape, supported
from pycomp.dialects.core.dims import ceildiv, maximum
from pycomp.dialects.core.shapes import unify_shapes
from pycomp.passes.decompose.formulas import MAX_PAIRS
from pycomp.passes.decompose.precision import widened
from pycomp.passes.decompose.sampling import linear_taps, weighted_corners
from pycomp.passes.decompose.windows import biased

directly(onnx.DepthToSpace, onnx.SpaceToDepth)


@converts("GridSample")
def grid_sample(node: OnnxNode, emit: onnx.Builder) -> Value:
    settings = node.settings_of(onnx.GridSample)
    settings["mode"] = settings.get("mode", "linear").removeprefix("bi")
    return emit(onnx.GridSample(node.input(0), node.input(1), **settings))


@converts("AffineGrid")
def affine_grid(node: OnnxNode, emit: onnx.Builder) -> Value:
    theta, sizes = widened(emit, node.input(0)), onnx.known_sizes(node.input(1), "sizes")[2:]
    count, aligned = len(sizes), node.get("align_corners", 0)
    require(rank(theta) == 3, "theta must have three axes")
    batch, *_ = unify_shapes(shape(theta), [shape(theta)[0], count, count + 1], "theta's sizes")
    *columns, grid = (emit.move_axis(c, 2, 1) for c in emit.split(theta, [1] * (count + 1), 2))
    for size, column in zip(sizes, columns[::-1], strict=True):
        doubled = emit.mul(emit.arange(size, dtype(theta)), 2)
        steps = (
            emit.div(doubled, maximum(size - 1, 1))
            if aligned
            else emit.div(emit.add(doubled, 1), size)
        )
        moves = emit.mul(emit.unsqueeze(emit.sub(steps, 1), 1), column)
        grid = emit.add(emit.unsqueeze(grid, 2), emit.unsqueeze(moves, 1))
        grid = emit.reshape(grid, [batch, product(shape(grid)[1:3]), count])
    return emit.cast(emit.reshape(grid, [batch, *sizes, count]), dtype(node.input(0)))


@converts("DeformConv")
def deform_conv(node: OnnxNode, emit: onnx.Builder) -> Value:
    """Sample the input where each tap of each window has moved to, then multiply."""
    x, weight, offsets = (widened(emit, node.input(index)) for index in range(3))
    windows = read_windows(node, shape(x)[2:], shape(weight)[2:])
    (batch, channels, *sizes), (outputs, inputs, *kernel) = shape(x), shape(weight)
    groups, offset_groups = node.get("group", 1), node.get("offset_group", 1)
    require(min(groups, offset_groups) > 0, "needs at least one group")
    steps, count = [window.steps for window in windows], len(windows)
    images, area, places = batch * offset_groups, product(kernel), product(steps)
    moves = emit.split(emit.reshape(offsets, [images, area, count, places]), [1] * count, 2)
    taps = []
    for axis, (window, move) in enumerate(zip(windows, moves, strict=True)):
        others = [each for each in range(2 * count) if each % count != axis]
        regular = np.expand_dims(window.positions().T, others)
        regular = np.broadcast_to(regular, [*map(int, kernel), *map(int, steps)])
        taps.append(linear_taps(emit, emit.add(emit.squeeze(move, 2), regular.reshape(area, -1))))
    x = emit.reshape(x, [images, channels // offset_groups, *sizes])
    which = emit.unsqueeze(emit.arange(images), 1, 2)
    seen = reduce(emit.add, weighted_corners(emit, x, which, taps, zeros=True))
    if (mask := node.optional(4)) is not None:
        seen = emit.mul(seen, emit.reshape(widened(emit, mask), [images, area, places, 1]))
    y = emit.matmul(
        emit.reshape(weight, [groups, outputs // groups, inputs * area]),
        emit.reshape(emit.move_axis(seen, 3, 1), [batch, groups, inputs * area, places]),
    )
    y = emit.cast(emit.reshape(y, [batch, outputs, *steps]), dtype(node.input(0)))
    return biased(emit, y, node.optional(3))


@converts("Col2Im")
def col2im(node: OnnxNode, emit: onnx.Builder) -> Value:
    """Each pixel is the sum of the few entries that overlap on it: gather those."""
    x = node.input(0)
    sizes, block = (onnx.known_sizes(node.input(index), "shapes") for index in (1, 2))
    windows = read_windows(node, sizes, block)
    require(rank(x) == 3, "the input must have three axes")
    area, places = int(product(block)), int(product(window.steps for window in windows))
    batch, channels = shape(x)[0], shape(x)[1] // area
    unify_shapes(shape(x), [batch, channels * area, places], "the input's sizes")
    table = product(w.size * ceildiv(w.extent, w.stride) for w in windows)
    supported(table <= MAX_PAIRS, f"it would need a table of over {MAX_PAIRS} indices, the limit")
    tap, step, exists = np.zeros((1, 1), int), np.zeros((1, 1), int), np.ones((1, 1), bool)
    for w in windows:
        pixels = np.arange(int(w.size)) + int(w.before)
        covering = pixels // w.stride - np.arange(int(ceildiv(w.extent, w.stride)))[:, None]
        offset, gap = np.divmod(pixels - covering * w.stride, w.dilation)
        found = (gap == 0) & (offset < int(w.kernel)) & (covering >= 0) & (covering < int(w.steps))
        tap = _outer(np.add, tap * int(w.kernel), offset)
        step = _outer(np.add, step * int(w.steps), covering)
        exists = _outer(np.logical_and, exists, found)
    entries = emit.pad(emit.reshape(x, [batch * channels, area * places]), [(0, 0), (0, 1)])
    overlapping = emit.gather(entries, np.where(exists, tap * places + step, area * places), 1)
    return emit.reshape(emit.sum(overlapping, [1]), [batch, channels, *sizes])


def _outer(combine: np.ufunc, a: Array, b: Array) -> Array:
    """Combine two matrices as the Kronecker product does."""
    return combine(a[:, None, :, None], b[:, None]).reshape(len(a) * len(b), -1)
