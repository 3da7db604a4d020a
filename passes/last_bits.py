"""Where the last bit of a float matters. Runtimes divide by multiplying with a reciprocal, which is
harmless unless a tie or a whole number is about to be rounded."""

from collections.abc import Iterator

import numpy as np
from xdsl.ir import Operation

from pycomp.dialects import onnx
from pycomp.dialects.core import Value, dtype, producer, scalar
from pycomp.passes.lowering import Lower

_NEAR_TIE = 1e-4
"""More than float32's rounding error in up to 255 steps."""


def readers(emit: Lower, value: Value, reach: int = 4) -> Iterator[Operation]:
    """The ops that read a float's elements, at once or after they are moved, scaled or shifted."""
    for user in emit.users(value):
        yield user
        if reach and _passes_on(user):
            for result in (result for result in user.results if dtype(result).is_float):
                yield from readers(emit, result, reach - 1)


def _passes_on(op: Operation) -> bool:
    if isinstance(op, onnx.Mul):
        return any(map(scalar, op.operands))
    keeps_errors = isinstance(op, onnx.Add | onnx.Sub | onnx.Div | onnx.Cast)
    return keeps_errors or (isinstance(op, onnx.OnnxOp) and op.only_selects)


def rounds(op: Operation) -> bool:
    """Whether it makes whole numbers of floats."""
    if isinstance(op, onnx.Cast):
        return op.to.is_integer
    return isinstance(op, onnx.Floor | onnx.Ceil | onnx.Round)


def may_hold_ties(x: Value, step: float | None = None) -> bool:
    """Whether many elements can lie exactly halfway between two steps.

    After arithmetic the last bit is rounding error already, and a tie is a coincidence.
    """
    while (op := producer(x, onnx.OnnxOp)) and op.operands and _keeps_values(op):
        x = op.operands[-1 if isinstance(op, onnx.Where) else 0]
    if not isinstance(op, onnx.DequantizeLinear):
        return op is None or not op.operands
    if step is None or (old_step := scalar(op.scale)) is None or dtype(op.x).bits > 8:
        return True
    return bool((abs(np.arange(256) * old_step / step % 1 - 0.5) < _NEAR_TIE).any())


def _keeps_values(op: onnx.OnnxOp) -> bool:
    return op.only_selects or isinstance(op, onnx.Cast | onnx.Relu | onnx.Abs | onnx.Neg)
