"""Removing `sequence_lens` from a recurrent layer that cannot be unrolled.

Each direction runs forward over all steps. What comes after a sequence's end cannot change what
came before, so it is only masked.
"""

from collections.abc import Sequence

import numpy as np

from pycomp.dialects import onnx
from pycomp.dialects.core import INT32, Value, dtype, shape, supported
from pycomp.passes.decompose import decompose
from pycomp.passes.decompose.formulas import positions
from pycomp.passes.decompose.recurrent import MAX_STEPS

_SATURATING = 1e4
"""Added before a sigmoid, it opens or shuts the gate completely. float16 holds it."""


@decompose
def without_lengths(op: onnx.Recurrent, emit: onnx.Builder) -> list[Value] | None:
    steps = shape(op.input)[0]
    if op.sequence_lens is None or (isinstance(steps, int) and steps <= MAX_STEPS):
        return None
    lengths = emit.cast(op.sequence_lens, INT32)
    outputs, *states = zip(*(_run(emit, op, i, lengths) for i in range(op.directions)), strict=True)
    return [emit.concat(outputs, 1), *(emit.concat(state, 0) for state in states)]


def _run(emit: onnx.Builder, op: onnx.Recurrent, index: int, lengths: Value) -> Sequence[Value]:
    """One direction's outputs and last states."""
    times = positions(emit, shape(op.input)[0], INT32, 1)
    is_live, last = emit.less(times, lengths), emit.sub(lengths, 1)
    mirrored = emit.where(is_live, emit.sub(last, times), times)
    is_live = emit.unsqueeze(is_live, 2)

    def in_order(sequences: Value) -> Value:
        return _at(emit, sequences, mirrored) if op.runs_backwards(index) else sequences

    fields = _one_direction(emit, op, index) | {"input": in_order(op.input)}
    if isinstance(op, onnx.LSTM) and op.results[2].uses:
        fields |= _holding_the_cell(emit, op, fields["input"], fields["weight"], is_live)
    y, _, *cell = emit.results(op.but(**fields, **_forward(op, index)))
    y = emit.where(is_live, emit.squeeze(y, 1), 0)
    state = _at(emit, y, emit.unsqueeze(emit.max(last, 0), 0))
    has_steps = emit.unsqueeze(emit.greater(lengths, 0), 1)
    return [emit.unsqueeze(in_order(y), 1), state, *(emit.where(has_steps, c, 0) for c in cell)]


def _at(emit: onnx.Builder, sequences: Value, times: Value) -> Value:
    """`sequences[times[i, j], j]`."""
    steps, batch, features = shape(sequences)
    rows = emit.add(emit.mul(times, batch), emit.arange(batch, INT32))
    return emit.gather(emit.reshape(sequences, [steps * batch, features]), rows)


def _one_direction(emit: onnx.Builder, op: onnx.Recurrent, index: int) -> dict[str, Value]:
    """Its part of each operand that has one for every direction."""
    names = [f.name for f in op.operand_fields if f.name not in ("input", "sequence_lens")]
    given = {name: operand for name in names if (operand := getattr(op, name)) is not None}
    return {name: emit.slice(operand, 0, index, index + 1) for name, operand in given.items()}


def _forward(op: onnx.Recurrent, index: int) -> dict[str, object]:
    settings: dict[str, object] = {"sequence_lens": None, "direction": "forward"}
    if op.activations is not None:
        functions = op.functions(index)
        settings |= {
            "activations": tuple(each.name for each in functions),
            "activation_alpha": tuple(a for each in functions for a in each.parameters[:1]),
            "activation_beta": tuple(b for each in functions for b in each.parameters[1:]),
        }
    return settings


def _holding_the_cell(
    emit: onnx.Builder, op: onnx.LSTM, x: Value, weight: Value, is_live: Value
) -> dict[str, Value]:
    """Keep the cell state past the end: an extra input saturates the input and forget gates."""
    gates = {op.functions(index)[0].name for index in range(op.directions)}
    supported(gates == {"Sigmoid"} and op.clip is None, "its gates never shut completely")
    column = np.repeat([-_SATURATING, 0, _SATURATING, 0], op.hidden_size).reshape(1, -1, 1)
    is_over = emit.cast(emit(onnx.Not(is_live)), dtype(x))
    return {
        "input": emit.concat([emit.where(is_live, x, 0), is_over], 2),
        "weight": emit.concat([weight, emit.like(column, weight)], 2),
    }
