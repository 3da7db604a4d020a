"""The discrete Fourier transform as a matrix product."""

import math

import numpy as np

from pycomp.dialects import onnx
from pycomp.dialects.core import Array, Value, dtype, rank, shape, supported
from pycomp.dialects.core.dims import symbols
from pycomp.dialects.onnx.signal import fourier
from pycomp.passes.decompose import decompose
from pycomp.passes.decompose.precision import widened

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
def dft_of_open_size(op: onnx.DFT, emit: onnx.Builder) -> Value | None:
    """The matrices are computed at run time."""
    length, gives_real = op.length(), op.inverse and op.onesided
    if not symbols([length, shape(op.input)[op.axis]]):
        return None
    x = emit.slice(op.input, op.axis, 0, length // 2 + 1 if gives_real else length)
    x = emit.move_axis(widened(emit, x), op.axis, -2)
    real, *imaginary = (emit.gather(x, part, rank(x) - 1) for part in range(shape(x)[-1]))
    rows = emit.unsqueeze(emit.arange(shape(x)[-2]), 1)
    turns = emit.binary(onnx.Mod, emit.mul(rows, emit.arange(shape(op.result)[op.axis])), length)
    full_turn = 2 * math.pi if op.inverse else -2 * math.pi
    angles = emit.mul(emit.div(emit.cast(turns, dtype(x)), length), full_turn)
    cos, sin = emit(onnx.Cos(angles)), emit(onnx.Sin(angles))
    if gives_real:  # each bin stands for its mirror image too, unless it is its own
        doubled = emit.binary(onnx.Mod, emit.mul(rows, 2), length)
        counts = emit.cast(emit.add(emit.min(doubled, 1), 1), dtype(x))
        cos, sin = emit.mul(cos, counts), emit.mul(sin, counts)
    parts = [emit.matmul(real, cos), emit.matmul(real, sin)]
    for each in imaginary:
        parts[0] = emit.sub(parts[0], emit.matmul(each, sin))
        parts[1] = emit.add(parts[1], emit.matmul(each, cos))
    y = emit.concat([emit.unsqueeze(part, -1) for part in parts[: 1 if gives_real else 2]], -1)
    y = emit.div(y, length) if op.inverse else y
    return emit.cast(emit.move_axis(y, -2, op.axis), dtype(op.result))


@decompose
def dft(op: onnx.DFT, emit: onnx.Builder) -> Value:
    length = int(op.length())
    x = emit.move_axis(emit.slice(op.input, op.axis, 0, length), op.axis, -2)
    *others, size, parts = shape(x)
    matrix = fourier_matrix(int(size), int(parts), length, inverse=op.inverse, onesided=op.onesided)
    y = emit.matmul(emit.reshape(x, [*others, size * parts]), matrix.reshape(len(matrix), -1))
    return emit.move_axis(emit.reshape(y, [*others, *matrix.shape[1:]]), -2, op.axis)
