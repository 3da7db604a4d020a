"""Convolutions, with their padding made explicit."""

from collections.abc import Sequence
from typing import Any

from pycomp.compiler.formats.onnx.converters import converts
from pycomp.compiler.formats.onnx.node import OnnxNode
from pycomp.dialects import onnx
from pycomp.dialects.core import Dim, Value, require, shape
from pycomp.dialects.core.dims import symbols
from pycomp.dialects.core.shapes import unify_shapes
from pycomp.dialects.onnx.windows import Window, make_windows, pads_of


def read_windows(node: OnnxNode, sizes: Sequence[Dim], kernel: Sequence[Dim]) -> list[Window]:
    """The node's geometry, with the pads that it lists."""
    ones = (1,) * len(sizes)
    unify_shapes(node.get("kernel_shape") or kernel, kernel, "kernel_shape and the weight's")
    strides, dilations = node.get("strides") or ones, node.get("dilations") or ones
    return make_windows(sizes, kernel, strides, dilations, node.get("pads", ()))


def read_auto_pad(node: OnnxNode) -> str:
    mode = node.get("auto_pad") or "NOTSET"
    require(mode in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"), f"has no auto_pad {mode!r}")
    return mode


def geometry(node: OnnxNode, x: Value, kernel: Sequence[Dim]) -> dict[str, Any]:
    """`strides`, `dilations` and `pads`; `auto_pad` instead of those where they are symbolic."""
    windows, auto_pad = read_windows(node, shape(x)[2:], kernel), read_auto_pad(node)
    if auto_pad != "NOTSET":
        windows = [
            w.padded_by(0, auto_pad) if auto_pad == "VALID" else w.same(auto_pad) for w in windows
        ]
    if symbols(amount for w in windows for amount in (w.before, w.after)):
        return _steps(windows) | {"auto_pad": auto_pad}
    return _steps(windows) | {"pads": pads_of(windows)}


def _steps(windows: Sequence[Window]) -> dict[str, Any]:
    return {"strides": [w.stride for w in windows], "dilations": [w.dilation for w in windows]}


@converts("Conv")
def conv(node: OnnxNode, emit: onnx.Builder) -> Value:
    x, weight, group = node.input(0), node.input(1), node.get("group", 1)
    settings = geometry(node, x, shape(weight)[2:])
    return emit(onnx.Conv(x, weight, node.optional(2), group=group, **settings))


@converts("ConvTranspose")
def conv_transpose(node: OnnxNode, emit: onnx.Builder) -> Value:
    x, weight, auto_pad = node.input(0), node.input(1), read_auto_pad(node)
    windows = read_windows(node, shape(x)[2:], shape(weight)[2:])
    extras = list(node.get("output_padding") or (0,) * len(windows))
    wanted = node.get("output_shape", ())[-len(windows) :]
    require(
        len(extras) == len(windows) and len(wanted) in (0, len(windows)),
        "output_padding and output_shape need an entry for each spatial axis",
    )
    for axis, w in enumerate(windows):
        full = w.reach(w.size) + extras[axis]
        if wanted:
            excess = int(full - wanted[axis])
            extras[axis] += max(-excess, 0)
        elif auto_pad != "NOTSET":
            excess = 0 if auto_pad == "VALID" else int(full - w.size * w.stride)
        else:
            continue
        windows[axis] = w.padded_by(max(excess, 0), auto_pad)
    settings = _steps(windows)
    settings |= {"pads": pads_of(windows), "group": node.get("group", 1)}
    return emit(
        onnx.ConvTranspose(x, weight, node.optional(2), output_padding=tuple(extras), **settings)
    )
