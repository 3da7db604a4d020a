"""Merging neighbouring layers into one."""

from typing import TypeVar

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from pycomp.dialects import ncnn
from pycomp.dialects.core import (
    FLOAT32,
    TensorData,
    Value,
    constant,
    rank,
    shape,
    sole_producer,
)
from pycomp.dialects.core.matching import constant_last
from pycomp.passes.lowering import ProfilePass, within
from pycomp.passes.optimize.fuse.affine import LARGEST_SCALE
from pycomp.passes.rewrite import Emit, Rules, sweep
from pycomp.passes.to_ncnn.profiles import PROFILES

LayerT = TypeVar("LayerT", bound=ncnn.Layer)

absorb, fuse, spare_copies = Rules(), Rules(), Rules()

_LARGEST_PAD = 64
"""A larger padding value would have to cancel against the bias, at a loss of precision."""
_LARGEST_EARLY_BIAS = 1e4
"""A larger bias might overflow 16 bits before it is scaled down."""


def _absorbable(op: ncnn.Layer, operand: Value, kind: type[LayerT]) -> LayerT | None:
    source = sole_producer(operand, kind)
    return source if source and source.full_precision == op.full_precision else None


def _regroupable(op: ncnn.Layer, operand: Value) -> ncnn.BinaryOp | None:
    """Arithmetic in full precision may be exact, so it keeps its roundings."""
    return None if op.full_precision else _absorbable(op, operand, ncnn.BinaryOp)


@absorb
def scalar_before_convolution(op: ncnn.Forward, emit: Emit) -> Value | None:
    """The padding changes too, so that it still stands for zeros after the arithmetic."""
    source = _regroupable(op, op.x)
    if not source or not source.scalar or not op.weight or op.weight.dtype is not FLOAT32:
        return None
    changes: dict[str, object]
    if source.kind == "mul" and abs(source.scalar) < LARGEST_SCALE:
        pad, changes = op.pad_value / source.scalar, {"weight": op.weight * source.scalar}
    elif source.kind == "add":
        outputs = op.weight_shape[0]
        filters = op.weight.reshape((outputs, op.weight.size // outputs))
        shifts = TensorData.of(np.full((filters.shape[1], 1), source.scalar), FLOAT32)
        bias = (filters @ shifts).reshape([outputs])
        pad, changes = op.pad_value - source.scalar, {"bias": bias + op.bias if op.bias else bias}
    else:
        return None
    return emit(op.but(x=source.a, pad_value=pad, **changes)) if abs(pad) <= _LARGEST_PAD else None


@fuse
def activation(
    op: ncnn.ReLU | ncnn.Clip | ncnn.Sigmoid | ncnn.Mish | ncnn.HardSwish, emit: Emit
) -> Value | None:
    source = _absorbable(op, op.x, ncnn.Activated)
    if source is None or source.activation != "none":
        return None
    params: tuple[float, ...] | None
    match op:
        case ncnn.ReLU():
            kind, params = ("leaky", (op.slope,)) if op.slope else ("relu", None)
        case ncnn.Clip():
            kind, params = "clip", (op.min, op.max)
        case ncnn.HardSwish():
            kind, params = "hardswish", (op.alpha, op.beta)
        case _:
            kind, params = "sigmoid" if isinstance(op, ncnn.Sigmoid) else "mish", None
    return emit(source.but(activation=kind, activation_params=params))


def _per_index(op: ncnn.BinaryOp, axis: int) -> tuple[Value, TensorData] | None:
    """The operand that varies, and the other as a number for each index of an axis."""
    dims = shape(op.result)
    if not isinstance(count := dims[axis], int):
        return None
    if op.b is None:
        return op.a, TensorData.of(np.full(count, op.scalar), FLOAT32)
    x, other = constant_last(op)
    if (data := constant(other)) and data.size == data.shape[axis] == count and shape(x) == dims:
        return x, data.reshape([count])
    return None


@fuse
def bias(op: ncnn.BinaryOp, emit: Emit) -> Value | None:
    if op.kind != "add" or not (found := _per_index(op, -1)):
        return None
    x, addend = found
    source = _absorbable(op, x, ncnn.Gemm) or _absorbable(op, x, ncnn.InnerProduct)
    if isinstance(source, ncnn.Gemm) and source.transpose_result:
        return None
    if source is None or (isinstance(source, ncnn.InnerProduct) and source.activation != "none"):
        return None
    return emit(source.but(bias=addend + source.bias.astype(FLOAT32) if source.bias else addend))


@fuse
def bias_before_scales(op: ncnn.BinaryOp, emit: Emit) -> Value | None:
    """An int8 Gemm leaves its columns' scales to a layer after it, but can still add the bias."""
    if op.kind != "add" or not (shift := _per_index(op, -1)):
        return None
    scaling = _regroupable(op, shift[0])
    if scaling is None or scaling.kind != "mul" or not (scale := _per_index(scaling, -1)):
        return None
    gemm = _absorbable(op, scale[0], ncnn.Gemm)
    if gemm is None or not gemm.weight_scale or gemm.bias or gemm.transpose_result:
        return None
    addend = shift[1] / scale[1]
    if not (abs(addend.array()) < _LARGEST_EARLY_BIAS).all():
        return None
    sums = emit(gemm.but(bias=addend))
    return emit(scaling.but(**{"a" if scaling.a is gemm.result else "b": sums}))


@fuse
def scale_and_shift(op: ncnn.BinaryOp, emit: Emit) -> Value | None:
    if op.kind != "add" or rank(op.result) != 3 or not (shift := _per_index(op, 0)):
        return None
    source = _regroupable(op, shift[0])
    if source is None or source.kind != "mul" or not (scale := _per_index(source, 0)):
        return None
    return emit(ncnn.Scale(*scale, shift[1]))


@fuse
def transposed_operand(op: ncnn.Gemm, emit: Emit) -> Value | None:
    source = _absorbable(op, op.x, ncnn.Permute)
    if source is None or source.order != (1, 0):
        return None
    return emit(op.but(x=source.x, transpose_x=not op.transpose_x))


@fuse
def transposed_result(op: ncnn.Permute, emit: Emit) -> Value | None:
    source = _absorbable(op, op.x, ncnn.Gemm)
    if source is None or op.order != (1, 0):
        return None
    return emit(source.but(transpose_result=not source.transpose_result))


def _keeps_rows(op: ncnn.Reshape) -> bool:
    """Between blobs of rank 3 such a reshape is free. To or from a matrix it is a copy."""
    return not op.batches and not op.references and shape(op.x)[0] == op.sizes[0]


@spare_copies
def heads_of_a_result(op: ncnn.Reshape, emit: Emit) -> Value | None:
    source = sole_producer(op.x, ncnn.Gemm)
    if source is None or (rank(op.x), len(op.sizes)) != (2, 3) or not _keeps_rows(op):
        return None
    return emit(op.but(x=emit(source.but(rows_as_channels=True))))


@spare_copies
def heads_of_an_operand(op: ncnn.Gemm, emit: Emit) -> Value | None:
    source = sole_producer(op.x, ncnn.Reshape)
    if source is None or (rank(source.x), rank(op.x)) != (3, 2) or not _keeps_rows(source):
        return None
    rows, inner = source.sizes
    return emit(op.but(x=emit(source.but(sizes=(rows, 1, inner)))))


class FuseLayers(ProfilePass):
    """Merge activations, scales, biases and transposes into the layers beside them."""

    name = "fuse-ncnn-layers"
    profiles = PROFILES

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for rules in absorb, fuse, spare_copies:
            sweep(within(self.chosen_profile(), rules), op)
