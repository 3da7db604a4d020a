"""The discrete Fourier transform. STFT imports as a convolution, and windows as constants."""

from dataclasses import KW_ONLY

import numpy as np
from xdsl.ir import Attribute

from pycomp.dialects.core import Array, Axis, Dim, Value, dtype, rank, require, shape, tensor
from pycomp.dialects.core.dims import may_equal
from pycomp.dialects.core.shapes import with_size
from pycomp.dialects.onnx.base import OnnxOp
from pycomp.dialects.onnx.constants import known_sizes
from pycomp.dialects.onnx.movement import sizes_or_unknown

__all__ = ["DFT"]


class DFT(OnnxOp):
    """The last axis holds a real part, or a real and an imaginary one.

    `onesided` gives half the spectrum of a real signal; with `inverse`, the signal of such a half.
    """

    name = "onnx.DFT"
    input: Value
    dft_length: Value
    """A scalar. The signal is cut or padded with zeros to this length."""
    _: KW_ONLY
    axis: Axis = -2
    inverse: bool = False
    onesided: bool = False

    def length(self) -> Dim:
        return known_sizes(self.dft_length, "lengths")[0]

    def infer(self) -> Attribute:
        *dims, parts = shape(self.input) or (0,)
        require(may_equal(parts, 1) or parts == 2, "the last axis must have a size of 1 or 2")
        require(self.axis < len(dims), "cannot transform the axis of real and imaginary parts")
        require(dtype(self.input).is_float, "takes floats")
        require(rank(self.dft_length) == 0, "the length must be a scalar")
        (length,) = sizes_or_unknown(self.dft_length)
        require(length != 0, "the length must be positive")
        bins = length // 2 + 1 if self.onesided and not self.inverse else length
        is_real = self.onesided and self.inverse
        return tensor(dtype(self.input), [*with_size(dims, self.axis, bins), 1 if is_real else 2])

    def evaluate(self, x: Array, length: Array) -> Array:
        return fourier(x, int(length), self.axis, inverse=self.inverse, onesided=self.onesided)


def fourier(x: Array, length: int, axis: int, *, inverse: bool, onesided: bool) -> Array:
    signal = x[..., 0] + 1j * x[..., 1] if x.shape[-1] == 2 else x[..., 0]
    if inverse and onesided:
        return np.fft.irfft(signal, length, axis)[..., None]
    spectrum = (np.fft.ifft if inverse else np.fft.fft)(signal, length, axis)
    spectrum = spectrum.take(range(length // 2 + 1), axis) if onesided else spectrum
    return np.stack([spectrum.real, spectrum.imag], -1)
