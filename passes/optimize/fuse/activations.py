"""Fusing decomposed activations. Most are `x * gate(x)`, with scalar factors at any point."""

import math
from collections.abc import Callable
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    Value,
    dtype,
    operand_orders,
    producer,
    scalar,
    shape,
    sole_producer,
)
from pycomp.passes.analysis.steps import must_stay_exact
from pycomp.passes.optimize.fuse import fuse
from pycomp.passes.optimize.fuse.numbers import Line, as_line, is_close, last_scaling, line, scaled
from pycomp.passes.optimize.fuse.rounding import moves_rounding

_GELU_CUBIC = (0, math.sqrt(2 / math.pi), 0, math.sqrt(2 / math.pi) * 0.044715)
_LARGEST_OFFSET = 2
"""HardSigmoid computes `alpha * x + beta`. With a larger beta, that sum would cancel most bits."""


class _Gated(NamedTuple):
    """`x * gate` is `factor` times this op."""

    make: Callable[[Value], onnx.Unary]
    factor: float


@fuse
def gated(op: onnx.Mul | onnx.Div, emit: onnx.Builder) -> Value | None:
    whole = last_scaling(op)
    if whole is None or (product := producer(whole.x, onnx.Mul)) is None:
        return None
    if product is not op and not whole.x.has_one_use():
        return None
    for one, other in operand_orders(product):
        x, scale, _ = line(one, shifts=False)
        if x.type == op.result.type and (found := _gate(line(other), x)):
            if found.make is onnx.HardSwish and must_stay_exact(op.result):
                return None  # the others are exact only at 0 and far out, fused or not
            return scaled(emit, emit(found.make(x)), whole.scale * scale * found.factor)
    return None


def _gate(gate: Line, x: Value) -> _Gated | None:
    op = sole_producer(gate.x, onnx.Elementwise)
    if isinstance(op, onnx.Erf | onnx.Tanh) and is_close(gate.shift, gate.scale, x):
        is_exact = isinstance(op, onnx.Erf)
        if not _is_polynomial(op.input, x, (0, math.sqrt(0.5)) if is_exact else _GELU_CUBIC):
            return None
        return _Gated(
            lambda x: onnx.Gelu(x, approximate="none" if is_exact else "tanh"), 2 * gate.scale
        )
    if op is None or gate.shift:
        return None
    if isinstance(op, onnx.Tanh) and (inner := sole_producer(op.input, onnx.Softplus)):
        return _Gated(onnx.Mish, gate.scale) if inner.input is x else None
    if isinstance(op, onnx.Sigmoid):
        source, alpha, _ = line(op.input, shifts=False)
        return _Gated(lambda x: onnx.Swish(x, alpha=alpha), gate.scale) if source is x else None
    if found := _ramp(op):
        (source, alpha, beta), height = found
        if source is x and is_close(alpha, 1 / 6, x) and is_close(beta, 0.5, x):
            return _Gated(onnx.HardSwish, gate.scale * height)
    return None


def _ramp(op: onnx.Elementwise | None) -> tuple[Line, float] | None:
    """The op as `height * clip(line, 0, 1)`: that line and the height."""
    if isinstance(op, onnx.HardSigmoid):
        return Line(op.input, op.alpha, op.beta), 1
    if not isinstance(op, onnx.Clip) or scalar(op.min) != 0:
        return None
    x, scale, shift = line(op.input)
    height = scalar(op.max) or 0
    return (Line(x, scale / height, shift / height), height) if 0 < height < math.inf else None


def _is_polynomial(value: Value, x: Value, wanted: tuple[float, ...]) -> bool:
    found = _coefficients(value, x, 8)
    return bool(found) and all(
        is_close(a, b, x) for a, b in zip_longest(found, wanted, fillvalue=0)
    )


def _coefficients(value: Value, x: Value, reach: int) -> list[float]:
    """The value as a polynomial in `x`, constant term first; empty if it is none."""
    if value is x:
        return [0, 1]
    op = producer(value, onnx.Binary)
    if op is None or not reach or value.type != x.type:
        return []
    if own := as_line(op):
        inner = [own.scale * each for each in _coefficients(own.x, x, reach - 1)]
        return inner and [inner[0] + own.shift, *inner[1:]]
    if not isinstance(op, onnx.Add | onnx.Mul):
        return []
    if not (a := _coefficients(op.a, x, reach - 1)) or not (b := _coefficients(op.b, x, reach - 1)):
        return []
    if isinstance(op, onnx.Mul):
        return list(np.convolve(a, b))
    return [p + q for p, q in zip_longest(a, b, fillvalue=0)]


@fuse
@moves_rounding
def hard_sigmoid(op: onnx.Mul | onnx.Div, emit: onnx.Builder) -> Value | None:
    own = as_line(op)
    if own is None or (found := _ramp(sole_producer(own.x, onnx.Clip))) is None:
        return None
    (x, alpha, beta), height = found
    if not is_close(own.scale * height, 1, x) or abs(beta) > _LARGEST_OFFSET:
        return None
    return emit(onnx.HardSigmoid(x, alpha=alpha, beta=beta))


@fuse
@moves_rounding
def gated_residual(op: onnx.Add, emit: onnx.Builder) -> Value | None:
    """`x + x * gate` takes one pass over `x` instead of two if the gate is broadcast."""
    for x, other in operand_orders(op):
        product = sole_producer(other, onnx.Mul)
        if product is None or x.type != op.result.type or not dtype(x).is_float:
            continue
        for factor, gate in operand_orders(product):
            if factor is x and shape(gate).count(1) > shape(x).count(1):
                return emit.mul(x, emit.add(gate, 1))
    return None
