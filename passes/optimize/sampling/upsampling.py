"""Convolutions moved ahead of upsampling, as in feature pyramids and the decoders of U-Nets."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import accumulate

import numpy as np

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    Dim,
    TensorData,
    Value,
    constant,
    dtype,
    is_static,
    producer,
    rank,
    shape,
    size,
    sole_producer,
    static_shape,
)
from pycomp.dialects.core.shapes import with_rank
from pycomp.passes.analysis.ranges import ordinary_contents
from pycomp.passes.decompose.transposed_convolution import convolution_by_phases
from pycomp.passes.optimize.fuse.affine import own_weight
from pycomp.passes.optimize.fuse.rounding import moves_rounding
from pycomp.passes.optimize.sampling import reorder_sampling

_LEAST_SAVING = 32
"""How many multiplications per output element must be saved to pay for an extra pass over it."""
_MOST_WEIGHTS = 2**16
"""The rewrite enlarges the filters, and wide layers gain more from Winograd's algorithm anyway."""

Parts = list[tuple[Value, TensorData]]
"""Groups of a convolution's input channels, each with its slice of the weight."""


@reorder_sampling
@moves_rounding
def pointwise_before_upsampling(op: onnx.Conv, emit: onnx.Builder) -> Value | None:
    """A 1x1 convolution commutes with resizing, whose weights sum to 1 for each pixel."""
    if not op.is_pointwise:
        return None
    early, late = _split(op, lambda x: int(shape(x)[1]) * (1 - 1 / _growth(x)) >= _LEAST_SAVING)
    if not early:
        return None
    terms = _convolved_together(emit, op, late)
    for x, weight in early:
        resize = producer(x, onnx.Resize)
        assert resize is not None
        bias = None if terms else op.bias
        small = emit(op.but(input=resize.input, weight=emit.constant(weight), bias=bias))
        terms.append(_resized_as(emit, resize, small))
    return reduce(emit.add, terms)


