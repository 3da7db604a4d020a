"""Small integers and truth values computed as int32. The cast back wraps as their type does."""

from pycomp.dialects import onnx
from pycomp.dialects.core import BOOL, INT32, Value, dtype
from pycomp.dialects.onnx.movement import Movement
from pycomp.passes.decompose import decompose
from pycomp.passes.decompose.formulas import computed_in

Computing = onnx.Elementwise | onnx.Reduce | onnx.ArgReduce | onnx.Cumulative
Moving = Movement | onnx.Concat | onnx.NonZero | onnx.Unique


@decompose
def in_int32(op: Computing | Moving, emit: onnx.Builder) -> list[Value] | None:
    element = dtype(op.x if isinstance(op, onnx.Where) else op.operands[0])
    is_small = element is BOOL or (element.is_integer and element.bits < 32)
    if not is_small or isinstance(op, onnx.Cast | onnx.Reshape | onnx.Logical | onnx.Not):
        return None
    return computed_in(INT32, op, emit)
