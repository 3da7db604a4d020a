"""The ops whose 16-bit rounding error a later op magnifies.

Such ops are a sine of a large angle, a step, the subtraction of a large offset, and a division by
or logarithm of a tiny number. Each stays in float32, and so do the ops that compute its operand,
back to the inputs or to a layer that has lost the digits anyway.
"""

from collections.abc import Callable, Iterable, Iterator

from pycomp.dialects import onnx
from pycomp.dialects.core import Op, Value, constant, operand_orders, producer, scalar
from pycomp.dialects.core.types import holds_floats
from pycomp.passes.analysis.magnitudes import is_layer, likely_contents
from pycomp.passes.analysis.solver import Analysis, Asking
from pycomp.passes.analysis.steps import blurs, is_step
from pycomp.passes.precision.float_range import FloatRange

_LARGEST_ANGLE = 8
_LARGEST_OFFSET = 256
_HARMLESS = (onnx.Movement, onnx.Concat, onnx.MatMul, onnx.Convolution)
"""Most of a model. Passing over them saves time."""
_VANISHING = (
    *(onnx.Exp, onnx.Softmax, onnx.Sigmoid, onnx.Softplus, onnx.Pow),
    *(onnx.ReduceL2, onnx.ReduceSumSquare, onnx.ReduceProd, onnx.CumProd),
    onnx.DynamicQuantizeLinear,
)
"""Ops that make tiny numbers of ordinary ones."""


def magnified(ops: Iterable[Op], limits: FloatRange) -> Iterator[Op]:
    may_vanish = _vanishing(limits)
    traced: set[Value] = set()
    traced_tiny: set[Value] = set()
    for op in ops:
        if isinstance(op, _HARMLESS):
            continue
        for operand in op.operands:
            if _needs_digits(op, operand):
                yield from _trace_back(op, operand, _has_all_digits, traced)
        if pole := _pole(op, limits):
            yield from _trace_back(op, pole, may_vanish, traced_tiny)


def _trace_back(
    reader: Op, start: Value, matters: Callable[[Value], bool], traced: set[Value]
) -> Iterator[Op]:
    """The reader and the producers of its operand, as far back as `matters` holds."""
    if not _is_computed_float(start) or not matters(start):
        return
    yield reader
    waiting = [start]
    while waiting:
        value = waiting.pop()
        if value not in traced and _is_computed_float(value) and matters(value):
            traced.add(value)
            if op := producer(value, Op):
                yield op
                waiting += op.operands


def _is_computed_float(value: Value) -> bool:
    return constant(value) is None and holds_floats(value)


def _needs_digits(op: Op, operand: Value) -> bool:
    if not _is_computed_float(operand):
        return False
    match op:
        case onnx.Sin() | onnx.Cos() | onnx.Tan():
            return likely_contents(operand).magnitude > _LARGEST_ANGLE
        case onnx.Add() | onnx.Sub():
            offset = op.b if operand is op.a else op.a
            is_constant = constant(offset) is not None
            return is_constant and likely_contents(offset).magnitude > _LARGEST_OFFSET
        case onnx.GridSample() | onnx.RoiAlign():
            return operand is op.operands[1]  # coordinates
        case onnx.QuantizeLinear() | onnx.DynamicQuantizeLinear():
            return False  # a step more or less is the noise that such a model is made for
    return is_step(op, operand)


@Analysis
def _has_all_digits(value: Value) -> Asking[bool]:
    """Whether some of it comes from inputs or integers, and through no layer that works in 16."""
    op = producer(value, Op)
    if op is None:
        return True
    if (isinstance(op, onnx.OnnxOp) and op.dequantizes) or blurs(op):
        return False
    if isinstance(op, onnx.Cast) and (data := constant(op.input)):
        return data.is_small
    sources = [each for each in op.operands if _is_computed_float(each)]
    for source in sources:
        if (yield source):
            return True
    return not sources


def _pole(op: Op, limits: FloatRange) -> Value | None:
    """The operand for which it matters whether a tiny number underflows to 0, as for a divisor."""
    if isinstance(op, onnx.Div):
        return op.b
    if isinstance(op, onnx.Mul):  # as the scale of a sum of integers
        pairs = operand_orders(op)
        return next((a for a, b in pairs if limits.overflows(likely_contents(b))), None)
    if isinstance(op, onnx.Pow):
        return op.a if (scalar(op.b) or 0) < 1 else None
    return op.input if isinstance(op, onnx.Log | onnx.Reciprocal | onnx.Sqrt) else None


def _vanishing(limits: FloatRange) -> Analysis[bool]:
    """The analysis of whether a value may hold meaningful numbers that 16 bits make 0 of."""

    def rule(value: Value) -> Asking[bool]:
        op = producer(value, Op)
        if op is None or is_layer(op) or likely_contents(value).low >= limits.least:
            return False
        sources = [each for each in op.operands if _is_computed_float(each)]
        floors = (each for each in op.operands if holds_floats(each) and each not in sources)
        if isinstance(op, _VANISHING) or (isinstance(op, onnx.Mul) and len(sources) == 2):
            return True
        if any(limits.underflows(likely_contents(each)) for each in floors):
            return True
        found = []
        for source in sources:
            found.append((yield source))
        return bool(found) and (all if isinstance(op, onnx.Add | onnx.Sub) else any)(found)

    return Analysis(rule)
