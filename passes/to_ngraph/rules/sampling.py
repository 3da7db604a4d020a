"""Resizing, sampling and detection."""

from typing import Literal

import numpy as np

from pycomp.dialects import ngraph, onnx
from pycomp.dialects.core import FLOAT32, Value, dtype, rank, scalar, shape, supported
from pycomp.dialects.core.dims import is_unknown, symbols
from pycomp.dialects.core.types import compatible
from pycomp.passes.to_ngraph.builder import Lowerer
from pycomp.passes.to_ngraph.rules import lower

INTERPOLATIONS: dict[str, Literal["nearest", "linear_onnx", "cubic"]] = {
    "nearest": "nearest",
    "linear": "linear_onnx",
    "cubic": "cubic",
}
SAMPLINGS: dict[str, Literal["nearest", "bilinear", "bicubic"]] = {
    "nearest": "nearest",
    "linear": "bilinear",
    "cubic": "bicubic",
}


@lower
def resize(op: onnx.Resize, emit: Lowerer) -> list[Value] | None:
    coordinates, axes = op.coordinate_transformation_mode, op.resized_axes()
    if coordinates in ("half_pixel_symmetric", "tf_crop_and_resize"):
        return None
    if op.antialias or op.exclude_outside or not dtype(op.input).is_float:
        return None
    is_spatial = rank(op.input) in (3, 4, 5) and min(axes, default=0) >= 2
    is_image = rank(op.input) == 4 and (is_spatial or axes == [1, 2])
    if not (is_image or (is_spatial and op.mode != "cubic")):
        return None
    is_told = not any(map(is_unknown, symbols(shape(op.result))))
    if op.mode == "nearest" and is_told and not all(map(op.repeats, axes)):
        return None  # ties may round otherwise, and a Gather is as quick
    axes = list(range(2, rank(op.input))) if is_spatial else axes
    if scales := op.given_scales():
        target = emit.constant([scales[axis] for axis in axes], FLOAT32)
    else:
        target = emit.gather(emit.vector(op.operands[-1]), axes)
    layer = ngraph.Interpolate(
        emit[op.input],
        target,
        emit.integers(axes),
        INTERPOLATIONS[op.mode],
        "scales" if scales else "sizes",
        coordinates,
        op.nearest_mode,
        op.cubic_coeff_a,
    )
    if compatible(layer.result, emit.convert(op.result.type)):
        return emit.sized(layer)
    emit(layer)  # OpenVINO rounds this size otherwise; the layer is left dead
    return None


@lower
def grid_sample(op: onnx.GridSample, emit: Lowerer) -> Value:
    x, grid = emit[op.input], emit[op.grid]
    return emit(ngraph.GridSample(x, grid, op.align_corners, SAMPLINGS[op.mode], op.padding_mode))


@lower
def roi_align(op: onnx.RoiAlign, emit: Lowerer) -> Value:
    supported(op.mode == "avg", "OpenVINO takes the maximum of other terms than ONNX does")
    is_centred = op.coordinate_transformation_mode == "half_pixel"
    layer = ngraph.ROIAlign(
        emit[op.input],
        emit[op.rois],
        emit.indices(op.batch_indices),
        op.output_height,
        op.output_width,
        op.sampling_ratio,
        op.spatial_scale,
        "avg",
        "half_pixel_for_nn" if is_centred else "asymmetric",
    )
    return emit(layer)


@lower
def non_max_suppression(op: onnx.NonMaxSuppression, emit: Lowerer) -> list[Value]:
    # OpenVINO suppresses a box at the threshold already, and ONNX only above it.
    if (threshold := scalar(op.iou_threshold)) is not None:
        above = emit.constant(max(np.nextafter(np.float32(threshold), 2), _TINY), FLOAT32)
    else:
        above = emit.add(emit.mul(emit[op.iou_threshold], 1 + 2.0**-23), _TINY)
    layer = ngraph.NonMaxSuppression(
        emit[op.boxes],
        emit[op.scores],
        emit[op.max_output_boxes_per_class],
        above,
        emit.optional(op.score_threshold) or emit.constant(FLOAT32.bounds[0], FLOAT32),
        "center" if op.center_point_box else "corner",
    )
    return emit.sized(layer)


_TINY = 2.0**-126
"""The least normal float32."""
