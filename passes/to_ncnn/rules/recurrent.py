"""Recurrent layers. ncnn runs one sequence at a time, so several go on its batch axis."""

import numpy as np

from pycomp.dialects import ncnn, onnx
from pycomp.dialects.core import FLOAT32, TensorData, Value, shape
from pycomp.passes.to_ncnn import weights
from pycomp.passes.to_ncnn.builder import Lowerer, lower

_LAYERS: dict[type[onnx.Recurrent], tuple[type[ncnn.Recurrent], list[int]]] = {
    onnx.RNN: (ncnn.RNN, [0]),
    onnx.GRU: (ncnn.GRU, [1, 0, 2]),
    onnx.LSTM: (ncnn.LSTM, [0, 2, 1, 3]),
}
"""Each op's layer, and which of ONNX's gates that has in turn."""


def _is_usual(op: onnx.Recurrent) -> bool:
    if op.sequence_lens is not None or op.activations is not None or op.clip is not None:
        return False
    if isinstance(op, onnx.LSTM):
        return op.peepholes is None and not op.input_forget
    return not isinstance(op, onnx.GRU) or op.linear_before_reset


def _matrix(op: onnx.Recurrent, value: Value, order: list[int]) -> TensorData:
    data = weights.floats(value, "its weights")
    gates = data.reshape((op.directions, op.gates, data.size // op.directions // op.gates))
    return gates.take(order, 1).reshape(data.shape)


def _bias(op: onnx.Recurrent, order: list[int]) -> TensorData:
    dims = op.directions, 2, op.gates, op.hidden_size
    given = weights.floats(op.bias, "its bias").array() if op.bias else np.zeros(dims)
    of_input, of_state = given.reshape(dims)[:, :, order].swapaxes(0, 1)
    rows = of_input + of_state
    if isinstance(op, onnx.GRU):
        rows = np.concatenate([rows[:, :2], of_input[:, 2:], of_state[:, 2:]], axis=1)
    return TensorData.of(rows, FLOAT32)


@lower
def recurrent(op: onnx.Recurrent, emit: Lowerer) -> list[Value] | None:
    if not _is_usual(op):
        return None
    kind, order = _LAYERS[type(op)]
    steps, batch, _ = shape(op.input)
    state = op.directions, op.hidden_size

    def by_sequence(value: Value) -> Value:
        first, _, last = shape(value)
        return emit.view(emit.transpose(emit[value], shape(value), (1, 0, 2)), (first, last), batch)

    initial = [op.initial_h, *([op.initial_c] if isinstance(op, onnx.LSTM) else [])]
    states = [by_sequence(each) if each else emit.constant(np.zeros(state)) for each in initial]
    matrices = _matrix(op, op.weight, order), _bias(op, order), _matrix(op, op.recurrence, order)
    outputs, *last = emit.results(kind(by_sequence(op.input), states, *matrices, op.direction))
    return [
        emit.transpose(outputs, (batch, steps, *state), (1, 2, 0, 3)),
        *(emit.transpose(each, (batch, *state), (1, 0, 2)) for each in last),
    ]
