"""Convolution, pooling and resampling. ONNX has its channels first."""

import math
from typing import Any, Final

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import Dim, Value, shape
from pycomp.dialects.core.dims import maximum
from pycomp.dialects.onnx.windows import make_windows, pads_of
from pycomp.passes.from_webnn.rules import raising


def _arranged(emit: onnx.Builder, x: Value, layout: str, wanted: str) -> Value:
    return emit.transpose(x, [layout.index(letter) for letter in wanted])


def _image(x: Value, layout: str) -> list[Dim]:
    return [shape(x)[layout.index(letter)] for letter in "hw"]


def _geometry(op: webnn.Convolution | webnn.Pool2d) -> dict[str, Any]:
    top, bottom, left, right = op.padding
    return {"strides": op.strides, "dilations": op.dilations, "pads": (top, left, bottom, right)}


@raising
def convolution(op: webnn.Conv2d, emit: onnx.Builder) -> Value:
    x = _arranged(emit, op.input, op.input_layout, "nchw")
    weight = _arranged(emit, op.filter, op.filter_layout, "oihw")
    y = emit(onnx.Conv(x, weight, op.bias, group=op.groups, **_geometry(op)))
    return _arranged(emit, y, "nchw", op.input_layout)


@raising
def transposed_convolution(op: webnn.ConvTranspose2d, emit: onnx.Builder) -> Value:
    x = _arranged(emit, op.input, op.input_layout, "nchw")
    weight = _arranged(emit, op.filter, op.filter_layout, "iohw")
    windows = make_windows(_image(x, "nchw"), op.filter_iohw[2:], **_geometry(op))
    extra = tuple(
        int(size - (w.reach(w.size) - w.before - w.after))
        for w, size in zip(windows, _image(op.result, op.input_layout), strict=True)
    )
    layer = onnx.ConvTranspose(
        x, weight, op.bias, group=op.groups, output_padding=extra, **_geometry(op)
    )
    return _arranged(emit, emit(layer), "nchw", op.input_layout)


@raising
def pool(op: webnn.Pool2d, emit: onnx.Builder) -> Value:
    """Rounding up becomes padding, since ONNX's drops a last window that starts in the padding."""
    x, image = _arranged(emit, op.input, op.layout, "nchw"), _image(op.input, op.layout)
    kernel, geometry = tuple(map(int, op.window_dimensions or image)), _geometry(op)
    windows = zip(
        make_windows(image, kernel, **geometry), _image(op.result, op.layout), strict=True
    )
    geometry["pads"] = pads_of(
        [w._replace(after=maximum(w.after, w.reach(n) - w.size - w.before)) for w, n in windows]
    )
    if isinstance(op, webnn.L2Pool2d):
        squares = emit.mul(x, x)
        mean = onnx.AveragePool(squares, kernel_shape=kernel, count_include_pad=True, **geometry)
        y = emit(onnx.Sqrt(emit.mul(emit(mean), math.prod(kernel))))
    else:
        kind = onnx.MaxPool if isinstance(op, webnn.MaxPool2d) else onnx.AveragePool
        y = emit(kind(x, kernel_shape=kernel, **geometry))
    return _arranged(emit, y, "nchw", op.layout)


@raising
def resample(op: webnn.Resample2d, emit: onnx.Builder) -> Value:
    """The two axes come last, where every target can resize them."""
    order = [*(axis for axis in range(4) if axis not in op.axes), *sorted(op.axes)]
    sizes = emit.sizes([shape(op.result)[axis] for axis in order])
    mode: Final = "linear" if op.mode == "linear" else "nearest"
    y = emit(onnx.Resize(emit.transpose(op.input, order), sizes=sizes, mode=mode))
    return emit.transpose(y, [order.index(axis) for axis in range(4)])
