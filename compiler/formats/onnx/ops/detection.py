"""Ops of object detectors."""

import math

from pycomp.compiler.formats.onnx.converters import converts
from pycomp.compiler.formats.onnx.node import OnnxNode
from pycomp.dialects import onnx
from pycomp.dialects.core import FLOAT32, INT32, INT64, Value, dtype, rank, require, shape, size
from pycomp.passes.decompose.precision import widened


@converts("NonMaxSuppression")
def non_max_suppression(node: OnnxNode, emit: onnx.Builder) -> Value:
    limits = map(node.optional, (2, 3, 4))
    most, overlap, least = (emit.reshape(v, ()) if v and size(v) != 0 else None for v in limits)
    most, overlap = most or emit.constant(0, INT64), overlap or emit.constant(0, FLOAT32)
    settings = node.settings_of(onnx.NonMaxSuppression)
    return emit(
        onnx.NonMaxSuppression(node.input(0), node.input(1), most, overlap, least, **settings)
    )


@converts("RoiAlign")
def roi_align(node: OnnxNode, emit: onnx.Builder) -> Value:
    settings = node.settings_of(onnx.RoiAlign)
    if node.opset < 16:
        settings["coordinate_transformation_mode"] = "output_half_pixel"
    return emit(onnx.RoiAlign(node.input(0), node.input(1), node.input(2), **settings))


@converts("MaxRoiPool")
def max_roi_pool(node: OnnxNode, emit: onnx.Builder) -> Value:
    """Each bin is a maximum over the image, with what lies outside the bin masked."""
    x, rois, bins = node.input(0), widened(emit, node.input(1)), node["pooled_shape"]
    require(rank(x) == 4 and rank(rois) == 2, "takes images and a matrix of regions")
    require(len(bins) == 2 and min(bins) > 0, "needs a number of rows and of columns")
    images, boxes = emit.split(rois, [1, 4], 1)
    boxes = emit.mul(boxes, node.get("spatial_scale", 1.0))
    rounded = emit(onnx.Floor(emit.add(emit(onnx.Abs(boxes)), 0.5)))
    boxes = emit.unsqueeze(emit.mul(rounded, emit(onnx.Sign(boxes))), 2, 3)
    left, top, right, bottom = emit.split(boxes, [1] * 4, 1)
    y = emit.gather(x, emit.cast(emit.squeeze(images, 1), INT32))
    for axis, start, end, count in zip((2, 3), (top, left), (bottom, right), bins, strict=True):
        length = emit.div(emit.max(emit.add(emit.sub(end, start), 1), 1), count)
        pixels = emit.arange(shape(x)[axis], dtype(rois))
        places = emit.sub(emit.unsqueeze(pixels, 1) if axis == 2 else pixels, start)
        maxima = []
        for index in range(count):
            started = emit.greater_equal(places, emit(onnx.Floor(emit.mul(length, index))))
            inside = emit(onnx.And(started, emit.less(places, emit.mul(length, index + 1))))
            maxima.append(emit(onnx.ReduceMax(emit.where(inside, y, -math.inf), axes=(axis,))))
        y = emit.concat(maxima, axis)
    return emit.where(emit.greater(y, dtype(x).bounds[0]), y, 0)  # an empty bin is zero
