"""Reshapes that change nothing, but keep Chromium's own graph rewrites from going wrong."""

from xdsl.dialects.builtin import ModuleOp

from pycomp.dialects import webnn
from pycomp.dialects.core import Value, producer, program, sole_producer, static_shape
from pycomp.passes.rewrite import Rules
from pycomp.passes.to_webnn.builder import Builder

barriers = Rules()


def _barrier(emit: Builder, x: Value) -> Value:
    return emit(webnn.Reshape(x, static_shape(x)))


@barriers
def shield_softmax(op: webnn.Softmax, emit: Builder) -> Value | None:
    """Chromium cancels transposes around a softmax, its own too, and forgets to move the axis."""
    if producer(op.input, webnn.Reshape):
        return None
    return emit(op.but(input=_barrier(emit, op.input)))


def separate_outputs(module: ModuleOp) -> None:
    """An output must be no input or constant, and the context is lost if two become one."""
    end = program.body(module).last_op
    assert end is not None
    emit = Builder(end)
    end.operands = [
        value if sole_producer(value, webnn.Reshape) else _barrier(emit, value)
        for value in end.operands
    ]
