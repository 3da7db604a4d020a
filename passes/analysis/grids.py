"""Quantization grids: the values that a quantized tensor can take, and where they cause ties."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pycomp.dialects import onnx
from pycomp.dialects.core import DType, Value, constant, dtype, producer, scalar
from pycomp.passes.analysis.solver import Analysis, Asking
from pycomp.passes.analysis.steps import may_be_exact
from pycomp.passes.analysis.storage import expanded, uniform

__all__ = ["Grid", "grid", "grid_of", "may_hold_ties", "round_trip"]

_NEAR_TIE = 1e-4
"""More than float32's rounding error in up to 255 steps."""
_ON_INTEGERS = (onnx.DynamicQuantizeLinear, onnx.MatMulInteger, onnx.ConvInteger)
"""Their results are exact, but get scaled by numbers that have nothing to do with a next step."""


class Grid(NamedTuple):
    """The values `(code - zero_point) * step`, for the codes of an integer type of up to 8 bits."""

    step: float
    zero_point: float
    codes: DType

    @property
    def least(self) -> float:
        """The least value, in steps."""
        return self.codes.bounds[0] - self.zero_point

    @property
    def most(self) -> float:
        """The greatest value, in steps."""
        return self.codes.bounds[1] - self.zero_point


def grid_of(op: onnx.Quantization) -> Grid | None:
    """The grid of an op that has one constant scale and zero point for the whole tensor."""
    codes = dtype(op.result if isinstance(op, onnx.QuantizeLinear) else op.x)
    step, zero_point = _number(op.scale), 0.0 if op.zero_point is None else _number(op.zero_point)
    if not codes.is_integer or codes.bits > 8 or step is None or zero_point is None:
        return None
    return Grid(step, zero_point, codes) if 0 < step < np.inf else None


def grid(value: Value) -> Grid | None:
    """The grid that all of a value lies on, seen through moves and casts that lose nothing."""
    op = producer(_unmoved(value), onnx.DequantizeLinear)
    return None if op is None else grid_of(op)


def round_trip(op: onnx.DequantizeLinear) -> tuple[Value, Grid] | None:
    """If the op undoes a QuantizeLinear, the value that the two round, and to which grid."""
    first, own = producer(op.x, onnx.QuantizeLinear), grid_of(op)
    if first is None or own is None or own != grid_of(first):
        return None
    return (first.x, own) if dtype(first.x) is dtype(op.result) else None


def may_hold_ties(x: Value, step: float | None = None) -> bool:
    """Whether many elements can lie exactly halfway between two multiples of a step, if known.

    Inputs, exact results and values on another grid can. Elsewhere the last bit is rounding error
    already, and a tie is a coincidence.
    """
    return any(_has_ties(old, step) for old in _spacings(x))


@Analysis
def _spacings(value: Value) -> Asking[frozenset[float | None]]:
    """The steps of the grids that its values lie on. None stands for other exact numbers."""
    op = producer(value, onnx.OnnxOp)
    if op is None or isinstance(op, onnx.Floor | onnx.Ceil | onnx.Round):
        return frozenset([None])
    if isinstance(op, onnx.DequantizeLinear):
        return frozenset([own.step if (own := grid_of(op)) else None])
    found: frozenset[float | None] = frozenset()
    if copied := _copied_operands(op):
        for operand in copied:
            found |= yield operand
    elif not isinstance(op, _ON_INTEGERS) and may_be_exact(value):
        for operand in op.operands:
            if expanded(operand) is None and (yield operand):
                return frozenset([None])
    return found


@Analysis
def _unmoved(value: Value) -> Asking[Value]:
    op = producer(value, onnx.OnnxOp)
    return (yield op.operands[0]) if op and _stays_on_grid(op) else value


def _number(value: Value) -> float | None:
    data = constant(value)
    return None if data is None else uniform(data)


def _stays_on_grid(op: onnx.OnnxOp) -> bool:
    if isinstance(op, onnx.Cast):
        return op.to.holds(dtype(op.input))
    if isinstance(op, onnx.Pad):
        return op.constant_value is None or scalar(op.constant_value) == 0
    return isinstance(op, onnx.Movement | onnx.BlockShuffle | onnx.MaxPool | onnx.Relu)


def _has_ties(old: float | None, step: float | None) -> bool:
    if old is None or step is None:
        return True
    return bool((abs(np.arange(256) * old / step % 1 - 0.5) < _NEAR_TIE).any())


def _copied_operands(op: onnx.OnnxOp) -> Sequence[Value]:
    """The operands whose elements reach the result as they are, but for their sign."""
    if isinstance(op, onnx.Concat | onnx.Where | onnx.Min | onnx.Max):
        choices = op.operands[1:] if isinstance(op, onnx.Where) else op.operands
        return [each for each in choices if scalar(each) is None]  # one number is not many
    copies = op.only_selects or isinstance(op, onnx.Cast | onnx.Relu | onnx.Abs | onnx.Neg)
    return op.operands[:1] if copies else ()
