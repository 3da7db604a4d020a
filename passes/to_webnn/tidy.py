"""Cleaning up after the lowering: merging reshapes and transposes, and folding them into weights.

Browsers fold no constants, so they would redo that work on every inference.
"""

from collections.abc import Callable

from pycomp.dialects import webnn
from pycomp.dialects.core import (
    Dim,
    TensorData,
    Value,
    constant,
    known,
    producer,
    product,
    shape,
    static_shape,
)
from pycomp.dialects.webnn.weights import quantized_weight
from pycomp.passes.analysis.storage import Stored
from pycomp.passes.rewrite import Rules
from pycomp.passes.to_webnn.shorthands import Builder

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
    if op.new_shape == shape(op.input):
        return op.input
    if inner := producer(op.input, webnn.Reshape):
        return emit.reshape(inner.input, op.new_shape)
    if quantized_weight(op.input):
        return None
    sizes = static_shape(op.result)
    return moved_weight(emit, op.input, lambda data: data.reshape(sizes))


@tidy
def reshape_quantized_weight(op: webnn.Reshape, emit: Builder) -> Value | None:
    if not (weight := quantized_weight(op.input)):
        return None
    codes, scales, zero_points = (known(part, "a weight") for part in weight.operands)
    block = tuple(size // count for size, count in zip(codes.shape, scales.shape, strict=True))
    if (new := Stored(codes, scales, zero_points, block).reshape(static_shape(op.result))) is None:
        return None
    return emit(
        webnn.DequantizeLinear(*map(emit.constant, (new.codes, new.scales, new.zero_points)))
    )


@tidy
def transpose(op: webnn.Transpose, emit: Builder) -> Value | None:
    moved = [axis for axis in op.order if shape(op.input)[axis] != 1]
    if moved == sorted(moved):
        return emit.reshape(op.input, shape(op.result))
    if inner := producer(op.input, webnn.Transpose):
        return emit.transpose(inner.input, [inner.order[axis] for axis in op.order])
    return moved_weight(emit, op.input, lambda data: data.transpose(op.order))


@tidy
def transpose_back(op: webnn.Transpose, emit: Builder) -> Value | None:
    """A transpose, a reshape and the inverse transpose are a reshape: NHWC to `[N, H*W, C]`."""
    view = producer(op.input, webnn.Reshape)
    inner = producer(view.input, webnn.Transpose) if view else None
    if not inner or not (there := _swapped(inner)) or not (back := _swapped(op)):
        return None
    return emit.reshape(inner.input, shape(op.result)) if there == back[::-1] else None


def _swapped(op: webnn.Transpose) -> tuple[Dim, Dim] | None:
    """The rows and columns of the matrices that it transposes, if that is all it does."""
    dims, order = shape(op.input), tuple(op.order)
    start = next((place for place, axis in enumerate(order) if place != axis), None)
    if start is None:
        return None
    middle = order[start]
    is_swap = order[start:] == (*range(middle, len(dims)), *range(start, middle))
    return (product(dims[start:middle]), product(dims[middle:])) if is_swap else None


@tidy
def cast_integer_constant(op: webnn.Cast, emit: Builder) -> Value | None:
    """Floats are left alone: a weight may be stored in half precision on purpose."""
    data, to = constant(op.input), op.data_type
    if not data or not data.dtype.is_integer or not to.holds(data.dtype):
        return None
    if data.is_small or not to.is_float or data.dtype.bits > 8:
        return emit.constant(data, to)
    return emit.dequantized(op.input, to)
