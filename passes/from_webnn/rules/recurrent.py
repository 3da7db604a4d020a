"""GRU and LSTM. A cell is a layer over a sequence of one step."""

from collections.abc import Sequence
from typing import Any

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import Value, dtype, shape
from pycomp.passes.from_webnn.rules import raising
from pycomp.passes.from_webnn.same_ops import DIRECTIONS

_DIRECTIONS = {ours: theirs for theirs, ours in DIRECTIONS.items()}
_Layer = webnn.Gru | webnn.Lstm
_Cell = webnn.GruCell | webnn.LstmCell


@raising
def layer(op: _Layer, emit: onnx.Builder) -> list[Value]:
    cell = op.initial_cell_state if isinstance(op, webnn.Lstm) else None
    direction = _DIRECTIONS[op.direction]
    sequence, *states = _run(op, emit, direction, op.initial_hidden_state, cell)
    return [*states, sequence] if op.return_sequence else states


@raising
def cell(op: _Cell, emit: onnx.Builder) -> list[Value]:
    cell = emit.unsqueeze(op.cell_state, 0) if isinstance(op, webnn.LstmCell) else None
    _, *states = _run(op, emit, "forward", emit.unsqueeze(op.hidden_state, 0), cell)
    return [emit.squeeze(state, 0) for state in states]


def _run(
    op: _Layer | _Cell, emit: onnx.Builder, direction: str, h: Value | None, c: Value | None
) -> Sequence[Value]:
    """The results of ONNX's op: every step's output, then the last states."""
    kind = onnx.GRU if isinstance(op, webnn.Gru | webnn.GruCell) else onnx.LSTM
    directions, hidden = 1 + (direction == "bidirectional"), op.hidden_size

    def stacked(x: Value) -> Value:
        return emit.unsqueeze(x, 0) if isinstance(op, _Cell) else x

    def by_gate(x: Value | None) -> Value:
        if x is None:
            return emit.full([directions, kind.gates * hidden], 0, dtype(op.input))
        if op.layout in ("zrn", "iofg"):
            return stacked(x)
        gates = dict(zip(op.layout, emit.split(stacked(x), [hidden] * kind.gates, 1), strict=True))
        return emit.concat([gates[name] for name in ("zrn" if kind is onnx.GRU else "iofg")], 1)

    bias = emit.concat([by_gate(op.bias), by_gate(op.recurrent_bias)], 1)
    operands = stacked(op.input), by_gate(op.weight), by_gate(op.recurrent_weight), bias
    functions = tuple(name.capitalize() for name in op.activations)
    options: dict[str, Any] = {
        "hidden_size": hidden,
        "direction": direction,
        "activations": None if functions == kind.default_activations else functions * directions,
    }
    if isinstance(op, webnn.Gru | webnn.GruCell):
        gru = onnx.GRU(*operands, None, h, linear_before_reset=op.reset_after, **options)
        return emit.results(gru)
    if op.peephole_weight is None:
        return emit.results(onnx.LSTM(*operands, None, h, initial_c=c, **options))
    zeros = emit.full([directions, shape(op.input)[-2], hidden], 0, dtype(op.input))
    stacks = *operands[1:], stacked(op.peephole_weight), h or zeros, c or zeros
    runs = []
    for index in range(directions):
        own = [emit.gather(each, index) for each in stacks]
        backwards = index == 1 or direction == "reverse"
        runs.append(_with_peepholes(emit, operands[0], own, functions, backwards))
    outputs, *states = zip(*runs, strict=True)
    return [emit.concat(outputs, 1), *(emit.concat(state, 0) for state in states)]


def _with_peepholes(
    emit: onnx.Builder, x: Value, own: Sequence[Value], functions: Sequence[str], backwards: bool
) -> list[Value]:
    """One direction, unrolled: WebNN's output gate sees the old cell state, and ONNX's the new."""
    weight, recurrence, bias, peepholes, h, c = own
    gate, candidate, squash = (getattr(onnx, name) for name in functions)
    steps, hidden = int(shape(x)[0]), shape(h)[1]
    bias = emit.add(*emit.split(bias, [4 * hidden] * 2, 0))
    projected = emit.add(emit.matmul(x, emit.transpose(weight, (1, 0))), bias)
    recurrence, outputs = emit.transpose(recurrence, (1, 0)), {}
    for step in range(steps)[:: -1 if backwards else 1]:
        total = emit.add(emit.gather(projected, step), emit.matmul(h, recurrence))
        sums, new = emit.split(total, [3 * hidden, hidden], 1)
        gates = emit(gate(emit.add(sums, emit.mul(emit.concat([c] * 3, 1), peepholes))))
        admit, show, keep = emit.split(gates, [hidden] * 3, 1)
        c = emit.add(emit.mul(keep, c), emit.mul(admit, emit(candidate(new))))
        h = emit.mul(show, emit(squash(c)))
        outputs[step] = emit.unsqueeze(h, 0, 1)
    sequence = emit.concat([outputs[step] for step in range(steps)], 0)
    return [sequence, emit.unsqueeze(h, 0), emit.unsqueeze(c, 0)]
