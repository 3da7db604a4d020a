"""Recurrent layers. Time always comes first: ONNX's other layout imports with transposes."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from xdsl.ir import Attribute

from pycomp.dialects.core import Array, Value, common_dtype, dtype, rank, require, shape, tensor
from pycomp.dialects.core.shapes import unify_shapes
from pycomp.dialects.onnx.base import OnnxOp

__all__ = ["GRU", "LSTM", "RNN", "Activation", "Recurrent"]

ACTIVATIONS: dict[str, tuple[tuple[float, ...], Callable[..., Any]]] = {
    "Relu": ((), lambda x: np.maximum(x, 0)),
    "Tanh": ((), np.tanh),
    "Sigmoid": ((), lambda x: 1 / (1 + np.exp(-x))),
    "Softsign": ((), lambda x: x / (1 + abs(x))),
    "Softplus": ((), lambda x: np.logaddexp(x, 0)),
    "LeakyRelu": ((0.01,), lambda x, alpha: np.where(x < 0, alpha * x, x)),
    "ThresholdedRelu": ((1.0,), lambda x, alpha: np.where(x > alpha, x, 0)),
    "Elu": ((1.0,), lambda x, alpha: np.where(x < 0, alpha * np.expm1(x), x)),
    "Affine": ((1.0, 0.0), lambda x, alpha, beta: alpha * x + beta),
    "ScaledTanh": ((1.0, 1.0), lambda x, alpha, beta: alpha * np.tanh(beta * x)),
    "HardSigmoid": ((0.2, 0.5), lambda x, alpha, beta: np.clip(alpha * x + beta, 0, 1)),
}
"""By name: the defaults of the alpha and beta that it takes, and the function."""


class Activation(NamedTuple):
    name: str
    parameters: tuple[float, ...]

    def __call__(self, x: Array) -> Array:
        return ACTIVATIONS[self.name][1](x, *self.parameters)


class _Weights(NamedTuple):
    """What one direction's step needs."""

    recurrence: Array
    recurrent_bias: Array
    peepholes: Array
    functions: Sequence[Activation]


class Recurrent(OnnxOp):
    """Gives every step's output [steps, directions, batch, hidden], then the last states.

    Past a sequence's length its outputs are zero and its states stay as they are.
    A sequence of length 0 ends in zeros.
    """

    gates: ClassVar[int]
    states: ClassVar[int] = 1
    default_activations: ClassVar[tuple[str, ...]]

    input: Value
    """[steps, batch, features]"""
    weight: Value
    """[directions, gates * hidden, features]"""
    recurrence: Value
    """[directions, gates * hidden, hidden]"""
    bias: Value | None = None
    """[directions, 2 * gates * hidden]: the input's, then the recurrence's."""
    sequence_lens: Value | None = None
    initial_h: Value | None = None
    _: KW_ONLY
    hidden_size: int
    direction: Literal["forward", "reverse", "bidirectional"] = "forward"
    activations: tuple[str, ...] | None = None
    """Those of each direction in turn; None for the usual ones."""
    activation_alpha: tuple[float, ...] = ()
    activation_beta: tuple[float, ...] = ()
    clip: float | None = None

    @property
    def directions(self) -> int:
        return 2 if self.direction == "bidirectional" else 1

    def runs_backwards(self, direction: int) -> bool:
        return direction == 1 or self.direction == "reverse"

    def functions(self, direction: int) -> list[Activation]:
        """One direction's activations. Each takes the next alpha and beta, if it needs them."""
        given = iter(self.activation_alpha), iter(self.activation_beta)
        functions = [
            Activation(name, tuple(map(next, given, ACTIVATIONS[name][0])))
            for name in self.activations or self.default_activations * self.directions
        ]
        count = len(self.default_activations)
        return functions[direction * count : (direction + 1) * count]

    def infer(self) -> list[Attribute]:
        require(rank(self.input) == 3, "the input must be [steps, batch, features]")
        (steps, batch, features), hidden = shape(self.input), self.hidden_size
        count, rows = self.directions, self.gates * hidden
        state = (count, batch, hidden)
        expected = {
            "weight": (count, rows, features),
            "recurrence": (count, rows, hidden),
            "bias": (count, 2 * rows),
            "sequence_lens": (batch,),
            "initial_h": state,
            "initial_c": state,
            "peepholes": (count, 3 * hidden),
        }
        for field in self.operand_fields[1:]:
            if (value := getattr(self, field.name)) is not None:
                unify_shapes(shape(value), expected[field.name], f"{field.name}'s sizes")
        require(not self.sequence_lens or dtype(self.sequence_lens).is_integer, "lengths are whole")
        if self.activations is not None:
            needed = count * len(self.default_activations)
            require(len(self.activations) == needed, f"needs {needed} activations")
            for name in self.activations:
                require(name in ACTIVATIONS, f"{name!r} is not an activation")
        element = common_dtype(*(v for v in self.operands if v is not self.sequence_lens))
        require(element.is_float, "takes floats")
        return [tensor(element, (steps, *state)), *[tensor(element, state)] * self.states]

    def evaluate(
        self,
        x: Array,
        weight: Array,
        recurrence: Array,
        bias: Array | None,
        lengths: Array | None,
        initial_h: Array | None,
        initial_c: Array | None = None,
        peepholes: Array | None = None,
    ) -> list[Array]:
        (steps, batch, _), count, hidden = x.shape, self.directions, self.hidden_size
        bias = np.zeros((count, 2 * weight.shape[1]), x.dtype) if bias is None else bias
        peepholes = np.zeros((count, 3 * hidden), x.dtype) if peepholes is None else peepholes
        y = np.zeros((steps, count, batch, hidden), x.dtype)
        last = np.zeros((self.states, count, batch, hidden), x.dtype)
        for state, initial in zip(last, (initial_h, initial_c), strict=False):
            state[...] = 0 if initial is None else initial
        for d in range(count):
            input_bias, recurrent_bias = np.split(bias[d], 2)
            projected = x @ weight[d].T + input_bias
            weights = _Weights(recurrence[d].T, recurrent_bias, peepholes[d], self.functions(d))
            for t in range(steps)[:: -1 if self.runs_backwards(d) else 1]:
                live = True if lengths is None else (t < lengths)[:, None]
                last[:, d] = np.where(
                    live, self._step(projected[t], last[:, d], weights), last[:, d]
                )
                y[t, d] = np.where(live, last[0, d], 0)
        return [y, *(last if lengths is None else np.where(lengths[:, None] > 0, last, 0))]

    def _step(self, x: Array, states: Array, weights: _Weights) -> list[Array]:
        """The next states, given the input's product with its weight."""
        raise NotImplementedError

    def _clipped(self, x: Array) -> Array:
        return x if self.clip is None else np.clip(x, -self.clip, self.clip)


