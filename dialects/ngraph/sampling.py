"""Resampling images, and picking regions of them."""

import math
from collections.abc import Sequence
from typing import Literal

from xdsl.ir import Attribute

from pycomp.dialects.core import (
    FLOAT32,
    INT64,
    Dim,
    DType,
    Value,
    constant,
    dtype,
    rank,
    require,
    shape,
    supported,
    tensor,
)
from pycomp.dialects.core.dims import unknown
from pycomp.dialects.core.shapes import unify, unify_shapes
from pycomp.dialects.ngraph.base import (
    Layer,
    axes_of,
    floating,
    index_type,
    numeric,
    require_scalars,
    sizes,
    unknown_shape,
)

__all__ = ["GridSample", "Interpolate", "NonMaxSuppression", "ROIAlign"]


class Interpolate(Layer, opset=11):
    """Resizes some axes, by scales or to sizes."""

    data: Value
    scales_or_sizes: Value
    axes: Value
    mode: Literal["nearest", "linear_onnx", "cubic"]
    shape_calculation_mode: Literal["scales", "sizes"]
    coordinate_transformation_mode: Literal[
        "half_pixel", "pytorch_half_pixel", "asymmetric", "tf_half_pixel_for_nn", "align_corners"
    ] = "half_pixel"
    nearest_mode: Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"] = (
        "round_prefer_floor"
    )
    cube_coeff: float = -0.75
    antialias: bool = False
    pads_begin: tuple[int, ...] = (0,)
    pads_end: tuple[int, ...] = (0,)

    def infer(self) -> Attribute:
        dims = list(shape(self.data))
        axes = axes_of(self.axes, len(dims))
        unify_shapes(shape(self.scales_or_sizes), [len(axes)], "the scales or sizes and the axes")
        require(not any(self.pads_begin + self.pads_end), "pads must be zero")
        for axis, dim in zip(axes, self._resized([dims[axis] for axis in axes]), strict=True):
            dims[axis] = dim
        return tensor(numeric(self.data), dims)

    def _resized(self, dims: Sequence[Dim]) -> Sequence[Dim]:
        if self.shape_calculation_mode == "sizes":
            return sizes(self.scales_or_sizes, "the sizes")
        floating(self.scales_or_sizes)
        if (scales := constant(self.scales_or_sizes)) is None:
            return unknown_shape(len(dims))
        return [
            math.floor(dim * (scale + _SCALE_SLACK)) if isinstance(dim, int) else unknown()
            for dim, scale in zip(dims, scales.array(), strict=True)
        ]


_SCALE_SLACK = 1e-6
"""OpenVINO adds this to a scale before it rounds the size down."""


class GridSample(Layer, opset=9):
    """Samples images at coordinates from -1 to 1."""

    data: Value
    grid: Value
    align_corners: bool
    mode: Literal["bilinear", "bicubic", "nearest"]
    padding_mode: Literal["zeros", "border", "reflection"]

    def infer(self) -> Attribute:
        supported(rank(self.data) == rank(self.grid) == 4, "OpenVINO samples only 2-D grids")
        floating(self.grid)
        (batch, channels, _, _), (grids, height, width, pair) = shape(self.data), shape(self.grid)
        unify(pair, 2, "the coordinates of a point and the image's axes")
        return tensor(floating(self.data), [unify(batch, grids), channels, height, width])


class ROIAlign(Layer, opset=9):
    """Pools each region of an image to a fixed size."""

    data: Value
    rois: Value
    batch_indices: Value
    pooled_h: int
    pooled_w: int
    sampling_ratio: int
    spatial_scale: float
    mode: Literal["avg", "max"]
    aligned_mode: Literal["asymmetric", "half_pixel_for_nn", "half_pixel"]

    def infer(self) -> Attribute:
        require(rank(self.data) == 4 and rank(self.batch_indices) == 1, "needs images and indices")
        index_type(dtype(self.batch_indices))
        count, _ = unify_shapes(shape(self.rois), [*shape(self.batch_indices), 4], "the regions")
        dims = count, shape(self.data)[1], self.pooled_h, self.pooled_w
        return tensor(floating(self.data, self.rois), dims)


class NonMaxSuppression(Layer, opset=9):
    """The best boxes that overlap little: their indices, their scores and how many they are."""

    boxes: Value
    scores: Value
    max_output_boxes_per_class: Value
    iou_threshold: Value
    score_threshold: Value
    box_encoding: Literal["corner", "center"]
    sort_result_descending: bool = False
    output_type: DType = INT64

    def infer(self) -> Sequence[Attribute]:
        require(rank(self.scores) == 3, "the scores must be [batch, classes, boxes]")
        batch, _, boxes = shape(self.scores)
        unify_shapes(shape(self.boxes), [batch, boxes, 4], "the boxes and those with scores")
        require_scalars(*self.operands[2:])
        floating(self.boxes, self.scores)
        index, rows = index_type(self.output_type), (unknown(), 3)
        return tensor(index, rows), tensor(FLOAT32, rows), tensor(index, [1])
