"""Moving average pools and strides ahead of the ops whose pixels they merge or discard."""

from typing import TypeGuard

from xdsl.ir import Operation

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    Value,
    constant,
    dtype,
    producer,
    rank,
    shape,
    sole_producer,
    users,
)
from pycomp.dialects.core.shapes import with_rank
from pycomp.passes.analysis.ranges import ordinary_contents
from pycomp.passes.optimize.fuse.rounding import moves_rounding
from pycomp.passes.optimize.sampling import reorder_sampling

_MAX_DEPTH = 8
"""How many ops back a stride may move."""


@reorder_sampling
@moves_rounding
def early_average(op: onnx.AveragePool | onnx.ReduceMean, emit: onnx.Builder) -> Value | None:
    """An average commutes with a 1x1 convolution, as in DenseNet's transitions."""
    conv = sole_producer(op.operands[0], onnx.Conv)
    if not _is_unstrided(conv) or not conv.is_pointwise:
        return None
    if isinstance(op, onnx.AveragePool):
        if max(op.strides) == 1 or op.auto_pad != "NOTSET" or any(op.pads):
            return None  # zeros of the padding would lack the bias
        return emit(conv.but(input=emit(op.but(input=conv.input))))
    if min(op.axes, default=0) < 2:
        return None
    return emit.reshape(emit(conv.but(input=emit.mean(conv.input, op.axes))), shape(op.result))


@reorder_sampling
def early_stride(op: onnx.Conv, emit: onnx.Builder) -> Value | None:
    """Move a 1x1 convolution's stride up into earlier convolutions, as between ResNet v1's stages.

    Every user of the input must have the same stride. Each gets its own copy of the earlier ops,
    and `merge-equal-ops` then joins them.
    """

    def skips_the_same(other: Operation) -> bool:
        if not isinstance(other, onnx.Conv) or not other.is_pointwise:
            return False
        return other.strides == op.strides and other.weight is not op.input

    if max(op.strides) == 1 or not all(map(skips_the_same, users(op.input))):
        return None
    source = producer(op.input, onnx.OnnxOp)
    if (
        source is None
        or source.parent is not op.parent
        or not _can_absorb_stride(source, _MAX_DEPTH)
    ):
        return None
    x = _with_stride(emit, source, op.strides, _MAX_DEPTH)
    return emit(op.but(input=x, strides=(1,) * len(op.strides)))


def _is_unstrided(op: onnx.OnnxOp | None) -> TypeGuard[onnx.Conv]:
    """Quantized convolutions are left out: an op before them would hide the integers."""
    if not isinstance(op, onnx.Conv) or op.auto_pad != "NOTSET":
        return False
    return max(op.strides) == 1 and constant(op.weight) is not None


def _images(op: onnx.OnnxOp) -> list[Value] | None:
    """The operands that vary by pixel, if each pixel of the result reads only the same pixel."""
    if _is_unstrided(op):
        return [op.input] if op.is_pointwise else None
    if not isinstance(op, onnx.Elementwise):
        return None
    dims = shape(op.result)
    images = [x for x in op.operands if set(with_rank(shape(x), len(dims))[2:]) != {1}]
    fit = (rank(x) == len(dims) and shape(x)[2:] == dims[2:] and dtype(x).is_float for x in images)
    return images if all(fit) else None


def _can_absorb_stride(op: onnx.OnnxOp | None, depth: int) -> bool:
    """Whether it is a convolution, or an element-wise op that single-use values link to one."""
    if op is None or not depth:
        return False
    if _is_unstrided(op):
        return True
    sources = (sole_producer(x, onnx.OnnxOp) for x in _images(op) or ())
    return any(_can_absorb_stride(source, depth - 1) for source in sources)


def _with_stride(
    emit: onnx.Builder, op: onnx.OnnxOp, strides: tuple[int, ...], depth: int
) -> Value:
    """The op's result, at only the pixels that the strides keep."""
    images = _images(op) or []
    sources = {x: sole_producer(x, onnx.OnnxOp) for x in images}
    earlier = {
        x: each for x, each in sources.items() if each and _can_absorb_stride(each, depth - 1)
    }
    if not earlier:
        return emit(op.but(strides=strides))

    def strided(x: Value) -> Value:
        if x in earlier:
            return _with_stride(emit, earlier[x], strides, depth - 1)
        return _subsampled(emit, x, strides)

    operands = zip(op.operand_fields, op.slots, strict=False)
    return emit(op.but(**{field.name: strided(x) for field, x in operands if x in sources}))


def _subsampled(emit: onnx.Builder, x: Value, strides: tuple[int, ...]) -> Value:
    """Runtimes do a 1x1 MaxPool faster than a strided Slice, but it loses NaN and -inf."""
    if not ordinary_contents(x).is_finite:
        return emit.slices(x, {axis: (0, onnx.END, step) for axis, step in enumerate(strides, 2)})
    ones, pads = (1,) * len(strides), (0, 0) * len(strides)
    return emit(onnx.MaxPool(x, kernel_shape=ones, strides=strides, dilations=ones, pads=pads))
