"""Recurrent networks over whole sequences, batch first."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Literal

from xdsl.ir import Attribute

from pycomp.dialects.core import Value, dtype, rank, require, shape, tensor
from pycomp.dialects.core.shapes import unify_shapes
from pycomp.dialects.ngraph.base import Layer, floating

__all__ = ["GRUSequence", "LSTMSequence", "OneState", "RNNSequence", "Recurrent"]


class Recurrent(Layer):
    _: KW_ONLY
    hidden_size: int
    direction: Literal["forward", "reverse", "bidirectional"]
    activations: tuple[Literal["sigmoid", "tanh", "relu"], ...]
    activations_alpha: tuple[float, ...] = ()
    activations_beta: tuple[float, ...] = ()
    clip: float = 0.0
    """0 for no limit."""

    def sequence_and_states(self, gates: int, biases: int, activations: int) -> list[Attribute]:
        x, *states, lengths, w, r, b = self.operands
        require(rank(x) == 3, "x must be [batch, steps, inputs]")
        require(len(self.activations) == activations, f"needs {activations} activations")
        require(dtype(lengths).is_integer, "the lengths must be integers")
        (batch, steps, inputs), hidden = shape(x), self.hidden_size
        ways = 2 if self.direction == "bidirectional" else 1
        for state in states:
            unify_shapes(shape(state), [batch, ways, hidden], "a state's shape and the cell's")
        unify_shapes(shape(lengths), [batch], "the lengths and the batch")
        unify_shapes(shape(w), [ways, gates * hidden, inputs], "w's shape and the cell's")
        unify_shapes(shape(r), [ways, gates * hidden, hidden], "r's shape and the cell's")
        unify_shapes(shape(b), [ways, biases * hidden], "b's shape and the cell's")
        type = floating(x, *states, w, r, b)
        last = tensor(type, [batch, ways, hidden])
        return [tensor(type, [batch, ways, steps, hidden]), *[last] * len(states)]


class LSTMSequence(Recurrent, opset=5):
    """A long short-term memory, with gates in the order forget, input, cell, output."""

    x: Value
    initial_hidden_state: Value
    initial_cell_state: Value
    sequence_lengths: Value
    w: Value
    r: Value
    b: Value

    def infer(self) -> Sequence[Attribute]:
        return self.sequence_and_states(gates=4, biases=4, activations=3)


class OneState(Recurrent):
    x: Value
    initial_hidden_state: Value
    sequence_lengths: Value
    w: Value
    r: Value
    b: Value


class GRUSequence(OneState, opset=5):
    """A gated recurrent unit, with gates in the order update, reset, hidden."""

    _: KW_ONLY
    linear_before_reset: bool

    def infer(self) -> Sequence[Attribute]:
        return self.sequence_and_states(gates=3, biases=3 + self.linear_before_reset, activations=2)


class RNNSequence(OneState, opset=5):
    """A plain recurrent network."""

    def infer(self) -> Sequence[Attribute]:
        return self.sequence_and_states(gates=1, biases=1, activations=1)
