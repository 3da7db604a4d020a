"""Running sums and products as forward, inclusive ones, and those in logarithmically many steps."""

from collections.abc import Callable

from pycomp.dialects import onnx
from pycomp.dialects.core import Value, dtype, shape
from pycomp.dialects.core.shapes import with_size
from pycomp.passes.decompose import decompose
from pycomp.passes.decompose.formulas import in_float32, keeping_nan


@decompose
def reverse(op: onnx.Cumulative, emit: onnx.Builder) -> Value | None:
    if not op.reverse:
        return None
    return emit.flip(emit(op.but(x=emit.flip(op.x, op.axis), reverse=False)), op.axis)


@decompose
def exclusive(op: onnx.Cumulative, emit: onnx.Builder) -> Value | None:
    if not op.exclusive:
        return None
    start = emit.full(with_size(shape(op.x), op.axis, 1), op.function.identity, dtype(op.x))
    shifted = emit.slice(emit.concat([start, op.x], op.axis), op.axis, 0, shape(op.x)[op.axis])
    return emit(op.but(x=shifted, exclusive=False))


@decompose
def by_doubling(
    op: onnx.CumSum | onnx.CumProd | onnx.LogCumSumExp, emit: onnx.Builder
) -> Value | list[Value]:
    """After each step, an element has taken in twice as many of those before it."""
    if widened := in_float32(op, emit):
        return widened
    combine: Callable[[Value, Value], Value] = {onnx.CumSum: emit.add, onnx.CumProd: emit.mul}.get(
        type(op), lambda a, b: _log_add_exp(emit, a, b)
    )
    x, axis, reach = op.x, op.axis, 1
    while reach < shape(x)[axis]:
        later = combine(emit.slice(x, axis, 0, -reach), emit.slice(x, axis, reach))
        x, reach = emit.concat([emit.slice(x, axis, 0, reach), later], axis), 2 * reach
    return x


def _log_add_exp(emit: onnx.Builder, a: Value, b: Value) -> Value:
    rises = emit.less(a, b)
    low, high = emit.where(rises, a, b), emit.where(rises, b, a)
    gap = emit.where(emit.less(low, high), emit.sub(low, high), 0)  # also for equal infinities
    return keeping_nan(emit, b, emit.add(high, emit(onnx.Log1p(emit(onnx.Exp(gap))))))
