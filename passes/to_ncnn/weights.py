"""Constants in the form in which a layer can hold them, as small as the model has them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    FLOAT16,
    FLOAT32,
    INT8,
    UINT8,
    Array,
    TensorData,
    Unsupported,
    Value,
    constant,
    dtype,
    producer,
    scalar,
    shape,
)


class Weight(NamedTuple):
    data: TensorData
    codebook: TensorData | None = None
    """What the bytes of `data` stand for, if it is quantised."""
    scales: TensorData | None = None
    """A factor for each output, which the layer's result has yet to be multiplied by."""

    def rearranged(self, how: Callable[[TensorData], TensorData]) -> "Weight":
        return self._replace(data=how(self.data))


class Grid(NamedTuple):
    """The values of a tensor quantised to 8 bits: `step` times `least` to `most`."""

    step: float
    zero_point: float
    least: float
    most: float


def grid(op: onnx.Quantization | None) -> Grid | None:
    """The grid of an op that has one constant scale and zero point for the whole tensor."""
    if op is None:
        return None
    element = dtype(op.result if isinstance(op, onnx.QuantizeLinear) else op.x)
    step, zero_point = scalar(op.scale), uniform(op.zero_point)
    if not element.is_integer or element.bits > 8 or zero_point is None or not step or step < 0:
        return None
    low, high = element.bounds
    return Grid(step, zero_point, float(low - zero_point), float(high - zero_point))


def floats(value: Value, what: str) -> TensorData:
    """A constant as float32. A rule that asks declines if it is computed at run time."""
    if (data := onnx.weights(value)) is None:
        raise Unsupported(f"needs {what} to be a constant")
    return data.astype(FLOAT32)


def optional(value: Value | None, what: str) -> TensorData | None:
    return None if value is None else floats(value, what)


def stored(value: Value, output_axis: int | None = None) -> Weight | None:
    """A constant as a layer's weight. Only given an `output_axis` can it have `scales`."""
    if (cast := producer(value, onnx.Cast)) and cast.to is FLOAT32 and constant(cast.input):
        return stored(cast.input)
    if transpose := producer(value, onnx.Transpose):
        axis = None if output_axis is None else transpose.perm[output_axis]
        weight = stored(transpose.data, axis)
        return weight and weight.rearranged(lambda data: data.transpose(transpose.perm))
    if reshape := producer(value, onnx.Reshape):
        keeps_outputs = output_axis == 0 and shape(reshape.data)[:1] == shape(value)[:1]
        weight = stored(reshape.data, 0 if keeps_outputs else None)
        return weight and weight.rearranged(lambda data: data.reshape(shape(value)))
    if (op := producer(value, onnx.DequantizeLinear)) and (weight := _quantized(op, output_axis)):
        return weight
    if (data := onnx.weights(value)) is None:
        return None
    return coded(data) or Weight(data if data.dtype is FLOAT16 else data.astype(FLOAT32))


def coded(data: TensorData, zero_point: float = 0, scale: float = 1) -> Weight | None:
    """`(data - zero_point) * scale` in a byte for each element, if they are small integers."""
    if not data.dtype.is_integer or data.dtype.bits > 8:
        return None
    meanings: Array = np.arange(256, dtype=np.uint8)
    if data.dtype.kind == "int":
        meanings = meanings.view(np.int8)
    codebook = (meanings.astype(np.float32) - np.float32(zero_point)) * np.float32(scale)
    return Weight(data.astype(UINT8), TensorData.of(codebook))


def uniform(value: Value | None) -> float | None:
    """The number that all elements of a constant zero point are; 0 for an absent one."""
    if value is None:
        return 0
    if (data := constant(value)) is None:
        return None
    low, high = data.extremes()
    return low if low == high else None


def _quantized(op: onnx.DequantizeLinear, output_axis: int | None) -> Weight | None:
    data, scales = constant(op.x), constant(op.scale)
    if not data or not scales or op.block_size or (zero_point := uniform(op.zero_point)) is None:
        return None
    if scales.size == 1:
        return coded(data, zero_point, scales.array().item())
    weight = coded(data, zero_point) if op.axis == output_axis else None
    return weight and weight._replace(scales=scales.astype(FLOAT32))


def symmetric_int8(data: TensorData, zero_point: Value | None) -> TensorData | None:
    """Quantised weights for ncnn's int8 kernels, which have no zero point and no -128."""
    zero = uniform(zero_point)
    if zero is None or not data.dtype.is_integer or data.dtype.bits > 8:
        return None
    low, high = data.extremes()
    if low - zero < -128 or high - zero > 128:
        return None
    return (data.astype(FLOAT32) - zero).clip(-127, 127).astype(INT8)
