"""Convolutions, pools and resampling."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pycomp.dialects import ncnn, onnx
from pycomp.dialects.core import (
    FLOAT32,
    Dim,
    Shape,
    TensorData,
    Value,
    dtype,
    product,
    rank,
    shape,
    supported,
    users,
)
from pycomp.dialects.core.dims import at_least, maximum, minimum
from pycomp.dialects.onnx.windows import pads_of
from pycomp.passes.analysis.ranges import contents
from pycomp.passes.analysis.steps import must_stay_exact
from pycomp.passes.to_ncnn import weights
from pycomp.passes.to_ncnn.builder import Lowerer, lower

_CONVOLUTIONS: dict[tuple[int, bool], type[ncnn.Forward]] = {
    (2, False): ncnn.Convolution,
    (2, True): ncnn.ConvolutionDepthWise,
    (3, False): ncnn.Convolution3D,
    (3, True): ncnn.ConvolutionDepthWise3D,
}
_DECONVOLUTIONS: dict[tuple[int, bool], type[ncnn.Transposed]] = {
    (2, False): ncnn.Deconvolution,
    (2, True): ncnn.DeconvolutionDepthWise,
    (3, False): ncnn.Deconvolution3D,
    (3, True): ncnn.DeconvolutionDepthWise3D,
}


def _geometry(op: onnx.Convolution) -> dict[str, Any]:
    pads, count = pads_of(op.windows()), len(op.strides)
    window = {"strides": op.strides, "dilations": op.dilations, "group": op.group}
    return window | {"pads_begin": pads[:count], "pads_end": pads[count:]}


def _stored_bias(op: onnx.Convolution, weight: weights.Weight) -> TensorData | None:
    """The bias, if the layer can add it."""
    bias = onnx.weights(op.bias) if weight.is_complete else None
    return bias and bias.astype(FLOAT32)


def _biased(emit: Lowerer, op: onnx.Convolution, y: Value) -> Value:
    channels = (shape(y)[0],) + (1,) * (rank(y) - 1)
    return y if op.bias is None else emit.add(y, emit.view(emit[op.bias], channels))


def _with_weight(
    emit: Lowerer, op: onnx.Convolution, weight: weights.Weight, layer: Callable[..., ncnn.Layer]
) -> Value:
    """Emit the layer, and what it cannot do for each channel itself. Outputs come first."""

    def totals() -> Value:
        return emit(layer(weight=TensorData.of(np.ones((1, *weight.data.shape[1:])), FLOAT32)))

    bias = _stored_bias(op, weight)
    y = emit(layer(weight=weight.data, bias=bias, codebook=weight.codebook))
    return y if bias else _biased(emit, op, weight.corrected(emit, y, 0, totals))


@lower
def convolution_of_a_point(op: onnx.Conv, emit: Lowerer) -> Value | None:
    batch, channels, *extent = shape(op.input)
    is_point = product(extent) == product(op.kernel_shape) == 1 and not any(op.pads)
    if not is_point or op.group != 1 or not (weight := weights.held(op.weight, 0)):
        return None
    x = emit.view(emit[op.input], (channels,), batch)
    matrix = weight._replace(data=weight.data.reshape(weight.data.shape[:2]))
    return _with_weight(emit, op, matrix, partial(ncnn.InnerProduct, x))


@lower
def convolution(op: onnx.Conv, emit: Lowerer) -> Value | None:
    kind = _CONVOLUTIONS.get((len(op.strides), op.group > 1))
    weight = weights.held(op.weight, 0, offsets=op.group == 1)
    if kind is None or (weight is None and kind.spatial_rank != 2):
        return None
    layer = partial(kind, emit.images(op.input), direct=_winograd_shows(op), **_geometry(op))
    if weight is None:
        filters = emit.view(emit[op.weight], shape(op.weight))
        return _biased(emit, op, emit(layer(filters=filters)))
    return _with_weight(emit, op, weight, layer)


def _winograd_shows(op: onnx.Conv) -> bool:
    """Whether ncnn may use Winograd's algorithm for an exact sum that a step then sees."""
    if tuple(op.kernel_shape) != (3, 3) or not must_stay_exact(op.result):
        return False
    is_rounded = all(isinstance(user, onnx.Round) for user in users(op.result))
    return not (is_rounded and all(contents(each).whole for each in op.operands))


