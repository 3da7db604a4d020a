"""Strides and dilations larger than the image, which are refused though they are never taken."""

from collections.abc import Sequence

from pycomp.dialects import webnn
from pycomp.dialects.core import Value, static_shape
from pycomp.passes.to_webnn.builder import Builder
from pycomp.passes.to_webnn.faults import faults


@faults
def steps_beyond_the_input(op: webnn.Conv2d | webnn.Pool2d, emit: Builder) -> Value | None:
    height, width = _image(op, op.input)
    return _within(emit, op, [height + sum(op.padding[:2]), width + sum(op.padding[2:])])


@faults
def steps_beyond_the_output(op: webnn.ConvTranspose2d, emit: Builder) -> Value | None:
    return _within(emit, op, _image(op, op.result))


def _image(op: webnn.Convolution | webnn.Pool2d, x: Value) -> list[int]:
    layout = op.layout if isinstance(op, webnn.Pool2d) else op.input_layout
    return [static_shape(x)[layout.index(axis)] for axis in "hw"]


def _within(
    emit: Builder, op: webnn.Convolution | webnn.Pool2d, sizes: Sequence[int]
) -> Value | None:
    strides, dilations = (tuple(map(min, steps, sizes)) for steps in (op.strides, op.dilations))
    if (strides, dilations) == (op.strides, op.dilations):
        return None
    return emit(op.but(strides=strides, dilations=dilations))
