"""Recurrent layers."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, TypeAlias

from xdsl.ir import Attribute

from pycomp.dialects.core import Value, require
from pycomp.dialects.core.shapes import unify_shapes
from pycomp.dialects.ncnn.base import (
    Id,
    Layer,
    Params,
    Tagged,
    blob,
    floats,
    require_length,
)

Direction: TypeAlias = Literal["forward", "reverse", "bidirectional"]


class Recurrent(Layer):
    """Runs over one [steps, inputs] sequence. Weights are [directions, gates * hidden, ...].

    Given first states of [directions, hidden], it also gives the last ones.
    """

    gates: ClassVar[int]
    bias_rows: ClassVar[int]
    state_count: ClassVar[int] = 1
    x: Value
    states: Sequence[Value]
    input_weight: Tagged
    bias: Tagged
    hidden_weight: Tagged
    direction: Annotated[Direction, Id(2, Direction)] = "forward"

    def infer(self) -> Sequence[Attribute]:
        steps, inputs = floats(self.x, 2)
        directions, hidden = 1 + (self.direction == "bidirectional"), self.hidden_weight.shape[-1]
        rows = directions, self.gates * hidden
        unify_shapes(self.input_weight.shape, (*rows, inputs), "the input weight's sizes")
        unify_shapes(self.hidden_weight.shape, (*rows, hidden), "the hidden weight's sizes")
        require_length(self.bias, directions * self.bias_rows * hidden, "the bias")
        require(len(self.states) in (0, self.state_count), f"takes {self.state_count} states")
        for state in self.states:
            unify_shapes(floats(state), (directions, hidden), "a state's sizes")
        return [blob([steps, directions * hidden]), *(state.type for state in self.states)]

    def implied_params(self) -> Params:
        return {0: self.hidden_weight.shape[-1], 1: self.input_weight.size}


class RNN(Recurrent):
    name = "ncnn.RNN"
    gates = bias_rows = 1


class GRU(Recurrent):
    """Gates are reset, update, new. The bias has the new gate's input and hidden parts apart."""

    name = "ncnn.GRU"
    gates, bias_rows = 3, 4


class LSTM(Recurrent):
    """Gates are input, forget, output, cell."""

    name = "ncnn.LSTM"
    gates = bias_rows = 4
    state_count = 2