@reorder_sampling
@moves_rounding
def window_before_upsampling(op: onnx.Conv, emit: onnx.Builder) -> Value | None:
    """Convolve before a 2x nearest upsampling, after which a 3x3 window sees only 2x2 pixels.

    The two together equal a ConvTranspose of stride 2, which `convolution_by_phases` computes at
    the low resolution.
    """
    early, late = _split(op, _doubles_pixels)
    if not early or op.dilations != (1, 1) or not is_static(op.input):
        return None
    weight = TensorData.concat([part for _, part in early], 1)
    kernel, half = weight.shape[2:], [n // 2 for n in static_shape(op.input)[2:]]
    crops = tuple(k - 1 - pad for k, pad in zip(kernel * 2, op.pads, strict=True))
    # Along an axis, each of the two phases has k // 2 + 1 taps, which also slide over the border.
    taps = math.prod(2 * (k // 2 + 1) * (n + k // 2) for k, n in zip(kernel, half, strict=True))
    saving = weight.shape[1] * (math.prod(kernel) - taps / math.prod(static_shape(op.result)[2:]))
    if min(crops) < 0 or weight.size > _MOST_WEIGHTS or saving < 2 * _LEAST_SAVING:
        return None
    has_zeros = any(k % 2 == 0 for k in kernel)  # in the phases' filters, and 0 * NaN is NaN
    if has_zeros and not all(ordinary_contents(x).is_finite for x, _ in early):
        return None
    terms = _convolved_together(emit, op, late)
    spread = onnx.ConvTranspose(
        emit.concat([_at_half_size(emit, x, half) for x, _ in early], 1),
        emit.constant(_spread_filters(weight)),
        None if terms else op.bias,
        strides=(2, 2),
        dilations=(1, 1),
        pads=crops,
        output_padding=(0, 0),
    )
    emit(spread)  # it is dead at once, and only an emitted op gets erased
    return reduce(emit.add, [*terms, convolution_by_phases(spread, emit)])


@reorder_sampling
def activation_before_upsampling(op: onnx.Elementwise, emit: onnx.Builder) -> Value | None:
    """An element-wise op commutes with repeating pixels, and may then fuse into a convolution."""
    resize = sole_producer(op.operands[0], onnx.Resize)
    if resize is None or resize.result.type != op.result.type or _growth(resize.result) == 1:
        return None
    for other in op.operands[1:]:
        if constant(other) is None or set(with_rank(shape(other), rank(op.result))[2:]) != {1}:
            return None
    if any(resize.repeats(axis) is None for axis in resize.resized_axes()):
        return None
    return emit(resize.but(input=emit(op.but(**{op.operand_fields[0].name: resize.input}))))


def _split(op: onnx.Conv, moves: Callable[[Value], bool]) -> tuple[Parts, Parts]:
    """Partition the input, or the operands of its Concat, into those that `moves` and the rest."""
    concat = producer(op.input, onnx.Concat)
    inputs = concat.inputs if concat and concat.axis == 1 else [op.input]
    if not any(producer(x, onnx.Resize) for x in inputs) or not (weight := own_weight(op.weight)):
        return [], []
    is_plain = op.group == 1 and max(op.strides) == 1 and op.auto_pad == "NOTSET"
    if not is_plain or len({shape(x)[:1] + shape(x)[2:] for x in inputs}) > 1:
        return [], []
    early: Parts = []
    late: Parts = []
    for x, end in zip(inputs, accumulate(int(shape(x)[1]) for x in inputs), strict=True):
        (early if moves(x) else late).append((x, weight.slice(1, end - int(shape(x)[1]), end)))
    return early, late


def _convolved_together(emit: onnx.Builder, op: onnx.Conv, parts: Parts) -> list[Value]:
    """The convolution of these parts, with the bias; nothing if there are none."""
    if not parts:
        return []
    inputs, weights = zip(*parts, strict=True)
    weight = emit.constant(TensorData.concat(weights, 1))
    return [emit(op.but(input=emit.concat(inputs, 1), weight=weight))]


def _growth(x: Value) -> int:
    """A lower bound on how much the Resize that gives `x` multiplies the pixels; else 1."""
    resize = producer(x, onnx.Resize)
    if resize is None or resize.roi is not None or not dtype(x).is_float or size(x) == 0:
        return 1
    if min(resize.resized_axes(), default=0) < 2:
        return 1
    factors = [new // old for new, old in zip(shape(x)[2:], shape(resize.input)[2:], strict=True)]
    return max(math.prod(n if isinstance(n, int) else 0 for n in factors), 1)


def _resized_as(emit: onnx.Builder, resize: onnx.Resize, x: Value) -> Value:
    sizes = resize.sizes and emit.sizes([*shape(x)[:2], *shape(resize.result)[2:]])
    return emit(resize.but(input=x, sizes=sizes))


def _doubles_pixels(x: Value) -> bool:
    """Whether it is an image whose pixels are repeated an even number of times both ways."""
    resize = producer(x, onnx.Resize)
    if resize is None or rank(x) != 4 or _growth(x) == 1:
        return False
    return all((resize.repeats(axis) or 1) % 2 == 0 for axis in (2, 3))


def _at_half_size(emit: onnx.Builder, x: Value, sizes: Sequence[Dim]) -> Value:
    resize = producer(x, onnx.Resize)
    assert resize is not None
    return emit(onnx.Resize(resize.input, sizes=emit.sizes([*shape(x)[:2], *sizes])))


def _spread_filters(weight: TensorData) -> TensorData:
    """The weight of the ConvTranspose that equals doubling each pixel, then convolving."""
    flipped = weight.array().astype(np.float64).swapaxes(0, 1)[:, :, ::-1, ::-1]
    shifts = (((0, 0), (0, 0), (i, 1 - i), (j, 1 - j)) for i in (0, 1) for j in (0, 1))
    return TensorData.of(sum(np.pad(flipped, shift) for shift in shifts), weight.dtype)
