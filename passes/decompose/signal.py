"""The discrete Fourier transform as a matrix product."""

import numpy as np

from pycomp.dialects import onnx
from pycomp.dialects.core import Array, Value, shape, supported
from pycomp.dialects.onnx.signal import fourier
from pycomp.passes.decompose import decompose

MAX_POINTS = 4096
"""The matrix grows with the square of the transform's length."""
_ROWS_AT_ONCE = 256


def fourier_matrix(size: int, parts: int, length: int, *, inverse: bool, onesided: bool) -> Array:
    """[size * parts, bins, parts of the result]: what each number of a signal adds to each bin."""
    supported(
        max(size, length) <= MAX_POINTS, f"a Fourier transform is limited to {MAX_POINTS} points"
    )
    supported(size > 0, "its signal is empty")
    count, blocks = size * parts, []
    for first in range(0, count, _ROWS_AT_ONCE):
        impulses = np.eye(min(_ROWS_AT_ONCE, count - first), count, first).reshape(-1, size, parts)
        blocks.append(fourier(impulses, length, 1, inverse=inverse, onesided=onesided))
    return np.concatenate(blocks)


@decompose
def dft(op: onnx.DFT, emit: onnx.Builder) -> Value:
    length = int(op.length())
    x = emit.move_axis(emit.slice(op.input, op.axis, 0, length), op.axis, -2)
    *others, size, parts = shape(x)
    matrix = fourier_matrix(int(size), int(parts), length, inverse=op.inverse, onesided=op.onesided)
    y = emit.matmul(emit.reshape(x, [*others, size * parts]), matrix.reshape(len(matrix), -1))
    return emit.move_axis(emit.reshape(y, [*others, *matrix.shape[1:]]), -2, op.axis)
