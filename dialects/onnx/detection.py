"""Ops of object detectors."""

from dataclasses import KW_ONLY
from typing import Literal

import numpy as np
from xdsl.ir import Attribute

from pycomp.dialects.core import (
    INT64,
    Array,
    Value,
    common_dtype,
    dtype,
    rank,
    require,
    shape,
    tensor,
)
from pycomp.dialects.core.dims import unknown
from pycomp.dialects.core.shapes import unify_shapes
from pycomp.dialects.onnx.base import OnnxOp

__all__ = ["NonMaxSuppression", "RoiAlign"]


class RoiAlign(OnnxOp):
    """Pools bilinear samples of each region (left, top, right, bottom) into a grid of bins.

    The maximum is over the samples' four weighted corners, not over their sums.
    """

    name = "onnx.RoiAlign"
    input: Value
    rois: Value
    batch_indices: Value
    _: KW_ONLY
    output_height: int = 1
    output_width: int = 1
    sampling_ratio: int = 0
    """Samples along each side of a bin; 0 for as many as it is pixels long."""
    spatial_scale: float = 1.0
    mode: Literal["avg", "max"] = "avg"
    coordinate_transformation_mode: Literal["half_pixel", "output_half_pixel"] = "half_pixel"

    def infer(self) -> Attribute:
        require(rank(self.input) == 4 and dtype(self.input).is_float, "takes images of floats")
        require(
            rank(self.batch_indices) == 1 and dtype(self.batch_indices).is_integer,
            "batch_indices must be a vector of integers",
        )
        bins = self.output_height, self.output_width
        require(min(bins) > 0 and self.sampling_ratio >= 0, "needs bins, and samples in them")
        regions, _ = unify_shapes(shape(self.rois), [*shape(self.batch_indices), 4], "rois' sizes")
        return tensor(common_dtype(self.input, self.rois), [regions, shape(self.input)[1], *bins])

    def evaluate(self, x: Array, rois: Array, images: Array) -> Array:
        require(((images >= 0) & (images < len(x))).all(), "a batch index is out of range")
        boxes = rois * self.spatial_scale - 0.5 * (
            self.coordinate_transformation_mode == "half_pixel"
        )
        y = np.zeros((len(rois), x.shape[1], self.output_height, self.output_width), x.dtype)
        for pooled, image, (left, top, right, bottom) in zip(y, images, boxes, strict=True):
            rows, row_weights = self._taps(top, bottom, self.output_height, x.shape[2])
            columns, column_weights = self._taps(left, right, self.output_width, x.shape[3])
            terms = x[image][:, rows[..., None, None], columns]
            terms = terms * np.multiply.outer(row_weights, column_weights)
            if terms.size:
                pooled[...] = terms.max((2, 4)) if self.mode == "max" else 4 * terms.mean((2, 4))
        return y

    def _taps(self, start: float, end: float, bins: int, size: int) -> tuple[Array, Array]:
        """The pixels that each bin reads along one axis, two per sample, and their weights."""
        centred = self.coordinate_transformation_mode == "half_pixel"
        length = (end - start if centred else max(end - start, 1)) / bins
        count = self.sampling_ratio or int(np.ceil(length))
        at = start + length * (np.arange(bins)[:, None] + (np.arange(count) + 0.5) / max(count, 1))
        inside, at = (at >= -1) & (at <= size), at.clip(0, size - 1)
        low, fraction = at.astype(int), at % 1
        weights = np.hstack([(1 - fraction) * inside, fraction * inside])
        return np.hstack([low, np.minimum(low + 1, size - 1)]), weights


class NonMaxSuppression(OnnxOp):
    """Gives (image, class, box) for each box that no better one of its class overlaps too much."""

    name = "onnx.NonMaxSuppression"
    boxes: Value
    scores: Value
    max_output_boxes_per_class: Value
    iou_threshold: Value
    score_threshold: Value | None = None
    _: KW_ONLY
    center_point_box: bool = False

    def infer(self) -> Attribute:
        require(rank(self.scores) == 3, "the scores must be [batch, classes, boxes]")
        batch, _, count = shape(self.scores)
        unify_shapes(shape(self.boxes), [batch, count, 4], "the boxes' sizes")
        require(all(rank(each) == 0 for each in self.operands[2:]), "its limits must be scalars")
        return tensor(INT64, [unknown(), 3])

    def evaluate(
        self, boxes: Array, scores: Array, most: Array, overlap: Array, least: Array | None
    ) -> Array:
        a, b = boxes[..., :2], boxes[..., 2:]
        a, b = (a - b / 2, a + b / 2) if self.center_point_box else (a, b)
        lows, highs, selected = np.minimum(a, b), np.maximum(a, b), []
        for image, label in np.ndindex(scores.shape[:2]):
            low, high, score = lows[image], highs[image], scores[image, label]
            areas, left = (high - low).prod(1), np.argsort(-score, kind="stable")
            left = left if least is None else left[score[left] > least]
            for _ in range(int(most)):
                if not left.size:
                    break
                best, left = left[0], left[1:]
                selected.append((image, label, best))
                sides = np.minimum(high[best], high[left]) - np.maximum(low[best], low[left])
                shared = sides.clip(min=0).prod(1)
                left = left[~(shared / (areas[best] + areas[left] - shared) > overlap)]
        return np.array(selected, np.int64).reshape(-1, 3)
