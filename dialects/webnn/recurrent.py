"""GRU and LSTM, over a sequence or for one step."""

from collections.abc import Sequence
from typing import Literal

from xdsl.ir import Attribute

from pycomp.dialects.core import Dim, Value, dtype, require, shape
from pycomp.dialects.core.dims import may_equal
from pycomp.dialects.webnn.base import (
    FLOATS,
    Sizes,
    WebNNOp,
    operand,
    require_like,
)

__all__ = ["Gru", "GruCell", "Lstm", "LstmCell"]


Activations = tuple[Literal["relu", "sigmoid", "tanh"], ...]
Direction = Literal["forward", "backward", "both"]


class Gru(WebNNOp):
    """Gives the last hidden state, then all of them if `return_sequence`."""

    name = "webnn.gru"
    input: Value
    weight: Value
    recurrent_weight: Value
    steps: Dim
    hidden_size: int
    bias: Value | None = None
    recurrent_bias: Value | None = None
    initial_hidden_state: Value | None = None
    reset_after: bool = True
    return_sequence: bool = False
    direction: Direction = "forward"
    layout: Literal["zrn", "rzn"] = "zrn"
    activations: Activations = ("sigmoid", "tanh")

    def infer(self) -> Sequence[Attribute]:
        return _sequence_results(self, gates=3, states=[self.initial_hidden_state])


class GruCell(WebNNOp):
    name = "webnn.gruCell"
    input: Value
    weight: Value
    recurrent_weight: Value
    hidden_state: Value
    hidden_size: int
    bias: Value | None = None
    recurrent_bias: Value | None = None
    reset_after: bool = True
    layout: Literal["zrn", "rzn"] = "zrn"
    activations: Activations = ("sigmoid", "tanh")

    def infer(self) -> Sequence[Attribute]:
        return _state_types(self, 3, [self.hidden_state], (), self.takes(self.input, FLOATS, 2))


class Lstm(WebNNOp):
    """Gives the last hidden and cell states, then all hidden ones if `return_sequence`."""

    name = "webnn.lstm"
    input: Value
    weight: Value
    recurrent_weight: Value
    steps: Dim
    hidden_size: int
    bias: Value | None = None
    recurrent_bias: Value | None = None
    peephole_weight: Value | None = None
    initial_hidden_state: Value | None = None
    initial_cell_state: Value | None = None
    return_sequence: bool = False
    direction: Direction = "forward"
    layout: Literal["iofg", "ifgo"] = "iofg"
    activations: Activations = ("sigmoid", "tanh", "tanh")

    def infer(self) -> Sequence[Attribute]:
        states = [self.initial_hidden_state, self.initial_cell_state]
        return _sequence_results(self, gates=4, states=states)


class LstmCell(WebNNOp):
    name = "webnn.lstmCell"
    input: Value
    weight: Value
    recurrent_weight: Value
    hidden_state: Value
    cell_state: Value
    hidden_size: int
    bias: Value | None = None
    recurrent_bias: Value | None = None
    peephole_weight: Value | None = None
    layout: Literal["iofg", "ifgo"] = "iofg"
    activations: Activations = ("sigmoid", "tanh", "tanh")

    def infer(self) -> Sequence[Attribute]:
        states = [self.hidden_state, self.cell_state]
        return _state_types(self, 4, states, (), self.takes(self.input, FLOATS, 2))


def _sequence_results(
    op: Gru | Lstm, gates: int, states: Sequence[Value | None]
) -> list[Attribute]:
    steps, *step = op.takes(op.input, FLOATS, 3)
    require(may_equal(steps, op.steps), f"steps must be the input's first size, {steps}")
    types = _state_types(op, gates, states, (1 + (op.direction == "both"),), step)
    if op.return_sequence:
        types.append(operand(dtype(op.input), (steps, *shape(types[0]))))
    return types


def _state_types(
    op: Gru | GruCell | Lstm | LstmCell,
    gates: int,
    states: Sequence[Value | None],
    directions: Sizes,
    step: Sequence[Dim],
) -> list[Attribute]:
    (batch, features), hidden = step, op.hidden_size
    require(len(op.activations) == gates - 1, f"needs {gates - 1} activations")
    for what, sizes in {
        "weight": (gates * hidden, features),
        "recurrent_weight": (gates * hidden, hidden),
        "bias": (gates * hidden,),
        "recurrent_bias": (gates * hidden,),
        "peephole_weight": (3 * hidden,),
    }.items():
        require_like(getattr(op, what, None), op.input, directions + sizes, what)
    state_shape = (*directions, batch, hidden)
    for state in states:
        require_like(state, op.input, state_shape, "a state")
    return [operand(dtype(op.input), state_shape)] * len(states)
