"""Recurrent layers over long or open sequences. Short ones are unrolled, which runs quicker."""

from typing import Any

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import Value, constant, shape
from pycomp.passes.from_webnn.same_ops import DIRECTIONS
from pycomp.passes.to_webnn.builder import Lowerer
from pycomp.passes.to_webnn.rules import lower

MOST_UNROLLED_STEPS = 256


def _columns(emit: Lowerer, x: Value, start: int, count: int) -> Value:
    """Those of a constant are a constant, as Core ML needs."""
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
