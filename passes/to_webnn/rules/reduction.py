"""Reductions, and softmax."""

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import Value, dtype, shape
from pycomp.passes.from_webnn.same_ops import REDUCTIONS
from pycomp.passes.to_webnn.builder import Lowerer
from pycomp.passes.to_webnn.rules import lower


@lower
def reduce(op: onnx.Reduce, emit: Lowerer) -> Value | None:
    if (kind := REDUCTIONS.get(type(op))) is None:
        return None
    return emit.wrapped(emit(kind(emit.widened(op.data), op.axes, op.keepdims)), dtype(op.result))


@lower
def arg_extreme(op: onnx.ArgMax | onnx.ArgMin, emit: Lowerer) -> Value:
    kind, x = webnn.ArgMax if isinstance(op, onnx.ArgMax) else webnn.ArgMin, emit.widened(op.data)
    index = emit(
        kind(emit.reverse(x, [op.axis]) if op.select_last_index else x, op.axis, op.keepdims)
    )
    if op.select_last_index:
        index = emit.binary(webnn.Sub, shape(x)[op.axis] - 1, index)
    return emit.cast(index, emit.element_type(dtype(op.result)))


@lower
def softmax(op: onnx.Softmax, emit: Lowerer) -> Value:
    return emit(webnn.Softmax(emit[op.input], op.axis))
