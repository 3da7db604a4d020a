"""Undoing the detours that rules leave: chains of reshapes and transposes, and moved weights.

A browser computes what a graph derives from constants anew on every inference.
"""

from collections.abc import Callable

import numpy as np

from pycomp.dialects import webnn
from pycomp.dialects.core import TensorData, Value, constant, known, producer, static_shape
from pycomp.dialects.webnn.weights import quantized_weight
from pycomp.passes.rewrite import Rules
from pycomp.passes.to_webnn.builder import Builder

tidy = Rules()


def moved_weight(
    emit: Builder, weight: Value, move: Callable[[TensorData], TensorData]
) -> Value | None:
    """A weight with `move` applied to what it is stored as; None for any other value."""
    if data := constant(weight):
        return emit.constant(move(data))
    if op := quantized_weight(weight):
        parts = (emit.constant(move(known(part, "a weight"))) for part in op.operands)
        return emit(webnn.DequantizeLinear(*parts))
    if (cast := producer(weight, webnn.Cast)) and (data := constant(cast.input)):
        return emit.cast(emit.constant(move(data)), cast.data_type)
    return None


@tidy
def reshape(op: webnn.Reshape, emit: Builder) -> Value | None:
    if op.new_shape == static_shape(op.input):
        return op.input
    if inner := producer(op.input, webnn.Reshape):
        return emit.reshape(inner.input, op.new_shape)
    if quantized_weight(op.input):
        return None
    return moved_weight(emit, op.input, lambda data: data.reshape(op.new_shape))


@tidy
def reshape_quantized_weight(op: webnn.Reshape, emit: Builder) -> Value | None:
    """Possible where each scale serves a run of consecutive elements that is a box again."""
    if not (weight := quantized_weight(op.input)):
        return None
    blocks = _reshaped_blocks(static_shape(op.input), static_shape(weight.scale), op.new_shape)
    if blocks is None:
        return None
    parameters = (emit.reshape(each, blocks) for each in (weight.scale, weight.zero_point))
    return emit(webnn.DequantizeLinear(emit.reshape(weight.input, op.new_shape), *parameters))


def _reshaped_blocks(
    shape: tuple[int, ...], blocks: tuple[int, ...], new_shape: tuple[int, ...]
) -> list[int] | None:
    # Each axis is a factor along which the scale varies, then one along which it does not.
    factors = [
        (factor, varies)
        for size, count in zip(shape, blocks, strict=True)
        for factor, varies in ((count, True), (size // count, False))
        if factor > 1
    ][::-1]
    new_blocks = []
    for size in new_shape:
        count = covered = 1
        while covered < size:
            factor, varies = factors.pop()
            taken = min(factor, size // covered)
            if factor % taken or size % (covered * taken) or (varies and count < covered):
                return None
            if taken < factor:
                factors.append((factor // taken, varies))
            count, covered = count * taken if varies else count, covered * taken
        new_blocks.append(count)
    return new_blocks


@tidy
def transpose(op: webnn.Transpose, emit: Builder) -> Value | None:
    moved = [axis for axis in op.order if static_shape(op.input)[axis] > 1]
    if moved == sorted(moved):
        return emit.reshape(op.input, static_shape(op.result))
    if inner := producer(op.input, webnn.Transpose):
        return emit.transpose(inner.input, [inner.order[axis] for axis in op.order])
    return moved_weight(emit, op.input, lambda data: data.transpose(op.order))


@tidy
def reverse_weight(op: webnn.Reverse, emit: Builder) -> Value | None:
    def flip(data: TensorData) -> TensorData:
        for axis in range(len(data.shape)) if op.axes is None else op.axes:
            data = data.take(range(data.shape[axis])[::-1], axis)
        return data

    return moved_weight(emit, op.input, flip)


@tidy
def cast_integer_constant(op: webnn.Cast, emit: Builder) -> Value | None:
    """Floats are left alone: a weight may be stored in half precision on purpose."""
    data, to = constant(op.input), op.data_type
    if not data or not data.dtype.is_integer or not to.holds(data.dtype):
        return None
    if data.is_small or not to.is_float or data.dtype.bits > 8:
        return emit.constant(data, to)
    one = np.ones([1] * len(data.shape))
    return emit(
        webnn.DequantizeLinear(op.input, emit.constant(one, to), emit.like(0 * one, op.input))
    )
