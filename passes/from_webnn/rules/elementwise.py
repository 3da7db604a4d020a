"""Arithmetic, logic, activations and casts. WebNN's truth values are bytes, true unless 0."""

import math

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import BOOL, Value, dtype, shape
from pycomp.passes.from_webnn.rules import raising
from pycomp.passes.from_webnn.same_ops import ELEMENTWISE

_SAME = {ours: theirs for theirs, ours in ELEMENTWISE.items()} | {
    webnn.Gelu: onnx.Gelu,
    webnn.IsInfinite: onnx.IsInf,
    webnn.Pow: onnx.Pow,
}


@raising
def constant(op: webnn.Constant, emit: onnx.Builder) -> Value:
    return emit.constant(op.value)


@raising
def cast(op: webnn.Cast, emit: onnx.Builder) -> Value:
    return emit.cast(op.input, op.data_type)


@raising
def unary(op: webnn.Unary, emit: onnx.Builder) -> Value:
    match op:
        case webnn.Identity():
            return op.input
        case webnn.Linear():
            return emit.add(emit.mul(op.input, op.alpha), op.beta)
        case webnn.Clamp():
            return _clamped(op, emit)
    return emit(_SAME[type(op)](op.input, **op.settings()))


def _clamped(op: webnn.Clamp, emit: onnx.Builder) -> Value:
    element = dtype(op.input)
    least, most = (-math.inf, math.inf) if element.is_float else element.bounds
    low = min(op.min_value, most) if op.min_value > least else None
    high = max(op.max_value, least) if op.max_value < most else None
    return emit.clip(op.input, low, high)


@raising
def binary_or_test(op: webnn.Binary | webnn.Predicate, emit: onnx.Builder) -> Value:
    operands = list(op.operands)
    if isinstance(op, webnn.Logical | webnn.LogicalNot):
        operands = [emit.cast(each, BOOL) for each in operands]
    if isinstance(op, webnn.NotEqual):
        result = emit(onnx.Not(emit.equal(op.a, op.b)))
    else:
        result = emit(_SAME[type(op)](*operands))
    return emit.cast(result, dtype(op.result))


@raising
def prelu(op: webnn.Prelu, emit: onnx.Builder) -> Value:
    """In ONNX only the slope broadcasts."""
    return emit(onnx.PRelu(emit.expand(op.input, shape(op.result)), op.slope))


@raising
def where(op: webnn.Where, emit: onnx.Builder) -> Value:
    return emit.where(emit.cast(op.condition, BOOL), op.true_value, op.false_value)
