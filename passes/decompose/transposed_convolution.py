"""Transposed convolutions without padding, or as ordinary convolutions."""

import numpy as np

from pycomp.dialects import onnx
from pycomp.dialects.core import Dim, Value, product, rank, shape
from pycomp.dialects.core.dims import ceildiv
from pycomp.dialects.onnx.windows import Window
from pycomp.passes.decompose import decompose
from pycomp.passes.decompose.windows import biased


@decompose
def crop_afterwards(op: onnx.ConvTranspose, emit: onnx.Builder) -> Value | None:
    is_plain = rank(op.input) == 4 and op.group == 1 and op.dilations == (1, 1)
    if not is_plain or not any(op.pads + op.output_padding):
        return None
    grows = any(extra > crop for extra, crop in zip(op.output_padding, op.pads[2:], strict=True))
    whole = emit(op.but(bias=None if grows else op.bias, pads=(0, 0, 0, 0), output_padding=(0, 0)))
    return biased(emit, _to_size(emit, op, whole, [0, 0]), op.bias if grows else None)


@decompose
def convolution_by_phases(op: onnx.ConvTranspose, emit: onnx.Builder) -> Value:
    """The outputs at each offset within a stride are an ordinary convolution of the input.

    One convolution gives all these phases as channels, and they are then interleaved.
    """
    windows, count = op.windows(), len(op.strides)
    # Where the stride is 1, the convolution can do the dilating. Elsewhere its filter has zeros.
    dilations = tuple(w.dilation if w.stride == 1 else 1 for w in windows)
    dense = [w._replace(dilation=w.dilation // d) for w, d in zip(windows, dilations, strict=True)]
    weight = _phase_filters(emit, op, dense)
    margins = tuple((int(n) - 1) * d for n, d in zip(shape(weight)[2:], dilations, strict=True))
    ones = (1,) * count
    y = emit(
        onnx.Conv(
            op.input, weight, strides=ones, dilations=dilations, pads=margins * 2, group=op.group
        )
    )
    batch, channels, sizes = *shape(op.result)[:2], shape(y)[2:]
    y = emit.reshape(y, [batch * channels, *op.strides, *sizes])
    y = emit.transpose(
        y, [0, *(axis + side for axis in range(1, count + 1) for side in (count, 0))]
    )
    y = emit.reshape(y, [batch, channels, *(n * s for n, s in zip(sizes, op.strides, strict=True))])
    return biased(emit, _to_size(emit, op, y, [-w.extent % w.stride for w in windows]), op.bias)


def _phase_filters(emit: onnx.Builder, op: onnx.ConvTranspose, windows: list[Window]) -> Value:
    """The weight as [outputs * phases, inputs / group, *taps]."""
    inputs, outputs, *kernel = shape(op.weight)
    per_group, area = inputs // op.group, int(product(kernel))
    # For each phase and tap, its place in the flattened kernel; `area` where it has none.
    places, count = np.zeros((1,) * 2 * len(windows), int), len(windows)
    for axis, w in enumerate(windows):
        taps = int(ceildiv(w.extent, w.stride))
        offsets = np.arange(w.stride)[:, None] + np.arange(taps)[::-1] * w.stride
        along = np.where(
            (offsets % w.dilation == 0) & (offsets < w.extent), offsets // w.dilation, area
        )
        others = [each for each in range(2 * count) if each % count != axis]
        places = np.minimum(places * int(w.kernel) + np.expand_dims(along, others), area)
    flat = emit.reshape(op.weight, [inputs * outputs, area])
    if (places == area).any():
        flat = emit.pad(flat, [(0, 0), (0, 1)])
    phases, taps_shape = product(op.strides), places.shape[count:]
    picked = emit.gather(flat, places.reshape(-1), 1)
    picked = emit.reshape(picked, [op.group, per_group, outputs * phases, product(taps_shape)])
    return emit.reshape(
        emit.transpose(picked, (0, 2, 1, 3)), [op.group * outputs * phases, per_group, *taps_shape]
    )


def _to_size(emit: onnx.Builder, op: onnx.ConvTranspose, y: Value, surplus: list[Dim]) -> Value:
    """Cut or extend the whole result, which has `surplus` more zeros at the end of each axis."""
    windows = op.windows()
    growth = [
        extra - w.after - more
        for extra, w, more in zip(op.output_padding, windows, surplus, strict=True)
    ]
    y = emit.pad(y, [(0, 0), (0, 0), *((0, max(amount, 0)) for amount in growth)])
    crops = {
        axis: (w.before, amount if amount < 0 else onnx.END, 1)
        for axis, (w, amount) in enumerate(zip(windows, growth, strict=True), 2)
    }
    return emit.slices(y, crops)
