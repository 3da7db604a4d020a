"""No-op operators that block those of Chromium's graph optimizations that give wrong results."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import OpResult

from pycomp.dialects import webnn
from pycomp.dialects.core import Value, dtype, producer, program, shape, sole_producer
from pycomp.passes.rewrite import Rules
from pycomp.passes.to_webnn.shorthands import Builder

barriers = Rules()


def _barrier(emit: Builder, x: Value) -> Value:
    return emit(webnn.Reshape(x, shape(x)))


@barriers
def shield_softmax(op: webnn.Softmax, emit: Builder) -> Value | None:
    """Chromium cancels transposes around a softmax, its own too, and forgets to move the axis."""
    if producer(op.input, webnn.Reshape):
        return None
    return emit(op.but(input=_barrier(emit, op.input)))


@barriers
def shield_square(op: webnn.Matmul, emit: Builder) -> Value | None:
    """If both operands are the same transpose, Chromium drops it for one of them."""
    return emit(op.but(b=_barrier(emit, op.b))) if op.a is op.b else None


@barriers
def shield_shared_integers(
    op: webnn.Add | webnn.Sub | webnn.Mul | webnn.Div, emit: Builder
) -> Value | None:
    """Integer arithmetic runs in place on a reshaped operand, whose memory may have other users."""
    if dtype(op.result).is_float or not any(map(_views_shared_value, op.operands)):
        return None
    a, b = (emit(webnn.Max(x, x)) if _views_shared_value(x) else x for x in op.operands)
    return emit(op.but(a=a, b=b))


def _views_shared_value(value: Value) -> bool:
    while view := sole_producer(value, webnn.Reshape):
        value = view.input
        if not value.has_one_use():
            return isinstance(value, OpResult)
    return False


def separate_outputs(module: ModuleOp) -> None:
    """Give each output a reshape of its own.

    WebNN forbids returning an input or a constant. And Chromium loses the MLContext if two outputs
    are the same operand, also when its own optimizations make them so.
    """
    end = program.body(module).last_op
    assert end is not None
    emit = Builder(end)
    end.operands = [
        value if sole_producer(value, webnn.Reshape) else _barrier(emit, value)
        for value in end.operands
    ]
