"""Reductions, and softmax."""

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import INT32, Value, dtype, static_shape
from pycomp.passes.to_webnn.builder import Lowerer
from pycomp.passes.to_webnn.rules import lower

_REDUCTIONS: dict[type[onnx.Reduce], type[webnn.Reduction]] = {
    onnx.ReduceL1: webnn.ReduceL1,
    onnx.ReduceL2: webnn.ReduceL2,
    onnx.ReduceLogSum: webnn.ReduceLogSum,
    onnx.ReduceLogSumExp: webnn.ReduceLogSumExp,
    onnx.ReduceMax: webnn.ReduceMax,
    onnx.ReduceMean: webnn.ReduceMean,
    onnx.ReduceMin: webnn.ReduceMin,
    onnx.ReduceProd: webnn.ReduceProduct,
    onnx.ReduceSum: webnn.ReduceSum,
    onnx.ReduceSumSquare: webnn.ReduceSumSquare,
}


@lower
def reduce(op: onnx.Reduce, emit: Lowerer) -> Value | None:
    if (kind := _REDUCTIONS.get(type(op))) is None:
        return None
    x = emit[op.data]
    result = emit(kind(x if dtype(x).is_float else emit.cast(x, INT32), op.axes, op.keepdims))
    return emit.wrapped(result, dtype(op.result))


@lower
def arg_extreme(op: onnx.ArgMax | onnx.ArgMin, emit: Lowerer) -> Value:
    kind, x = webnn.ArgMax if isinstance(op, onnx.ArgMax) else webnn.ArgMin, emit[op.data]
    if not op.select_last_index:
        return emit(kind(x, op.axis, op.keepdims))
    from_end = emit(kind(emit.reverse(x, [op.axis]), op.axis, op.keepdims))
    return emit.sub(emit.constant(static_shape(x)[op.axis] - 1, INT32), from_end)


@lower
def softmax(op: onnx.Softmax, emit: Lowerer) -> Value:
    return emit(webnn.Softmax(emit[op.input], op.axis))
