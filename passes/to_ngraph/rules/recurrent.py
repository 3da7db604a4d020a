"""Recurrent layers. OpenVINO's are batch first, and have one bias and another order of gates."""

from typing import Any

import numpy as np

from pycomp.dialects import ngraph, onnx
from pycomp.dialects.core import FLOAT16, INT32, TensorData, Value, dtype, producer, shape
from pycomp.passes.rewrite.editing import with_known_sizes
from pycomp.passes.to_ngraph.builder import Lowerer
from pycomp.passes.to_ngraph.rules import lower

LSTM_GATES = (2, 0, 3, 1)
"""Where ONNX has the forget, input, cell and output gates."""


@lower
def recurrent(op: onnx.Recurrent, emit: Lowerer) -> list[Value] | None:
    functions = {tuple(f.name.lower() for f in op.functions(way)) for way in range(op.directions)}
    activations = functions.pop()
    if functions or op.clip is not None or not {"sigmoid", "tanh", "relu"}.issuperset(activations):
        return None
    if isinstance(op, onnx.LSTM) and (op.peepholes is not None or op.input_forget):
        return None
    if (weights := _weights(op)) is None:
        return None
    x = emit.transpose(emit[op.input], (1, 0, 2))
    initial = [op.initial_h, op.initial_c] if isinstance(op, onnx.LSTM) else [op.initial_h]
    lengths, (w, r, bias) = _lengths(emit, op, x), weights
    operands = [x, *(_state(emit, op, state) for state in initial), lengths]
    operands += (_stored(emit, *pair) for pair in ((w, op.weight), (r, op.recurrence)))
    operands.append(emit.constant(bias, dtype(x)))
    settings: dict[str, Any] = {
        "hidden_size": op.hidden_size,
        "direction": op.direction,
        "activations": activations,
    }
    if isinstance(op, onnx.GRU):
        settings["linear_before_reset"] = op.linear_before_reset
    kind = {1: ngraph.RNNSequence, 3: ngraph.GRUSequence, 4: ngraph.LSTMSequence}[op.gates]
    sequence, *states = emit.results(kind(*operands, **settings))
    if op.sequence_lens is not None:
        has_run = emit.unsqueeze(emit.less(0, lengths), 1, 2)
        states = [emit.select(has_run, state, 0) for state in states]
    results = [emit.transpose(sequence, (2, 1, 0, 3))]
    results += (emit.transpose(state, (1, 0, 2)) for state in states)
    return list(map(with_known_sizes, results, op.results))


def _weights(op: onnx.Recurrent) -> list[TensorData] | None:
    w, r = onnx.weights(op.weight), onnx.weights(op.recurrence)
    hidden, rows = op.hidden_size, op.gates * op.hidden_size
    zeros = TensorData.of(np.zeros((op.directions, 2 * rows), np.float32))
    both = zeros if op.bias is None else onnx.weights(op.bias)
    if w is None or r is None or both is None:
        return None
    first, second = both.slice(1, 0, rows), both.slice(1, rows, 2 * rows)
    bias = first + second
    if isinstance(op, onnx.GRU) and op.linear_before_reset:  # the hidden gate's two stay apart
        apart = (each.slice(1, 2 * hidden, rows) for each in (first, second))
        bias = TensorData.concat([bias.slice(1, 0, 2 * hidden), *apart], 1)
    if not isinstance(op, onnx.LSTM):
        return [w, r, bias]
    order = np.arange(rows).reshape(op.gates, hidden)[list(LSTM_GATES)].reshape(-1)
    return [each.take(order, 1) for each in (w, r, bias)]


def _stored(emit: Lowerer, weights: TensorData, source: Value) -> Value:
    """Weights that the model keeps in half precision stay so."""
    to, widened = emit.element_type(dtype(source)), producer(source, onnx.Cast)
    is_half = widened and dtype(widened.input) is FLOAT16
    return emit.cast(emit.constant(weights, FLOAT16 if is_half else to), to)


def _state(emit: Lowerer, op: onnx.Recurrent, given: Value | None) -> Value:
    if given is not None:
        return emit.transpose(emit[given], (1, 0, 2))
    dims = emit.sizes([shape(op.input)[1], op.directions, op.hidden_size])
    return emit(ngraph.Broadcast(emit.like(0, emit[op.input]), dims))


def _lengths(emit: Lowerer, op: onnx.Recurrent, x: Value) -> Value:
    if op.sequence_lens is not None:
        return emit.cast(emit[op.sequence_lens], INT32)
    return emit.full_lengths(x)