class RNN(Recurrent):
    name = "onnx.RNN"
    gates = 1
    default_activations = ("Tanh",)

    def _step(self, x: Array, states: Array, weights: _Weights) -> list[Array]:
        (f,) = weights.functions
        return [f(self._clipped(x + states[0] @ weights.recurrence + weights.recurrent_bias))]


class GRU(Recurrent):
    """Gates are ordered update, reset, hidden."""

    name = "onnx.GRU"
    gates = 3
    default_activations = ("Sigmoid", "Tanh")
    _: KW_ONLY
    linear_before_reset: bool = False

    def _step(self, x: Array, states: Array, weights: _Weights) -> list[Array]:
        (h,), (f, g), split = states, weights.functions, 2 * self.hidden_size
        recurrent = h @ weights.recurrence + weights.recurrent_bias
        update, reset = np.split(f(self._clipped(x + recurrent)[:, :split]), 2, 1)
        if self.linear_before_reset:
            recurrent = reset * recurrent[:, split:]
        else:
            recurrent = reset * h @ weights.recurrence[:, split:] + weights.recurrent_bias[split:]
        return [(1 - update) * g(self._clipped(x[:, split:] + recurrent)) + update * h]


class LSTM(Recurrent):
    """Gates are ordered input, output, forget, cell; peepholes input, output, forget."""

    name = "onnx.LSTM"
    gates = 4
    states = 2
    default_activations = ("Sigmoid", "Tanh", "Tanh")
    _: KW_ONLY
    initial_c: Value | None = None
    peepholes: Value | None = None
    input_forget: bool = False

    def _step(self, x: Array, states: Array, weights: _Weights) -> list[Array]:
        (h, c), (f, g, squash) = states, weights.functions
        i, o, forget, new = np.split(x + h @ weights.recurrence + weights.recurrent_bias, 4, 1)
        peep_i, peep_o, peep_forget = np.split(weights.peepholes, 3)
        i = f(self._clipped(i + peep_i * c))
        forget = 1 - i if self.input_forget else f(self._clipped(forget + peep_forget * c))
        c = forget * c + i * g(self._clipped(new))
        return [f(self._clipped(o + peep_o * c)) * squash(c), c]
