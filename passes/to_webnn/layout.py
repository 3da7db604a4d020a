"""Keeping images channels-last from one convolution to the next.

The browser's kernels want that layout. Given the other, it transposes around each of them and
takes back only some of those transposes.
"""

from collections.abc import Sequence
from typing import TypeVar

from pycomp.dialects import webnn
from pycomp.dialects.core import Value, constant, producer, rank, shape
from pycomp.dialects.core.shapes import with_rank
from pycomp.passes.rewrite import Rules
from pycomp.passes.to_webnn.shorthands import Builder

channels_last = Rules()

_TO_LAST, _TO_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)
_ELEMENTWISE = webnn.Unary | webnn.Binary | webnn.Prelu | webnn.Cast
T = TypeVar("T")


def _was_last(value: Value) -> webnn.Transpose | None:
    """The NHWC-to-NCHW transpose that produces this value, if any."""
    transpose = producer(value, webnn.Transpose)
    return transpose if transpose and transpose.order == _TO_FIRST else None


def _last(emit: Builder, x: Value) -> Value:
    if transpose := _was_last(x):
        return transpose.input
    if not rank(x):
        return x
    return emit.transpose(emit.reshape(x, with_rank(shape(x), 4)), _TO_LAST)


def _first(emit: Builder, op: webnn.WebNNOp) -> list[Value]:
    return [emit.transpose(result, _TO_FIRST) for result in emit.results(op)]


def _moved(axes: Sequence[int]) -> tuple[int, ...]:
    return tuple(_TO_FIRST[axis] for axis in axes)


def _reordered(per_axis: Sequence[T]) -> tuple[T, ...]:
    return tuple(per_axis[axis] for axis in _TO_LAST)


@channels_last
def convolution(op: webnn.Convolution, emit: Builder) -> list[Value] | None:
    if op.input_layout == "nhwc":
        return None
    return _first(emit, op.but(input=_last(emit, op.input), input_layout="nhwc"))


@channels_last
def pool(op: webnn.Pool2d, emit: Builder) -> list[Value] | None:
    if op.layout == "nhwc":
        return None
    return _first(emit, op.but(input=_last(emit, op.input), layout="nhwc"))


@channels_last
def resample(op: webnn.Resample2d, emit: Builder) -> list[Value] | None:
    if op.axes != (2, 3):
        return None
    return _first(emit, op.but(input=_last(emit, op.input), axes=(1, 2)))


@channels_last
def elementwise(op: _ELEMENTWISE, emit: Builder) -> list[Value] | None:
    others = [each for each in op.operands if not _was_last(each)]
    if len(others) == len(op.operands) or not all(map(_moves_for_free, others)):
        return None
    operands = zip(op.operand_fields, op.operands, strict=True)
    return _first(emit, op.but(**{field.name: _last(emit, each) for field, each in operands}))


@channels_last
def elementwise_on_rows(op: _ELEMENTWISE, emit: Builder) -> Value | None:
    """Between 1-D convolutions, which run on images that are one row high."""
    others = [each for each in op.operands if not _was_row(each)]
    if len(others) == len(op.operands) or rank(op.result) != 3 or not all(map(constant, others)):
        return None

    def as_image(x: Value) -> Value:
        batch, channels, length = with_rank(shape(x), 3)
        return emit.reshape(x, [batch, channels, 1, length]) if rank(x) else x

    operands = zip(op.operand_fields, op.operands, strict=True)
    image = emit(op.but(**{field.name: as_image(each) for field, each in operands}))
    return emit.reshape(image, shape(op.result))


def _was_row(value: Value) -> bool:
    view = producer(value, webnn.Reshape)
    if view is None or not _was_last(view.input):
        return False
    return shape(view.input) == (*shape(value)[:2], 1, *shape(value)[2:])


def _moves_for_free(value: Value) -> bool:
    is_line = sum(dim != 1 for dim in shape(value)) <= 1
    is_vectors = rank(value) == 4 and shape(value)[2:] == (1, 1)
    return rank(value) <= 4 and (is_line or is_vectors or constant(value) is not None)


@channels_last
def concat(op: webnn.Concat, emit: Builder) -> list[Value] | None:
    if 2 * sum(1 for x in op.inputs if _was_last(x)) < len(op.inputs):
        return None
    return _first(emit, webnn.Concat([_last(emit, x) for x in op.inputs], _TO_FIRST[op.axis]))


_FOLLOWERS = (
    webnn.Split
    | webnn.BatchNormalization
    | webnn.InstanceNormalization
    | webnn.Reduction
    | webnn.Slice
    | webnn.Pad
)


@channels_last
def follow_input(op: _FOLLOWERS, emit: Builder) -> list[Value] | None:
    if not _was_last(op.input):
        return None
    x = _last(emit, op.input)
    match op:
        case webnn.Split() | webnn.BatchNormalization():
            return _first(emit, op.but(input=x, axis=_TO_FIRST[op.axis]))
        case webnn.InstanceNormalization(layout="nchw"):
            return _first(emit, op.but(input=x, layout="nhwc"))
        case webnn.Reduction():
            axes = tuple(sorted(_moved(op.reduced_axes)))
            (kept,) = _first(emit, op.but(input=x, axes=axes, keep_dimensions=True))
            return [emit.reshape(kept, shape(op.result))]
        case webnn.Slice() | webnn.Pad():
            settings = op.settings().items()
            lists = {name: _reordered(each) for name, each in settings if isinstance(each, tuple)}
            return _first(emit, op.but(input=x, **lists))
    return None
