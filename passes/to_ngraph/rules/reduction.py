"""Reductions and normalizations."""

import math

from xdsl.ir import Operation

from pycomp.dialects import ngraph, onnx
from pycomp.dialects.core import BOOL, Value, dtype, rank, shape, users
from pycomp.dialects.core.shapes import is_long_sum
from pycomp.dialects.ngraph.reduction import Reduction
from pycomp.passes.analysis.ranges import contents, ordinary_contents
from pycomp.passes.analysis.steps import is_tested
from pycomp.passes.to_ngraph import exact
from pycomp.passes.to_ngraph.builder import Lowerer
from pycomp.passes.to_ngraph.rules import lower

ON_FLOATS: dict[type[Operation], type[Reduction]] = {
    onnx.ReduceL1: ngraph.ReduceL1,
    onnx.ReduceL2: ngraph.ReduceL2,
    onnx.ReduceMax: ngraph.ReduceMax,
    onnx.ReduceMean: ngraph.ReduceMean,
    onnx.ReduceMin: ngraph.ReduceMin,
    onnx.ReduceProd: ngraph.ReduceProd,
    onnx.ReduceSum: ngraph.ReduceSum,
}


@lower
def infinite_extreme(op: onnx.ReduceMax | onnx.ReduceMin, emit: Lowerer) -> Value | None:
    """The plugin's maximum of only -inf is the lowest finite float. Fix it where it shows."""
    inspects = (
        isinstance(user, onnx.Comparison | onnx.IsInf) or not isinstance(user, onnx.OnnxOp)
        for user in users(op.result)
    )
    if any(inspects):
        shows = not contents(op.data).is_finite
    else:  # further off, only the infinities that the model makes itself, as in a mask
        shows = is_tested(op.result) and not ordinary_contents(op.data).is_finite
    if not shows or (extreme := of_floats(op, emit)) is None:
        return None
    neutral = -math.inf if isinstance(op, onnx.ReduceMax) else math.inf
    is_neutral = emit.binary(ngraph.Equal, emit[op.data], neutral)
    nothing = emit(ngraph.ReduceLogicalAnd(is_neutral, emit.integers(op.axes), op.keepdims))
    return emit.select(nothing, emit.like(neutral, extreme), extreme)


@lower
def of_floats(op: onnx.Reduce, emit: Lowerer) -> Value | None:
    if not op.axes or not dtype(op.data).is_float or type(op) not in ON_FLOATS:
        return None
    if isinstance(op, onnx.ReduceMean) and is_long_sum(shape(op.data)[axis] for axis in op.axes):
        emit.keeps_full_precision = True  # ARM sums in float16
    return emit(ON_FLOATS[type(op)](emit[op.data], emit.integers(op.axes), op.keepdims))


@lower
def whole_extreme(op: onnx.ReduceMax | onnx.ReduceMin, emit: Lowerer) -> Value | None:
    if not op.axes:
        return None
    x, axes, is_max = emit[op.data], emit.integers(op.axes), isinstance(op, onnx.ReduceMax)
    if dtype(x) is BOOL:
        logical = ngraph.ReduceLogicalOr if is_max else ngraph.ReduceLogicalAnd
        return emit(logical(x, axes, op.keepdims))
    y = exact.integer_extreme(emit, ngraph.ReduceMax if is_max else ngraph.ReduceMin, x, axes)
    return y if op.keepdims else emit.squeeze(y, *op.axes)


@lower
def by_scanning(op: onnx.ReduceSum | onnx.ReduceProd, emit: onnx.Builder) -> Value | None:
    """The plugin reduces integers in float32, but its running sums and its products are exact."""
    if not op.axes:
        return None
    scan, neutral = (onnx.CumSum, 0) if isinstance(op, onnx.ReduceSum) else (onnx.CumProd, 1)
    x = op.data
    for axis in op.axes:
        x = emit.pad(x, [(int(each == axis), 0) for each in range(rank(x))], neutral)
        x = emit.slice(emit(scan(x, axis=axis)), axis, -1)
    return x if op.keepdims else emit.squeeze(x, *op.axes)


@lower
def cumulative_sum(op: onnx.CumSum, emit: Lowerer) -> Value:
    return emit(ngraph.CumSum(emit[op.x], emit.integers(op.axis), op.exclusive, op.reverse))


@lower
def layer_normalization(op: onnx.LayerNormalization, emit: Lowerer) -> Value:
    axes = emit.integers(range(op.axis, rank(op.input)))
    y = emit(ngraph.MVN(emit[op.input], axes, op.epsilon))
    y = y if op.scale is None else emit.mul(y, emit[op.scale])
    return y if op.bias is None else emit.add(y, emit[op.bias])


@lower
def local_response(op: onnx.LRN, emit: Lowerer) -> Value | None:
    if rank(op.input) != 4 or op.size % 2 == 0:
        return None
    return emit(ngraph.LRN(emit[op.input], emit.integers([1]), op.alpha, op.beta, op.bias, op.size))
