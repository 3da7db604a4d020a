"""Resize, and Upsample before it."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, TypeVar

from pycomp.compiler.formats.onnx.converters import converts
from pycomp.compiler.formats.onnx.node import OnnxNode
from pycomp.dialects import onnx
from pycomp.dialects.core import FLOAT32, Dim, Value, known, rank, require, shape, size
from pycomp.dialects.core.dims import maximum, minimum, symbols
from pycomp.dialects.core.shapes import normalize_axis
from pycomp.passes.decompose.open_resize import OpenStretch, real
from pycomp.passes.decompose.resize import Plan, resampled

T = TypeVar("T")

_IRRELEVANT = {
    "nearest": ("cubic_coeff_a", "exclude_outside", "antialias"),
    "linear": ("cubic_coeff_a", "nearest_mode"),
    "cubic": ("nearest_mode",),
}


@converts("Upsample")
def upsample(node: OnnxNode, emit: onnx.Builder) -> Value:
    """Also opset 10's Resize, which rounds up to the nearest element where an axis shrinks."""
    x, mode = node.input(0), node.get("mode", "nearest").replace("bilinear", "linear")
    scales = emit.constant(node["scales"], FLOAT32) if node.opset < 9 else node.input(1)
    settings: dict[str, Any] = {"mode": mode, "coordinate_transformation_mode": "asymmetric"}
    if mode != "nearest":
        return emit(onnx.Resize(x, scales=scales, **settings))
    if node.op_type == "Upsample" or (factors := known(scales, "its scales").array()).min() >= 1:
        return emit(onnx.Resize(x, scales=scales, nearest_mode="floor", **settings))
    shrinking = emit.constant(factors.clip(max=1))
    x = emit(onnx.Resize(x, scales=shrinking, nearest_mode="ceil", **settings))
    # A Resize that changes no size is the identity, but this half must still apply its scales.
    growing = onnx.Resize(
        x, scales=emit.constant(factors.clip(min=1)), nearest_mode="floor", **settings
    )
    dims, resized = shape(x), shape(growing.result)
    plans = {
        axis: OpenStretch(dims[axis], resized[axis], emit.constant(factor, FLOAT32))
        for axis, factor in enumerate(factors.tolist())
        if factor > 1
    }
    return _planned(emit, growing, plans)


@converts("Resize")
def resize(node: OnnxNode, emit: onnx.Builder) -> Value:
    if node.opset < 11:
        return upsample(node, emit)
    x, settings = node.input(0), node.settings_of(onnx.Resize)
    roi, scales, sizes = (v if v and size(v) != 0 else None for v in map(node.optional, (1, 2, 3)))
    for name in _IRRELEVANT.get(settings.get("mode", "nearest"), ()):
        settings.pop(name, None)
    if settings.get("coordinate_transformation_mode") != "tf_crop_and_resize":
        roi, settings["extrapolation_value"] = None, 0.0
    axes = [normalize_axis(axis, rank(x)) for axis in node.get("axes") or range(rank(x))]
    if axes != list(range(rank(x))):
        if roi is not None:
            require(size(roi) == 2 * len(axes), "its roi needs a start and an end for each axis")
            box = known(roi, "its roi").array().reshape(2, -1)
            sides = [_spread(box[side], axes, [side] * rank(x)) for side in (0, 1)]
            roi = emit.constant(sides[0] + sides[1], FLOAT32)
        if scales is not None:
            factors = known(scales, "its scales").array().reshape(-1).tolist()
            scales = emit.constant(_spread(factors, axes, [1] * rank(x)), FLOAT32)
        if sizes is not None:
            sizes = emit.sizes(_spread(onnx.known_sizes(sizes, "sizes"), axes, shape(x)))
    policy = node.get("keep_aspect_ratio_policy", "stretch")
    if policy != "stretch" and sizes is not None:
        return _keeping_aspect(emit, x, roi, sizes, axes, policy, settings)
    return emit(onnx.Resize(x, roi, scales, sizes, **settings))


def _keeping_aspect(
    emit: onnx.Builder,
    x: Value,
    roi: Value | None,
    sizes: Value,
    axes: Sequence[int],
    policy: str,
    settings: dict[str, Any],
) -> Value:
    """`keep_aspect_ratio_policy`: one scale for all axes, which rounded sizes may not reproduce."""
    require(policy in ("not_larger", "not_smaller"), f"has no aspect ratio policy {policy!r}")
    dims, wanted = list(shape(x)), onnx.known_sizes(sizes, "sizes")
    require(len(wanted) == len(dims) and 0 not in dims, "needs a size for each axis, none empty")
    if symbols(sizes_of[axis] for sizes_of in (dims, wanted) for axis in axes):
        return _keeping_open_aspect(emit, x, roi, {a: wanted[a] for a in axes}, policy, settings)
    scale = (min if policy == "not_larger" else max)(int(wanted[a]) / int(dims[a]) for a in axes)
    for axis in axes:
        dims[axis] = int(int(dims[axis]) * scale + 0.5)
    plain = onnx.Resize(x, roi, None, emit.sizes(dims), **settings)
    if all(plain.stretch(axis).scale == scale for axis in axes):
        return emit(plain)
    stretches = {axis: plain.stretch(axis)._replace(scale=scale) for axis in axes}
    return _planned(emit, plain, {axis: plain.taps_for(s) for axis, s in stretches.items()})


def _keeping_open_aspect(
    emit: onnx.Builder,
    x: Value,
    roi: Value | None,
    wanted: Mapping[int, Dim],
    policy: str,
    settings: dict[str, Any],
) -> Value:
    """As `_keeping_aspect`, for dynamic sizes.

    Rounding is monotonic, so each size is the min or max of those that the axes' scales would give.
    """
    dims, shrinks = shape(x), policy == "not_larger"
    resized = list(dims)
    for axis, own in wanted.items():
        others = (other for other in wanted if other != axis)
        offers = ((2 * dims[axis] * wanted[a] + dims[a]) // (2 * dims[a]) for a in others)
        resized[axis] = reduce(minimum if shrinks else maximum, offers, own)
    with emit.full_precision():
        scales = [emit.div(real(emit, new), dims[axis]) for axis, new in wanted.items()]
        scale = reduce(emit.min if shrinks else emit.max, scales)
    plain = onnx.Resize(x, roi, None, emit.sizes(resized), **settings)
    plans = {a: OpenStretch(dims[a], resized[a], scale, *plain.boxes()[a]) for a in wanted}
    return _planned(emit, plain, plans)


def _planned(emit: onnx.Builder, op: onnx.Resize, plans: Mapping[int, Plan]) -> Value:
    """Emit the resampling for these per-axis plans. `op` only supplies the settings."""
    try:
        return resampled(emit, op, plans)
    finally:
        op.drop_all_references()


def _spread(values: Sequence[T], axes: Sequence[int], others: Sequence[T]) -> list[T]:
    """Expand values for some axes to all axes, taking the rest from `others`."""
    require(len(values) == len(set(axes)) == len(axes), "needs one entry for each of its axes")
    given = dict(zip(axes, values, strict=True))
    return [given.get(axis, other) for axis, other in enumerate(others)]
