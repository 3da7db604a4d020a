"""Normalizations. Statistics of narrow floats are taken in float32."""

from collections.abc import Sequence
from dataclasses import KW_ONLY

import numpy as np
from xdsl.ir import Attribute

from pycomp.dialects.core import Array, Axis, Dim, Value, common_dtype, rank, require, shape, tensor
from pycomp.dialects.core.shapes import unify_shapes
from pycomp.dialects.onnx.base import OnnxOp

__all__ = [
    "LRN",
    "BatchNormalization",
    "GroupNormalization",
    "InstanceNormalization",
    "LayerNormalization",
    "RMSNormalization",
]


def _type(op: OnnxOp, parameters: Sequence[Dim]) -> Attribute:
    """The first operand's type, given that the others have this shape."""
    x, *others = op.operands
    for other in others:
        unify_shapes(shape(other), parameters, "a parameter's shape and the sizes that it covers")
    require(common_dtype(*op.operands).is_float, "takes floats")
    return tensor(common_dtype(x), shape(x))


def _per_channel_type(op: OnnxOp) -> Attribute:
    require(rank(op.operands[0]) >= 2, "the input needs a batch and a channel axis")
    return _type(op, shape(op.operands[0])[1:2])


def _channels(vector: Array, x: Array) -> Array:
    return vector.reshape(-1, *(1,) * (x.ndim - 2))


def _rescaled(x: Array, first_axis: int, epsilon: float) -> Array:
    return x / np.sqrt((x * x).mean(tuple(range(first_axis, x.ndim)), keepdims=True) + epsilon)


def _standardized(x: Array, first_axis: int, epsilon: float) -> Array:
    mean = x.mean(tuple(range(first_axis, x.ndim)), np.float64, keepdims=True)
    return _rescaled(x - mean, first_axis, epsilon)


class BatchNormalization(OnnxOp):
    """With given statistics. The training form imports as other ops."""

    name = "onnx.BatchNormalization"
    input: Value
    scale: Value
    bias: Value
    mean: Value
    variance: Value
    _: KW_ONLY
    epsilon: float = 1e-5

    def infer(self) -> Attribute:
        return _per_channel_type(self)

    def evaluate(self, x: Array, scale: Array, bias: Array, mean: Array, variance: Array) -> Array:
        factor = scale / np.sqrt(variance + self.epsilon)
        return (x - _channels(mean, x)) * _channels(factor, x) + _channels(bias, x)


class InstanceNormalization(OnnxOp):
    name = "onnx.InstanceNormalization"
    input: Value
    scale: Value
    bias: Value
    _: KW_ONLY
    epsilon: float = 1e-5

    def infer(self) -> Attribute:
        return _per_channel_type(self)

    def evaluate(self, x: Array, scale: Array, bias: Array) -> Array:
        return _standardized(x, 2, self.epsilon) * _channels(scale, x) + _channels(bias, x)


class GroupNormalization(OnnxOp):
    """`scale` and `bias` have an element for each channel."""

    name = "onnx.GroupNormalization"
    input: Value
    scale: Value
    bias: Value
    _: KW_ONLY
    num_groups: int
    epsilon: float = 1e-5

    def infer(self) -> Attribute:
        result, channels = _per_channel_type(self), shape(self.input)[1]
        require(
            self.num_groups > 0 and not (isinstance(channels, int) and channels % self.num_groups),
            f"cannot share {channels} channels among {self.num_groups} groups",
        )
        return result

    def evaluate(self, x: Array, scale: Array, bias: Array) -> Array:
        groups = x.reshape(len(x), self.num_groups, x.shape[1] // self.num_groups, *x.shape[2:])
        y = _standardized(groups, 2, self.epsilon).reshape(x.shape)
        return y * _channels(scale, x) + _channels(bias, x)


class LayerNormalization(OnnxOp):
    """Over the axes from `axis` on. `scale` and `bias` have exactly the shape of those axes."""

    name = "onnx.LayerNormalization"
    input: Value
    scale: Value | None = None
    bias: Value | None = None
    _: KW_ONLY
    axis: Axis = -1
    epsilon: float = 1e-5

    def infer(self) -> Attribute:
        return _type(self, shape(self.input)[self.axis :])

    def evaluate(self, x: Array, scale: Array | None, bias: Array | None) -> Array:
        y = _standardized(x, self.axis, self.epsilon)
        y = y if scale is None else y * scale
        return y if bias is None else y + bias


class RMSNormalization(OnnxOp):
    """Over the axes from `axis` on. `scale` has exactly the shape of those axes."""

    name = "onnx.RMSNormalization"
    input: Value
    scale: Value | None = None
    _: KW_ONLY
    axis: Axis = -1
    epsilon: float = 1e-5

    def infer(self) -> Attribute:
        return _type(self, shape(self.input)[self.axis :])

    def evaluate(self, x: Array, scale: Array | None) -> Array:
        y = _rescaled(x, self.axis, self.epsilon)
        return y if scale is None else y * scale


class LRN(OnnxOp):
    """Local response normalization. Of an even `size`, the odd channel lies after the centre."""

    name = "onnx.LRN"
    input: Value
    _: KW_ONLY
    size: int
    alpha: float = 1e-4
    beta: float = 0.75
    bias: float = 1.0

    def infer(self) -> Attribute:
        require(self.size > 0, "its size must be positive")
        return _per_channel_type(self)

    def evaluate(self, x: Array) -> Array:
        around = [(0, 0), ((self.size - 1) // 2, self.size // 2), *[(0, 0)] * (x.ndim - 2)]
        squares = np.pad(x * x, around)
        total = sum(squares[:, start : start + x.shape[1]] for start in range(self.size))
        return x / (self.bias + self.alpha / self.size * total) ** self.beta
