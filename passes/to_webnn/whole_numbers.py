"""Floats that hold whole numbers need no trip through an integer type.

Quantized models are full of such trips, and integer casts are slow in the browser.
"""

import math

import numpy as np

from pycomp.dialects import webnn
from pycomp.dialects.core import Value, constant, dtype, producer, scalar, static_shape
from pycomp.dialects.webnn.weights import quantized_weight
from pycomp.passes.rewrite import Rules
from pycomp.passes.to_webnn.builder import Builder

stay_in_floats = Rules()

_MOVES = (webnn.Reshape, webnn.Transpose, webnn.Slice)
_REACH = 8
"""How many operators back to look."""


@stay_in_floats
def cast_and_back(op: webnn.Cast, emit: Builder) -> Value | None:
    inner = producer(op.input, webnn.Cast)
    if not inner or not inner.data_type.is_integer or dtype(inner.input) is not op.data_type:
        return None
    least, most = inner.data_type.bounds
    bound = _bounds(inner.input, _REACH)
    return inner.input if bound and least <= bound[0] and bound[1] <= most else None


def _bounds(value: Value, reach: int) -> tuple[float, float] | None:
    """The least and the greatest that a value can be, if it is sure to hold whole numbers."""
    if dtype(value).is_integer:
        return dtype(value).bounds
    if data := constant(value):
        is_whole = data.is_small and (data.array() == np.rint(data.array())).all()
        return (float(data.array().min()), float(data.array().max())) if is_whole else None
    if (weight := quantized_weight(value)) and scalar(weight.scale) == 1:
        least, most = dtype(weight.input).bounds
        return least - most, most - least
    op = producer(value, webnn.WebNNOp)
    if isinstance(op, webnn.RoundEven | webnn.Floor | webnn.Ceil):
        return -math.inf, math.inf
    if not reach or not isinstance(
        op, (*_MOVES, webnn.Cast, webnn.Clamp, webnn.Add, webnn.Sub, webnn.Matmul)
    ):
        return None
    bounds = [bound for each in op.operands if (bound := _bounds(each, reach - 1))]
    if len(bounds) < len(op.operands):
        return None
    (low, high), other = bounds[0], bounds[-1]
    match op:
        case webnn.Clamp(min_value=least, max_value=most):
            is_whole = np.rint(least) == least and np.rint(most) == most
            return (min(max(low, least), most), max(min(high, most), least)) if is_whole else None
        case webnn.Add():
            return low + other[0], high + other[1]
        case webnn.Sub():
            return low - other[1], high - other[0]
        case webnn.Matmul():
            peak = max(-low, high) * max(map(abs, other)) * static_shape(op.a)[-1]
            return -peak, peak
    return low, high