@lower
def deconvolution(op: onnx.ConvTranspose, emit: Lowerer) -> Value | None:
    kind = _DECONVOLUTIONS.get((len(op.strides), op.group > 1))
    weight = weights.held(op.weight, 1 if op.group == 1 else None)
    if kind is None or min(op.pads, default=0) < 0 or weight is None:
        return None
    inputs, outputs, *kernel = weight.data.shape
    by_group = weight.data.reshape((op.group, inputs // op.group, outputs, product(kernel)))
    data = by_group.transpose((0, 2, 1, 3)).reshape(
        (op.group * outputs, inputs // op.group, *kernel)
    )
    layer = partial(kind, emit.images(op.input), output_padding=op.output_padding, **_geometry(op))
    return _with_weight(emit, op, weight._replace(data=data), layer)


@lower
def pool(op: onnx.MaxPool | onnx.AveragePool, emit: Lowerer) -> Value | None:
    count, pads = len(op.kernel_shape), op.floor_pads()
    counts_pads = isinstance(op, onnx.AveragePool) and op.count_include_pad
    if count not in (2, 3) or set(op.dilations) != {1}:
        return None
    if counts_pads and pads != pads_of(op.declared_windows()):
        return None
    layer = (ncnn.Pooling if count == 2 else ncnn.Pooling3D)(
        emit.planes(op.input, count),
        "max" if isinstance(op, onnx.MaxPool) else "average",
        op.kernel_shape,
        op.strides,
        pads[:count],
        pads[count:],
        counts_pads,
    )
    return emit(layer)


@lower
def repeat_pixels(op: onnx.Resize, emit: Lowerer) -> Value | None:
    dims = shape(op.input)
    counts = [op.repeats(axis) if axis in op.resized_axes() else 1 for axis in range(len(dims))]
    factors = [count for count in counts if count is not None]
    if factors != counts:
        return None
    # Interp multiplies by the inverse in float32, which is exact only for powers of two.
    if len(dims) > 1 and product(factors[:-2]) == 1 and all(n.bit_count() == 1 for n in factors):
        return _interp(emit, emit.planes(op.input, 2), "nearest", shape(op.result)[-2:])
    source = tuple(size for dim in dims for size in (dim, 1))
    return emit.expand(
        emit[op.input], source, tuple(s for pair in zip(dims, factors, strict=True) for s in pair)
    )


@lower
def interpolate(op: onnx.Resize, emit: Lowerer) -> Value | None:
    count = rank(op.input)
    if op.mode == "nearest" or count < 2 or min(op.resized_axes(), default=count) < count - 2:
        return None
    if op.antialias or not dtype(op.input).is_float:
        return None
    if op.mode == "cubic" and (op.cubic_coeff_a != -0.75 or op.exclude_outside):
        return None
    corners = op.coordinate_transformation_mode == "align_corners"
    halves = ("half_pixel", "pytorch_half_pixel", "half_pixel_symmetric")
    if not corners and op.coordinate_transformation_mode not in halves:
        return None
    scales = op.given_scales()
    for axis in (count - 2, count - 1):
        before, after = shape(op.input)[axis], shape(op.result)[axis]
        if after == 1 or before == 1 or (op.mode == "cubic" and not at_least(before, 4)):
            return None
        numerator, denominator = scales[axis].as_integer_ratio() if scales else (0, 0)
        if before * numerator != after * denominator:  # Interp knows only the ratio of the sizes
            return None
    return _interpolated(emit, op)


def _interpolated(emit: Lowerer, op: onnx.Resize) -> Value:
    """Interp is wrong from or to one element. The layers that avoid that are else no-ops."""
    x, sizes = emit.planes(op.input, 2), shape(op.result)[-2:]
    corners = op.coordinate_transformation_mode == "align_corners"
    if op.coordinate_transformation_mode == "pytorch_half_pixel":  # a single one is the first
        x = emit.crop(x, (1, 2), (0, 0), tuple(map(_read_for, shape(x)[1:], sizes)))
        supported(op.mode == "linear" or at_least(minimum(*shape(x)[1:]), 4), "needs 4 elements")
    x = _interp(emit, x, "nearest", tuple(maximum(dim, 2) for dim in shape(x)[1:]))
    made = tuple(maximum(dim, 2) for dim in sizes) if corners else sizes
    return emit.crop(_interp(emit, x, op.mode, made, corners=corners), (1, 2), (0, 0), sizes)


def _read_for(size: Dim, resized: Dim) -> Dim:
    """1 if `resized` is, else `size`."""
    if at_least(resized, 2) or at_least(resized, size):
        return size
    return minimum(size, 1 + minimum(resized - 1, 1) * size)


def _interp(
    emit: Lowerer, x: Value, mode: ncnn.InterpMode, sizes: Shape, *, corners: bool = False
) -> Value:
    if shape(x)[1:] == sizes:
        return x
    return emit(ncnn.Interp(x, emit.references(x, sizes), mode, sizes, corners))


@lower
def grid_sample(op: onnx.GridSample, emit: Lowerer) -> Value | None:
    """ncnn rounds ties another way in nearest mode, and reflects only once."""
    ranks = {"linear": (4, 5), "cubic": (4,)}.get(op.mode, ())
    if (
        rank(op.input) not in ranks
        or op.padding_mode == "reflection"
        or not dtype(op.input).is_float
    ):
        return None
    x, grid = emit.images(op.input), emit.images(op.grid)
    return emit(ncnn.GridSample(x, grid, op.mode, op.padding_mode, op.align_corners))
