"""What the decompositions of convolutions and pools share."""

from collections.abc import Iterator, Sequence
from typing import Any

from pycomp.dialects import onnx
from pycomp.dialects.core import Dim, Value, product, rank, supported
from pycomp.dialects.onnx.windows import Window

MAX_TAPS = 4096
"""The most kernel elements (taps) for which a window op is decomposed into one slice per tap."""

_ON_A_UNIT_AXIS = {"kernel_shape": 1, "strides": 1, "dilations": 1, "output_padding": 0}


def as_image(op: onnx.Convolution | onnx.Pool) -> dict[str, Any]:
    """The attributes of a 1-D op for an image that is one row high."""
    settings = op.settings()
    changes = {
        name: (unit, *settings[name]) for name, unit in _ON_A_UNIT_AXIS.items() if name in settings
    }
    return changes | {"pads": (0, op.pads[0], 0, op.pads[1]) if op.pads else ()}


def pad_windows(
    emit: onnx.Builder, x: Value, windows: Sequence[Window], fill: Dim | float = 0
) -> Value:
    return emit.pad(x, [(0, 0), (0, 0), *((w.before, w.after) for w in windows)], fill)


def tap_slice(emit: onnx.Builder, x: Value, axis: int, window: Window, tap: int) -> Value:
    """The elements that one tap of the kernel reads along an axis that is padded already."""
    start = tap * window.dilation
    return emit.slice(x, axis, start, start + 1 - window.extent or onnx.END, window.stride)


def tap_slices(emit: onnx.Builder, x: Value, windows: Sequence[Window]) -> Iterator[Value]:
    """The elements that each tap of the kernel reads along the last axes, in row-major order."""
    count = int(product(window.kernel for window in windows))
    supported(count <= MAX_TAPS, f"its kernel has over {MAX_TAPS} elements, the limit")
    if not windows:
        yield x
        return
    for tap in range(windows[0].kernel):
        part = tap_slice(emit, x, rank(x) - len(windows), windows[0], tap)
        yield from tap_slices(emit, part, windows[1:])


def per_channel(emit: onnx.Builder, vector: Value, x: Value) -> Value:
    """The vector, shaped to broadcast along the channels of `x`."""
    return emit.unsqueeze(vector, *range(1, rank(x) - 1))


def biased(emit: onnx.Builder, y: Value, bias: Value | None) -> Value:
    return y if bias is None else emit.add(y, per_channel(emit, bias, y))
