"""Transposed convolutions: Chromium builds none with groups or dilations, and few with padding."""

import math
from typing import Any

from pycomp.dialects import webnn
from pycomp.dialects.core import Value, static_shape
from pycomp.dialects.core.shapes import with_size
from pycomp.passes.to_webnn.builder import Builder
from pycomp.passes.to_webnn.faults import faults


@faults
def grouped_or_dilated(op: webnn.ConvTranspose2d, emit: Builder) -> Value | None:
    """An ordinary convolution, with the filter flipped, of the input spread out with zeros."""
    if op.groups == 1 and op.dilations == (1, 1):
        return None
    inputs, outputs, *window = op.filter_iohw
    filter = emit.transpose(op.filter, map(op.filter_layout.index, "iohw"))
    filter = emit.reshape(filter, [op.groups, inputs // op.groups, outputs, math.prod(window)])
    filter = emit.reverse(emit.transpose(filter, [0, 2, 1, 3]), [3])
    filter = emit.reshape(filter, [op.groups * outputs, inputs // op.groups, *window])
    x, padding = op.input, {}
    for index, axis in enumerate(map(op.input_layout.index, "hw")):
        x = _spread(emit, x, axis, op.strides[index])
        reach = (window[index] - 1) * op.dilations[index]
        before = reach - op.padding[2 * index]
        after = static_shape(op.result)[axis] + reach - before - static_shape(x)[axis]
        padding[axis] = before, after
    options: dict[str, Any] = {
        "dilations": op.dilations,
        "groups": op.groups,
        "input_layout": op.input_layout,
    }
    return emit(webnn.Conv2d(emit.pad(x, padding), filter, op.bias, **options))


def _spread(emit: Builder, x: Value, axis: int, stride: int) -> Value:
    shape = static_shape(x)
    rows = emit.reshape(x, [math.prod(shape[: axis + 1]), 1, math.prod(shape[axis + 1 :])])
    spread = emit.pad(rows, {1: (0, stride - 1)})
    return emit.reshape(spread, with_size(shape, axis, shape[axis] * stride))


@faults
def padded(op: webnn.ConvTranspose2d, emit: Builder) -> Value | None:
    """The whole result, cut or extended to size."""
    if not any(op.padding + op.output_padding) and op.output_sizes is None:
        return None
    plain: dict[str, Any] = {
        "padding": (0, 0, 0, 0),
        "output_padding": (0, 0),
        "output_sizes": None,
    }
    whole, amounts = emit(op.but(**plain)), {}
    for axis, cut in zip(map(op.input_layout.index, "hw"), op.padding[::2], strict=True):
        amounts[axis] = -cut, static_shape(op.result)[axis] + cut - static_shape(whole)[axis]
    if op.bias is None or all(after <= 0 for _, after in amounts.values()):
        return emit.pad(whole, amounts)
    channels = with_size((1,) * 4, op.input_layout.index("c"), *static_shape(op.bias))
    unbiased = emit.pad(emit(op.but(bias=None, **plain)), amounts)
    return emit.add(unbiased, emit.reshape(op.bias, channels))
