"""Value-range analysis: a value's bounds, and whether it can be fractional, NaN or infinite."""

import math
from functools import partial

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block

from pycomp.dialects import onnx
from pycomp.dialects.core import Op, Value, constant, dtype, producer, program
from pycomp.dialects.core.types import is_ranked
from pycomp.passes.analysis.contents import Contents, union
from pycomp.passes.analysis.solver import Analysis, Asking
from pycomp.passes.analysis.transfer import deciding_operands, transfer

__all__ = ["Contents", "contents", "ordinary_contents"]

_MOST_READ = 1 << 24
"""A constant with more elements is not read."""
_MOST_READ_AS_ORDINARY = 1 << 16


def _rule(value: Value, *, ordinary: bool) -> Asking[Contents]:
    element, op = dtype(value), producer(value, Op)
    if element.kind in ("string", "complex"):
        return Contents(-math.inf, math.inf, False, True, True, True)
    anything = Contents.anything(element)
    data_like = Contents.any_finite(element) if ordinary else anything
    if op is None:
        is_input = isinstance(value.owner, Block) and isinstance(value.owner.parent_op(), FuncOp)
        return data_like if is_input else anything
    if (data := constant(value)) is not None:
        if data.size > (_MOST_READ_AS_ORDINARY if ordinary else _MOST_READ):
            return data_like
        return union(map(Contents.of, data.pieces()))
    if not all(map(is_ranked, (value, *op.operands))):
        return anything
    if not ordinary and _has_float_weights(op):
        return anything  # not worth reading them: their sums may overflow anyway
    index = op.results.index(value)
    if isinstance(op, onnx.If):
        branches = []
        for branch in op.regions:
            branches.append((yield program.returned(branch.block)[index]))
        return union(branches)
    held = {}
    for operand in deciding_operands(op, index):
        held[operand] = yield operand
    return transfer(op, index, held, ordinary=ordinary) or anything


def _has_float_weights(op: Op) -> bool:
    if not isinstance(op, onnx.MatMul | onnx.Gemm | onnx.Convolution):
        return False
    return any(d and d.dtype.is_float and not d.is_small for d in map(constant, op.operands))


contents = Analysis(partial(_rule, ordinary=False))
"""What a value can hold for any inputs, NaN and infinity among them."""

ordinary_contents = Analysis(partial(_rule, ordinary=True))
"""What it can hold if inputs and weights are finite, and too small for a sum or product to
overflow. NaN and infinity then come only from constants, and from ops such as Div, Log and Exp."""
