"""Transposed convolutions without padding, or as ordinary convolutions."""

import math

import numpy as np

from pycomp.dialects import onnx
from pycomp.dialects.core import Dim, Value, constant, product, rank, shape, size
from pycomp.dialects.core.dims import ceildiv
from pycomp.dialects.onnx.windows import Window
from pycomp.passes.analysis.ranges import ordinary_contents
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
    """A ConvTranspose as a Conv and a pixel shuffle (sub-pixel convolution).

    The outputs at one offset within the stride, a *phase*, are an ordinary convolution of the
    input. One Conv computes all phases as extra channels, and they are then interleaved.
    """
    windows, count = op.windows(), len(op.strides)
    # Where the stride is 1, the convolution can do the dilating. Elsewhere its filter has zeros.
    dilations = tuple(w.dilation if w.stride == 1 else 1 for w in windows)
    dense = [w._replace(dilation=w.dilation // d) for w, d in zip(windows, dilations, strict=True)]
    weight = _phase_filters(emit, op, dense)
    margins = tuple((int(n) - 1) * d for n, d in zip(shape(weight)[2:], dilations, strict=True))
    surplus = [-w.extent % w.stride for w in windows]
    bias = None
    if op.bias is not None and constant(op.bias) and max(_growth(op, surplus)) <= 0:
        bias = emit.gather(op.bias, np.arange(int(size(op.bias))).repeat(math.prod(op.strides)))
    ones, pads = (1,) * count, margins * 2
    conv = onnx.Conv(
        op.input, weight, bias, strides=ones, dilations=dilations, pads=pads, group=op.group
    )
    y = _to_size(emit, op, _interleaved(emit, emit(conv), op.strides), surplus)
    return y if bias else biased(emit, y, op.bias)


def has_full_phases(op: onnx.ConvTranspose) -> bool:
    """Whether `convolution_by_phases` is a safe optimization, not only a last resort.

    Its filters must be constants with at most half of their taps zero. Such a zero would spread
    a NaN or an infinity to outputs that do not depend on it.
    """
    if rank(op.input) > 4 or constant(op.weight) is None or not op.weight.has_one_use():
        return False
    taps = int(product(ceildiv(w.extent, w.stride) * w.stride for w in op.windows()))
    used = int(product(op.kernel_shape))
    return taps == used or (taps <= 2 * used and ordinary_contents(op.input).is_finite)


def _interleaved(emit: onnx.Builder, phases: Value, strides: tuple[int, ...]) -> Value:
    (batch, depth, *sizes), count = shape(phases), len(strides)
    if count == 2 and strides[0] == strides[1] > 1:
        return emit(onnx.DepthToSpace(phases, blocksize=strides[0], mode="CRD"))
    channels = depth // math.prod(strides)
    y = emit.reshape(phases, [batch * channels, *strides, *sizes])
    y = emit.transpose(
        y, [0, *(axis + side for axis in range(1, count + 1) for side in (count, 0))]
    )
    return emit.reshape(y, [batch, channels, *(n * s for n, s in zip(sizes, strides, strict=True))])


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


def _growth(op: onnx.ConvTranspose, surplus: list[Dim]) -> list[Dim]:
    """By how much the result reaches beyond the end of what is computed, on each axis."""
    amounts = zip(op.output_padding, op.windows(), surplus, strict=True)
    return [extra - w.after - more for extra, w, more in amounts]


def _to_size(emit: onnx.Builder, op: onnx.ConvTranspose, y: Value, surplus: list[Dim]) -> Value:
    """Cut or extend the whole result, which has `surplus` more zeros at the end of each axis."""
    windows, growth = op.windows(), _growth(op, surplus)
    y = emit.pad(y, [(0, 0), (0, 0), *((0, max(amount, 0)) for amount in growth)])
    crops = {
        axis: (w.before, amount if amount < 0 else onnx.END, 1)
        for axis, (w, amount) in enumerate(zip(windows, growth, strict=True), 2)
    }
    return emit.slices(y, crops)
