"""Ops that sample an image on a grid, or move blocks of pixels to and from the channels."""

from dataclasses import KW_ONLY
from itertools import product as combinations
from typing import Literal

import numpy as np
from xdsl.ir import Attribute

from pycomp.dialects.core import Array, Dim, Shape, Value, dtype, rank, require, shape, tensor
from pycomp.dialects.core.dims import may_equal
from pycomp.dialects.core.shapes import unify
from pycomp.dialects.onnx.base import OnnxOp
from pycomp.dialects.onnx.resize import cubic_weights

__all__ = ["BlockShuffle", "DepthToSpace", "GridSample", "SpaceToDepth"]


class GridSample(OnnxOp):
    """The grid's last axis has a coordinate in [-1, 1] for each spatial axis, the last first."""

    name = "onnx.GridSample"
    input: Value
    grid: Value
    _: KW_ONLY
    mode: Literal["linear", "nearest", "cubic"] = "linear"
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros"
    align_corners: bool = False

    def infer(self) -> Attribute:
        require(rank(self.input) == rank(self.grid) > 2, "needs an image and a grid of one rank")
        require(dtype(self.grid).is_float, "the grid must hold floats")
        (batch, channels, *sizes), (grids, *points, axes) = shape(self.input), shape(self.grid)
        unify(axes, len(sizes), "the numbers of coordinates and of spatial axes")
        return tensor(dtype(self.input), [unify(batch, grids, "batches"), channels, *points])

    def evaluate(self, x: Array, grid: Array) -> Array:
        per_axis = [self._taps(grid[..., -1 - axis], n) for axis, n in enumerate(x.shape[2:])]
        batch = np.arange(len(x)).reshape(-1, *(1,) * (x.ndim - 2))
        pixels, total = np.moveaxis(x, 1, -1), np.zeros((*grid.shape[:-1], x.shape[1]))
        for corner in combinations(*per_axis):
            indices, weights = zip(*corner, strict=True)
            weight = np.prod(weights, 0)[..., None]
            total += np.where(weight == 0, 0, pixels[batch, *indices] * weight)
        return np.moveaxis(total, -1, 1)

    def _taps(self, coordinates: Array, size: int) -> list[tuple[Array, Array]]:
        """The indices along one axis that each point reads, with their weights."""
        if self.align_corners:
            at = (coordinates + 1) / 2 * (size - 1)
        else:
            at = ((coordinates + 1) * size - 1) / 2
        if self.mode == "nearest":
            taps = [(np.rint(at), np.ones_like(at))]
        elif self.mode == "linear":
            taps = [(i, 1 - abs(at - i)) for i in (np.floor(at), np.floor(at) + 1)]
        else:
            places = (np.floor(at) + offset for offset in range(-1, 3))
            taps = [(i, cubic_weights(abs(at - i), -0.75)) for i in places]
        if self.padding_mode == "zeros":
            taps = [(i, np.where((i >= 0) & (i < size), weight, 0)) for i, weight in taps]
        elif self.padding_mode == "reflection":
            edge = 0 if self.align_corners else 0.5
            span = max(size - 1 + 2 * edge, 1)
            taps = [(span - abs((i + edge) % (2 * span) - span) - edge, w) for i, w in taps]
        return [(np.nan_to_num(i).clip(0, size - 1).astype(int), weight) for i, weight in taps]


class BlockShuffle(OnnxOp):
    """Trades channels for blocks of pixels. In mode DCR the channel varies fastest, in CRD last."""

    only_selects = True
    input: Value
    _: KW_ONLY
    blocksize: int
    mode: Literal["DCR", "CRD"] = "DCR"

    def plan(self, dims: Shape) -> tuple[list[Dim], tuple[int, ...], list[Dim]]:
        """The op as a reshape, a transpose and a reshape."""
        raise NotImplementedError

    def infer(self) -> Attribute:
        require(rank(self.input) == 4, "the input must have four axes")
        require(self.blocksize > 0, "the block size must be positive")
        return tensor(dtype(self.input), self.plan(shape(self.input))[2])

    def evaluate(self, x: Array) -> Array:
        split, perm, merged = self.plan(x.shape)
        return x.reshape(list(map(int, split))).transpose(perm).reshape(list(map(int, merged)))


def _share(size: Dim, parts: int) -> Dim:
    require(may_equal(size % parts, 0), f"the size {size} is not a multiple of {parts}")
    return size // parts


class DepthToSpace(BlockShuffle):
    name = "onnx.DepthToSpace"

    def plan(self, dims: Shape) -> tuple[list[Dim], tuple[int, ...], list[Dim]]:
        (n, depth, h, w), b = dims, self.blocksize
        c = _share(depth, b * b)
        if self.mode == "DCR":
            return [n, b, b, c, h, w], (0, 3, 4, 1, 5, 2), [n, c, h * b, w * b]
        return [n, c, b, b, h, w], (0, 1, 4, 2, 5, 3), [n, c, h * b, w * b]


class SpaceToDepth(BlockShuffle):
    name = "onnx.SpaceToDepth"

    def plan(self, dims: Shape) -> tuple[list[Dim], tuple[int, ...], list[Dim]]:
        n, c, b = *dims[:2], self.blocksize
        h, w = _share(dims[2], b), _share(dims[3], b)
        perm = (0, 3, 5, 1, 2, 4) if self.mode == "DCR" else (0, 1, 3, 5, 2, 4)
        return [n, c, h, b, w, b], perm, [n, c * b * b, h, w]
