"""Which values the module makes from the weights file, rather than with operators."""

from pycomp.dialects.core import Value, constant, dtype, producer, size
from pycomp.dialects.webnn.quantization import DequantizeLinear

MAX_CONSTANT_BYTES = 128 << 20
"""Chromium builds no graph with a larger constant."""


def quantized_weight(value: Value) -> DequantizeLinear | None:
    """The op that dequantizes constants into this value, if any.

    A browser would repeat that on every inference, so the module does it once, while loading.
    """
    op = producer(value, DequantizeLinear)
    return op if op and all(map(constant, op.operands)) else None


def is_weight(value: Value) -> bool:
    """Whether the browser gets this value as a constant."""
    return constant(value) is not None or quantized_weight(value) is not None


def byte_length(value: Value) -> int:
    return dtype(value).byte_length(int(size(value)))
