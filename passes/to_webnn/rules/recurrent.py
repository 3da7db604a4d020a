"""Recurrent layers over long or open sequences. Short ones are unrolled, which runs quicker."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import Array, Value, constant, dtype, shape
from pycomp.passes.from_webnn.same_ops import DIRECTIONS
from pycomp.passes.to_webnn.builder import Lowerer
from pycomp.passes.to_webnn.rules import lower

MOST_UNROLLED_STEPS = 256
_SATURATING = 200.0
"""The sigmoid of this is 1, and that of its negative 0."""


def _columns(emit: Lowerer, x: Value, start: int, count: int) -> Value:
    """A slice of columns. That of a constant is folded, since Core ML needs constant weights."""
    data = constant(x)
    return (
        emit.constant(data.slice(1, start, start + count))
        if data
        else emit.slice(x, 1, start, count)
    )


@lower
def recurrent(op: onnx.GRU | onnx.LSTM, emit: Lowerer) -> list[Value] | None:
    steps = shape(op.input)[0]
    first, last = ([each.name.lower() for each in op.functions(d)] for d in (0, op.directions - 1))
    is_plain = first == last and set(first) <= {"relu", "sigmoid", "tanh"}
    is_short = isinstance(steps, int) and steps <= MOST_UNROLLED_STEPS
    if is_short or not is_plain or op.sequence_lens or op.clip is not None:
        return None
    arguments = emit[op.input], emit[op.weight], emit[op.recurrence], steps, op.hidden_size
    options: dict[str, Any] = {
        "initial_hidden_state": emit.optional(op.initial_h),
        "direction": DIRECTIONS[op.direction],
        "return_sequence": True,
        "activations": tuple(first),
    }
    if op.bias is not None:
        half = op.gates * op.hidden_size
        options["bias"] = _columns(emit, emit[op.bias], 0, half)
        options["recurrent_bias"] = _columns(emit, emit[op.bias], half, half)
    if isinstance(op, onnx.GRU):
        results = emit.results(webnn.Gru(*arguments, reset_after=op.linear_before_reset, **options))
    elif op.peepholes is None and not op.input_forget:  # WebNN's peepholes see the old cell state
        cell = emit.optional(op.initial_c)
        results = emit.results(webnn.Lstm(*arguments, initial_cell_state=cell, **options))
    else:
        return None
    *states, sequence = results
    return [sequence, *states]


@lower
def simple_as_gated(op: onnx.RNN, emit: onnx.Builder) -> Sequence[Value] | None:
    """What cannot be unrolled becomes a GRU whose update gate is shut and whose reset gate open."""
    functions = [op.functions(direction)[0] for direction in range(op.directions)]
    is_plain = op.clip is None and not any(each.parameters for each in functions)
    if isinstance(shape(op.input)[0], int) or not is_plain:
        return None
    count, hidden, element = op.directions, op.hidden_size, dtype(op.input)

    def after_the_gates(x: Value, gates: Array) -> Value:
        first = np.broadcast_to(gates, (count, 2 * hidden, int(shape(x)[2])))
        return emit.concat([emit.constant(first, element), x], 1)

    zero = np.zeros(())
    own = op.bias or emit.full([count, 2 * hidden], 0, element)
    total = emit.sum(emit.reshape(own, [count, 2, hidden, 1]), [1], False)
    bias = after_the_gates(total, np.repeat([-_SATURATING, _SATURATING], hidden)[:, None])
    gated = onnx.GRU(
        op.input,
        after_the_gates(op.weight, zero),
        after_the_gates(op.recurrence, zero),
        emit.pad(emit.reshape(bias, [count, 3 * hidden]), [(0, 0), (0, 3 * hidden)]),
        op.sequence_lens,
        op.initial_h,
        hidden_size=hidden,
        direction=op.direction,
        activations=tuple(name for each in functions for name in ("Sigmoid", each.name)),
    )
    return emit.results(gated)
