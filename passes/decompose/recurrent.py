"""Recurrent layers, unrolled. The input's product with its weight is taken once, for all steps."""

from collections.abc import Sequence

from pycomp.dialects import onnx
from pycomp.dialects.core import Value, dtype, shape, supported
from pycomp.passes.decompose import decompose

MAX_STEPS = 2048


@decompose
def unroll(op: onnx.Recurrent, emit: onnx.Builder) -> list[Value]:
    steps = int(shape(op.input)[0])
    supported(steps > 0, "its sequence is empty")
    supported(
        steps <= MAX_STEPS, f"it would be unrolled for {steps} steps; the limit is {MAX_STEPS}"
    )
    runs = [_Direction(emit, op, direction).run(steps) for direction in range(op.directions)]
    outputs, *states = zip(*runs, strict=True)
    return [emit.concat(outputs, 1), *(emit.concat(state, 0) for state in states)]


class _Direction:
    """One direction of a layer. Within a step, every value is [batch, features]."""

    def __init__(self, emit: onnx.Builder, op: onnx.Recurrent, index: int) -> None:
        self.emit, self.op, self.index = emit, op, index
        self.functions = op.functions(index)
        self.hidden, self.batch = op.hidden_size, shape(op.input)[1]
        self.recurrence = [emit.transpose(self.own(op.recurrence), (1, 0))]
        self.bias: Value | None = None
        self.late_bias: Value | None = None
        """The part of the bias that a GRU's reset gate scales, and that so cannot be hoisted."""
        if op.bias is not None:
            self.bias, rest = emit.split(self.own(op.bias), [op.gates * self.hidden] * 2, 0)
            if isinstance(op, onnx.GRU) and op.linear_before_reset:
                rest, self.late_bias = emit.split(rest, [2 * self.hidden, self.hidden], 0)
                rest = emit.pad(rest, [(0, self.hidden)])
            self.bias = emit.add(self.bias, rest)
        if isinstance(op, onnx.GRU) and not op.linear_before_reset:
            self.recurrence = [*emit.split(self.recurrence[0], [2 * self.hidden, self.hidden], 1)]
        self.peepholes: Sequence[Value | None] = [None] * 3
        if isinstance(op, onnx.LSTM) and op.peepholes is not None:
            self.peepholes = emit.split(self.own(op.peepholes), [self.hidden] * 3, 0)

    def own(self, stacked: Value) -> Value:
        return self.emit.squeeze(self.emit.slice(stacked, 0, self.index, self.index + 1), 0)

    def run(self, steps: int) -> list[Value]:
        """Its outputs and last states, each with an axis for the direction."""
        emit, op = self.emit, self.op
        initial = [op.initial_h, op.initial_c] if isinstance(op, onnx.LSTM) else [op.initial_h]
        states = [
            self.own(given) if given else emit.full([self.batch, self.hidden], 0, dtype(op.input))
            for given in initial
        ]
        projected, outputs = self.projected(steps), {}
        lengths = op.sequence_lens and emit.unsqueeze(op.sequence_lens, 1)
        for t in range(steps)[:: -1 if op.runs_backwards(self.index) else 1]:
            new = self.step(emit.squeeze(emit.slice(projected, 0, t, t + 1), 0), *states)
            outputs[t] = new[0]
            if lengths is not None:
                live = emit.greater(lengths, t)
                outputs[t] = emit.where(live, new[0], 0)
                new = [emit.where(live, *pair) for pair in zip(new, states, strict=True)]
            states = new
        if lengths is not None:
            states = [emit.where(emit.greater(lengths, 0), state, 0) for state in states]
        y = emit.concat([outputs[t] for t in range(steps)], 0)
        y = emit.reshape(y, [steps, 1, self.batch, self.hidden])
        return [y, *(emit.unsqueeze(state, 0) for state in states)]

    def projected(self, steps: int) -> Value:
        emit, op = self.emit, self.op
        rows = emit.reshape(op.input, [steps * self.batch, shape(op.input)[2]])
        rows = emit.matmul(rows, emit.transpose(self.own(op.weight), (1, 0)))
        rows = rows if self.bias is None else emit.add(rows, self.bias)
        return emit.reshape(rows, [steps, self.batch, op.gates * self.hidden])

    def step(self, x: Value, h: Value, c: Value | None = None) -> list[Value]:
        if isinstance(self.op, onnx.GRU):
            return [self.gru(x, h)]
        total = self.emit.add(x, self.emit.matmul(h, self.recurrence[0]))
        return [self.gate(0, total)] if c is None else self.lstm(total, c)

    def gru(self, x: Value, h: Value) -> Value:
        emit, parts = self.emit, [2 * self.hidden, self.hidden]
        x_gates, x_new = emit.split(x, parts, 1)
        h_gates, h_new = emit.matmul(h, self.recurrence[0]), None
        if len(self.recurrence) == 1:
            h_gates, h_new = emit.split(h_gates, parts, 1)
        update, reset = emit.split(self.gate(0, emit.add(x_gates, h_gates)), [self.hidden] * 2, 1)
        if h_new is None:
            h_new = emit.matmul(emit.mul(reset, h), self.recurrence[1])
        else:
            h_new = emit.mul(reset, emit.add(h_new, self.late_bias) if self.late_bias else h_new)
        new = self.gate(1, emit.add(x_new, h_new))
        return emit.add(new, emit.mul(update, emit.sub(h, new)))

    def lstm(self, total: Value, c: Value) -> list[Value]:
        assert isinstance(self.op, onnx.LSTM)
        emit = self.emit
        *gates, new = emit.split(total, [self.hidden] * 4, 1)

        def opening(index: int, cell: Value) -> Value:
            peephole, x = self.peepholes[index], gates[index]
            return self.gate(0, emit.add(x, emit.mul(peephole, cell)) if peephole else x)

        admit = opening(0, c)
        keep = emit.sub(1, admit) if self.op.input_forget else opening(2, c)
        c = emit.add(emit.mul(keep, c), emit.mul(admit, self.gate(1, new)))
        return [emit.mul(opening(1, c), _activated(emit, self.functions[2], c)), c]

    def gate(self, function: int, x: Value) -> Value:
        if (bound := self.op.clip) is not None:
            x = self.emit.clip(x, -bound, bound)
        return _activated(self.emit, self.functions[function], x)


def _activated(emit: onnx.Builder, function: onnx.Activation, x: Value) -> Value:
    match function:
        case "Affine", (alpha, beta):
            return emit.add(emit.mul(x, alpha), beta)
        case "ScaledTanh", (alpha, beta):
            return emit.mul(emit(onnx.Tanh(emit.mul(x, beta))), alpha)
        case "ThresholdedRelu", (alpha,):
            return emit.where(emit.greater(x, alpha), x, 0)
    settings = dict(zip(("alpha", "beta"), function.parameters, strict=False))
    return emit(getattr(onnx, function.name)(x, **settings))
