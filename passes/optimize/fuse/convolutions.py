"""Folding the scales, shifts, padding and 1x1 convolutions around a convolution into it."""

import numpy as np

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    Array,
    TensorData,
    Value,
    constant,
    producer,
    rank,
    scalar,
    shape,
    sole_producer,
    users,
)
from pycomp.passes.optimize.fuse import absorb
from pycomp.passes.optimize.fuse.affine import (
    Scaling,
    affine,
    affine_chain,
    bias_of,
    own_weight,
    variable,
    vector,
)
from pycomp.passes.optimize.fuse.rounding import MOST_CANCELLATION, cancels_exactly, moves_rounding


def _by_group(weight: TensorData, group: int, factors: Array, axis: int) -> TensorData:
    """The weight times a factor per channel. `axis` is the weight's axis for those channels."""
    rows, columns = weight.shape[:2]
    if factors.size > 1 and axis == 1:
        factors = factors.reshape(group, columns).repeat(rows // group, 0)
    return weight * factors.reshape(factors.shape + (1,) * (len(weight.shape) - factors.ndim))


@absorb
@moves_rounding
def scaling_after(op: Scaling, emit: onnx.Builder) -> Value | None:
    x = variable(op)
    if (view := sole_producer(x, onnx.Reshape)) and shape(view.data)[:2] == shape(x)[:2]:
        x = view.data
    conv = sole_producer(x, onnx.Convolution)
    if conv is None or rank(op.result) < 2 or (found := affine(op, 1)) is None:
        return None
    data = own_weight(conv.weight) if found.scales else constant(conv.weight)
    if data is None or (bias := bias_of(conv.bias)) is None:
        return None
    if found.scales and cancels_exactly(bias, x):
        return None
    axis = int(isinstance(conv, onnx.ConvTranspose))
    weight = (
        emit.constant(_by_group(data, conv.group, found.scale, axis))
        if found.scales
        else conv.weight
    )
    shift = vector(emit, bias * found.scale + found.shift, int(shape(x)[1]), x)
    return emit.reshape(emit(conv.but(weight=weight, bias=shift)), shape(op.result))


@absorb
@moves_rounding
def scaling_before(op: onnx.Conv, emit: onnx.Builder) -> Value | None:
    """A shift can join the bias only without padding, since the padded zeros are not shifted."""
    if not producer(op.input, onnx.Binary) and not producer(op.input, onnx.BatchNormalization):
        return None
    if not all(isinstance(user, onnx.Conv) for user in users(op.input)):
        return None
    found, data, bias = affine_chain(op.input, 1), own_weight(op.weight), bias_of(op.bias)
    if found is None or data is None or bias is None:
        return None
    x, scale, shift = found
    if (abs(shift) > MOST_CANCELLATION * abs(scale)).any():
        return None
    if shift.any() and (any(op.pads) or not op.pads):
        if not found.scales or not op.input.has_one_use():
            return None
        early = shift / np.where(scale == 0, 1, scale)
        x = emit.add(x, early.reshape(-1, *(1,) * (rank(x) - 2)))
    elif shift.any():
        rows = _by_group(data, op.group, shift, 1).reshape(
            [data.shape[0], data.size // data.shape[0]]
        )
        bias = bias + (rows @ TensorData.of(np.ones((rows.shape[1], 1)), data.dtype)).array()[:, 0]
    weight = emit.constant(_by_group(data, op.group, scale, 1)) if found.scales else op.weight
    return emit(op.but(input=x, weight=weight, bias=vector(emit, bias, data.shape[0], x)))


@absorb
def padding_before(op: onnx.Conv, emit: onnx.Builder) -> Value | None:
    pad = sole_producer(op.input, onnx.Pad)
    if pad is None or pad.mode != "constant" or not op.pads:
        return None
    if pad.constant_value is not None and scalar(pad.constant_value) != 0:
        return None
    amounts = pad.amounts()
    more = [int(pair[side]) for side in (0, 1) for pair in amounts[2:]]
    if amounts[:2] != [(0, 0), (0, 0)] or min(more) < 0:
        return None
    return emit(op.but(input=pad.data, pads=[a + b for a, b in zip(op.pads, more, strict=True)]))


@absorb
@moves_rounding
def pointwise_after(op: onnx.Conv, emit: onnx.Builder) -> Value | None:
    """Two convolutions in a row are one, which is cheaper unless the first is a bottleneck."""
    first = sole_producer(op.input, onnx.Conv)
    if first is None or first.group != 1 or op.group != 1 or any(op.pads):
        return None
    inner, outer = own_weight(first.weight), own_weight(op.weight)
    if inner is None or outer is None or {*op.strides, *outer.shape[2:]} != {1}:
        return None
    (outputs, middle), depth = outer.shape[:2], inner.size // inner.shape[0]
    early, late = bias_of(first.bias), bias_of(op.bias)
    if early is None or late is None or outputs * depth >= inner.size + outer.size:
        return None
    matrix = outer.reshape([outputs, middle])
    weight = (matrix @ inner.reshape([middle, depth])).reshape([outputs, *inner.shape[1:]])
    bias = vector(emit, matrix.array() @ np.broadcast_to(early, middle) + late, outputs, op.input)
    return emit(first.but(weight=emit.constant(weight), bias=bias))
