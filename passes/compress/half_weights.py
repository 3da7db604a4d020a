"""Storing weights as float16."""

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    FLOAT16,
    FLOAT32,
    Emit,
    Op,
    TensorData,
    Value,
    program,
    users,
)
from pycomp.passes.analysis.solver import caching
from pycomp.passes.analysis.steps import followed_by, is_step
from pycomp.passes.loss import record_loss
from pycomp.passes.rewrite.editing import replace

_SMALLEST_PEAK = 2.0**-14
"""Below this, float16 has fewer than its 11 bits for even the largest element."""
_SENSITIVE = (
    *(onnx.Sin, onnx.Cos, onnx.Tan, onnx.Exp, onnx.Log, onnx.Reciprocal),
    onnx.Quantization,
)
"""Ops besides steps that make a large error of a small one."""


class HalfWeights(ModulePass):
    """Store large float32 constants as float16, each with a Cast back, where that only rounds."""

    name = "half-weights"

    @caching()
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for each in list(program.operations(program.body(op))):
            if isinstance(each, onnx.Constant) and _is_weight(each) and _survives(each.value):
                emit = Emit(each)
                half = emit(onnx.Constant(value=each.value.astype(FLOAT16)))
                replace(each, [emit(onnx.Cast(half, to=FLOAT32))])
                record_loss(op, "float16 weights", 0.05)


def _is_weight(op: onnx.Constant) -> bool:
    if op.value.dtype is not FLOAT32 or op.value.is_small or needs_precision(op.result):
        return False
    return not any(isinstance(reader, Op) and reader.full_precision for reader in users(op.result))


def _magnifies(op: Operation, operand: Value) -> bool:
    divides = isinstance(op, onnx.Div) and op.b is operand
    return divides or isinstance(op, _SENSITIVE) or is_step(op, operand)


needs_precision = followed_by(_magnifies)
"""Whether an op follows that makes a large error of a small one in this value."""


def _survives(data: TensorData) -> bool:
    """Whether float16 has the range for it, and keeps whole numbers, such as indices, exact."""
    peak, whole = 0.0, True
    for piece in data.pieces():
        peak = max(peak, float(np.abs(piece).max(where=np.isfinite(piece), initial=0)))
        whole = whole and bool((piece == np.rint(piece)).all())
    limit = FLOAT16.exact_integers[1] if whole else FLOAT16.bounds[1]
    return peak == 0 or _SMALLEST_PEAK <= peak <= limit
