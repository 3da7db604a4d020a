"""Pools as plainer ones, and last of all as slices. All of them work on each axis by itself."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from pycomp.dialects import onnx
from pycomp.dialects.core import FLOAT32, Value, dtype, product, rank, shape, supported
from pycomp.dialects.core.dims import symbols
from pycomp.passes.decompose import decompose
from pycomp.passes.decompose.windows import MAX_TAPS, as_image, pad_windows, tap_slice


@decompose
def small_integers_as_floats(op: onnx.MaxPool, emit: onnx.Builder) -> Value | None:
    element = dtype(op.input)
    if element.is_float or element.bits > 16:
        return None
    return emit.cast(emit(op.but(input=emit.cast(op.input, FLOAT32))), element)


@decompose
def one_axis_as_image(op: onnx.Pool, emit: onnx.Builder) -> Value | None:
    if rank(op.input) != 3:
        return None
    return emit.squeeze(emit(op.but(input=emit.unsqueeze(op.input, 2), **as_image(op))), 2)


@decompose
def volume_as_images(op: onnx.Pool, emit: onnx.Builder) -> Value | None:
    """Pool each layer, then along the depth."""
    if rank(op.input) <= 4:
        return None
    (batch, channels, depth, *sizes), count = shape(op.input), len(op.strides)
    layers = emit.reshape(op.input, [batch, channels * depth, *sizes])
    layers = emit(_along(op, layers, range(1, count)))
    columns = emit.reshape(layers, [batch, channels, depth, product(shape(layers)[2:])])
    return emit.reshape(emit(_along(op, columns, [0, None])), shape(op.result))


def _along(op: onnx.Pool, x: Value, axes: Sequence[int | None]) -> onnx.Pool:
    """The pool on some of its spatial axes. None stands for an axis that it leaves alone."""

    def pick(values: Sequence[int], neutral: int = 1) -> tuple[int, ...]:
        return tuple(neutral if axis is None else values[axis] for axis in axes)

    return op.but(
        input=x,
        kernel_shape=pick(op.kernel_shape),
        strides=pick(op.strides),
        dilations=pick(op.dilations),
        pads=op.pads and pick(op.pads, 0) + pick(op.pads[len(op.strides) :], 0),
    )


@decompose
def overhang_as_padding(op: onnx.Pool, emit: onnx.Builder) -> Value | None:
    if (
        not op.ceil_mode
        or not op.pads
        or (isinstance(op, onnx.AveragePool) and op.count_include_pad)
    ):
        return None
    return emit(op.but(ceil_mode=False, pads=op.floor_pads()))


@decompose
def pad_first(op: onnx.Pool, emit: onnx.Builder) -> Value | None:
    if op.pads and not any(op.pads) and not op.ceil_mode:
        return None
    windows = op.windows()

    def unpadded(x: Value) -> Value:
        return emit(op.but(input=x, pads=(0, 0) * len(windows), auto_pad="NOTSET", ceil_mode=False))

    y = unpadded(
        pad_windows(emit, op.input, windows, op.lowest if isinstance(op, onnx.MaxPool) else 0)
    )
    if not isinstance(op, onnx.AveragePool) or (op.count_include_pad and not op.ceil_mode):
        return y
    if not symbols(shape(op.input)[2:]):
        factors = np.prod(op.kernel_shape) / np.maximum(op.divisors(), 1)
        return y if (factors == 1).all() else emit.mul(y, factors)
    shares = unpadded(_counted_places(emit, op))
    return emit.div(y, emit.max(shares, 0.5 / np.prod(op.kernel_shape)))  # a dilated one can be 0


@decompose
def slices(op: onnx.Pool, emit: onnx.Builder) -> Value | None:
    if not op.pads or any(op.pads) or op.ceil_mode:
        return None
    supported(sum(op.kernel_shape) <= MAX_TAPS, f"its kernel is over {MAX_TAPS} long, the limit")
    is_max, y = isinstance(op, onnx.MaxPool), op.input
    if not is_max:  # dividing first keeps narrow floats from overflowing
        y = emit.mul(y, 1 / np.prod(op.kernel_shape))
    return _combined(emit, op, y, emit.max if is_max else emit.add)


def sum_over_count(op: onnx.AveragePool, emit: onnx.Builder) -> Value:
    """The average with a single division, which keeps an exact result exact."""
    sums = _combined(emit, op, pad_windows(emit, op.input, op.windows(), 0), emit.add)
    counts = _combined(emit, op, _counted_places(emit, op), emit.add)
    return emit.div(sums, emit.max(counts, 1))


def _counted_places(emit: onnx.Builder, op: onnx.AveragePool) -> Value:
    """An image of the padded size: 1 where an element counts towards an average, and else 0."""
    counted = op.counted()
    ones = emit.full([1, 1, *(stop - start for start, stop in counted)], 1, dtype(op.input))
    margins = [
        (w.before + start, w.size + w.after - stop)
        for w, (start, stop) in zip(op.windows(), counted, strict=True)
    ]
    return emit.pad(ones, [(0, 0), (0, 0), *margins])


def _combined(
    emit: onnx.Builder, op: onnx.Pool, padded: Value, combine: Callable[[Value, Value], Value]
) -> Value:
    """The elements of each window, combined along one axis after the other."""
    for axis, window in enumerate(op.windows(), 2):
        seen = [tap_slice(emit, padded, axis, window, tap) for tap in range(window.kernel)]
        padded = reduce(combine, seen)
    return padded
