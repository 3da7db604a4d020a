"""Elements as bytes: little-endian, and those below 8 bits packed from the low end."""

import math

import numpy as np

from pycomp.dialects.core.dtypes import Array, DType, convert


def elements_per_group(dtype: DType) -> int:
    """The fewest elements that fill whole bytes."""
    return 8 // math.gcd(dtype.bits, 8)


def pack(array: Array, dtype: DType) -> memoryview:
    raw = np.ascontiguousarray(array, dtype.numpy).reshape(-1).view(np.uint8)
    if dtype.bits >= 8:
        return raw.data
    group = elements_per_group(dtype)
    codes = np.pad(raw & (2**dtype.bits - 1), (0, -raw.size % group)).reshape(-1, group)
    words = np.zeros(len(codes), "<u4")
    for index in range(group):
        words |= codes[:, index].astype(np.uint32) << dtype.bits * index
    packed = words.view(np.uint8).reshape(-1, 4)[:, : dtype.byte_length(group)]
    return np.ascontiguousarray(packed).reshape(-1)[: dtype.byte_length(raw.size)].data


def unpack(raw: bytes | memoryview, dtype: DType, count: int) -> Array:
    if dtype.bits >= 8:
        return np.frombuffer(raw, dtype.numpy, count)
    group = elements_per_group(dtype)
    words: Array = np.frombuffer(raw, np.uint8)
    if (width := dtype.byte_length(group)) > 1:
        words = np.pad(words, (0, -len(words) % width)).reshape(-1, width) @ 256 ** np.arange(width)
    codes = np.empty((len(words), group), np.uint8)
    for index in range(group):
        codes[:, index] = words >> dtype.bits * index & 2**dtype.bits - 1
    return convert(codes.reshape(-1)[:count].view(dtype.numpy), dtype)
