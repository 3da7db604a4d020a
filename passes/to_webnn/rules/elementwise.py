"""Arithmetic, logic, activations and casts."""

import math

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import BOOL, Value, dtype, producer, scalar, supported
from pycomp.passes.analysis.ranges import ordinary_contents
from pycomp.passes.from_webnn.same_ops import ELEMENTWISE
from pycomp.passes.to_webnn.builder import Lowerer
from pycomp.passes.to_webnn.rules import lower


@lower
def same_operator(op: onnx.Elementwise, emit: Lowerer) -> Value | None:
    """The operands and the attributes, if any, are the same too."""
    if (kind := ELEMENTWISE.get(type(op))) is None:
        return None
    result = emit(kind(*(emit[operand] for operand in op.operands), **op.settings()))
    return result if op.only_selects else emit.wrapped(result, dtype(op.result))


@lower
def power(op: onnx.Pow, emit: Lowerer) -> Value:
    base, exponent = emit.widened(op.a), emit.widened(op.b)
    if dtype(base).is_float:
        return emit(webnn.Pow(base, exponent))
    # WebNN leaves negative powers of integers open. ONNX truncates them, mostly to 0.
    is_unit = emit.binary(webnn.Equal, emit(webnn.Abs(base)), 1)
    is_whole = emit(webnn.LogicalOr(is_unit, emit.binary(webnn.GreaterOrEqual, exponent, 0)))
    result = emit.where(is_whole, emit(webnn.Pow(base, emit(webnn.Abs(exponent)))), 0)
    return emit.wrapped(result, dtype(op.result))


@lower
def gelu(op: onnx.Gelu, emit: Lowerer) -> Value:
    supported(op.approximate == "none", "WebNN's gelu is the exact one")
    return emit(webnn.Gelu(emit[op.input]))


@lower
def clip(op: onnx.Clip, emit: Lowerer) -> Value | None:
    low = -math.inf if op.min is None else scalar(op.min)
    high = math.inf if op.max is None else scalar(op.max)
    if low is None or high is None or not low <= high:
        return None
    return emit(webnn.Clamp(emit[op.input], low, high))


@lower
def is_inf(op: onnx.IsInf, emit: Lowerer) -> Value | None:
    is_either = op.detect_negative and op.detect_positive
    return emit(webnn.IsInfinite(emit[op.input])) if is_either else None


@lower
def cast_and_back(op: onnx.Cast, emit: Lowerer) -> Value | None:
    """Whole numbers need no slow trip through integers. Quantized models are full of those."""
    inner = producer(emit.resolve(op.input), onnx.Cast)
    if not inner or not inner.to.is_integer or dtype(inner.input) is not op.to:
        return None
    held, (least, most) = ordinary_contents(inner.input), inner.to.bounds
    return emit[inner.input] if held.whole and least <= held.low and held.high <= most else None


@lower
def cast(op: onnx.Cast, emit: Lowerer) -> Value:
    x = emit[op.input]
    if op.to is BOOL:
        return emit.binary(webnn.NotEqual, emit.widened(op.input), 0)
    if op.to.holds(dtype(op.input)):
        return emit.cast(x, emit.element_type(op.to))
    return emit.wrapped(x, op.to)
