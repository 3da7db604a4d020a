"""Fourier transforms, and the windows and filter banks that go with them."""

import numpy as np

from pycomp.compiler.formats.onnx.converters import converts
from pycomp.compiler.formats.onnx.node import OnnxNode
from pycomp.dialects import onnx
from pycomp.dialects.core import FLOAT32, Value, dtype, rank, require, shape, size, supported
from pycomp.dialects.core.shapes import normalize_axis
from pycomp.passes.decompose.signal import fourier_matrix

_COSINE_SUMS = {
    "HannWindow": (0.5, -0.5),
    "HammingWindow": (25 / 46, -21 / 46),
    "BlackmanWindow": (0.42, -0.5, 0.08),
}
MAX_TABLE = 1 << 24
"""The most elements of a window or a filter bank, which are computed while compiling."""


def _number(node: OnnxNode, index: int, what: str) -> float:
    numbers = node.numbers(index, what) or ()
    require(len(numbers) == 1, f"needs one number as its {what}")
    return numbers[0]


@converts("DFT")
def dft(node: OnnxNode, emit: onnx.Builder) -> Value:
    x, inverse, onesided = node.input(0), node.get("inverse", 0), node.get("onesided", 0)
    if node.opset < 20:
        axis = node.get("axis", 1)
    else:
        axis = int(_number(node, 2, "axis")) if node.optional(2) else -2
    axis = normalize_axis(axis, rank(x))
    usual = 2 * (shape(x)[axis] - 1) if inverse and onesided else shape(x)[axis]
    length = emit.reshape(node.optional(1) or emit.sizes([usual]), ())
    return emit(onnx.DFT(x, length, axis=axis, inverse=inverse, onesided=onesided))


@converts("STFT")
def stft(node: OnnxNode, emit: onnx.Builder) -> Value:
    """A strided convolution with the windowed Fourier basis."""
    x, step, window = node.input(0), int(_number(node, 1, "frame step")), node.optional(2)
    x = emit.unsqueeze(x, 2) if rank(x) == 2 else x
    require(
        rank(x) == 3 and int(shape(x)[2]) in (1, 2), "the signal must be [batch, length, 1 or 2]"
    )
    batch, samples, parts = shape(x)
    length = int(
        _number(node, 3, "frame length")
        if node.optional(3)
        else size(window)
        if window
        else samples
    )
    require(length > 0, "the frame length must be positive")
    onesided = bool(node.get("onesided", 1))
    basis = fourier_matrix(length, int(parts), length, inverse=False, onesided=onesided)
    filters = emit.constant(basis.reshape(length, int(parts), -1).T, dtype(x))
    filters = emit.mul(filters, window) if window else filters
    signal = emit.transpose(x, (0, 2, 1))
    y = emit(onnx.Conv(signal, filters, strides=(step,), dilations=(1,), pads=(0, 0)))
    return emit.reshape(emit.transpose(y, (0, 2, 1)), [batch, shape(y)[2], *basis.shape[1:]])


@converts(*_COSINE_SUMS)
def window(node: OnnxNode, emit: onnx.Builder) -> Value:
    count = int(_number(node, 0, "size"))
    supported(count <= MAX_TABLE, f"a window is limited to {MAX_TABLE} elements")
    angles = 2 * np.pi * np.arange(count) / max(count if node.get("periodic", 1) else count - 1, 1)
    terms = _COSINE_SUMS[node.op_type]
    if node.op_type == "HammingWindow" and node.opset >= 29:
        terms = node.get("alpha", 0.54), -node.get("beta", 0.46)
    values = sum(a * np.cos(k * angles) for k, a in enumerate(terms))
    return emit.constant(values, node.dtype("output_datatype", FLOAT32))


@converts("MelWeightMatrix")
def mel_weight_matrix(node: OnnxNode, emit: onnx.Builder) -> Value:
    """Triangular filters whose corners are evenly spaced in mels, and snapped down to bins."""
    names = "number of bands", "DFT length", "sample rate", "lowest frequency", "highest frequency"
    bands, length, rate, lowest, highest = (_number(node, *each) for each in enumerate(names))
    require(
        min(bands, length, rate) > 0 and min(lowest, highest) >= 0, "its inputs must be positive"
    )
    supported(bands * length <= MAX_TABLE, f"a filter bank is limited to {MAX_TABLE} elements")
    mels = np.linspace(
        np.log1p(lowest / 700), np.log1p(highest / 700), int(bands) + 2, endpoint=False
    )
    corners = (length + 1) * 700 * np.expm1(mels) // rate
    left, centre, right = corners[:-2], corners[1:-1], corners[2:]
    bins = np.arange(length // 2 + 1)[:, None]
    sides = np.maximum(np.where(bins < centre, centre - left, right - centre), 1)
    weights = np.maximum(1 - abs(bins - centre) / sides, 0)
    return emit.constant(weights, node.dtype("output_datatype", FLOAT32))
