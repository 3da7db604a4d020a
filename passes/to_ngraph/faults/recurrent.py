"""Sequences of unequal lengths. With any open size, the plugin's kernel runs them all to the end.

That is harmless while the padding comes last: the steps within a length are right, and the rest
can be cleared. So each direction runs forwards, the reverse one over sequences turned round.
"""

from collections.abc import Sequence

import numpy as np

from pycomp.dialects import ngraph
from pycomp.dialects.core import INT32, Value, dtype, producer, scalar, shape
from pycomp.dialects.ngraph.base import integers
from pycomp.passes.lowering import Fault
from pycomp.passes.rewrite.editing import with_known_sizes
from pycomp.passes.to_ngraph.shorthands import Builder

_Layer = ngraph.LSTMSequence | ngraph.OneState
_USUAL = ("sigmoid", "tanh", "tanh")
_IS_REVERSE = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
_SATURATING = 2.0**14
"""A weight that outweighs all else that a gate reads, and that float16 holds."""


def _ignores_lengths(op: _Layer) -> bool:
    """A layer that the kernel cannot do becomes a loop, which heeds them."""
    is_usual = isinstance(op, ngraph.RNNSequence) or op.activations == _USUAL[: len(op.activations)]
    return is_usual and not op.clip and not _has_full_lengths(op)


def _has_full_lengths(op: _Layer) -> bool:
    """Whether they are the number of steps, as a constant or from `Builder.full_lengths`."""
    if given := integers(op.sequence_lengths):
        return set(given) == {shape(op.x)[1]}
    lengths = producer(op.sequence_lengths, ngraph.Broadcast)
    steps = lengths and producer(lengths.data, ngraph.Gather)
    if not steps or scalar(steps.indices) != 1:
        return False
    dims = producer(steps.data, ngraph.ShapeOf)
    return dims is not None and dims.data is op.x


def masked(op: _Layer, emit: Builder) -> list[Value]:
    lengths = emit.cast(op.sequence_lengths, INT32)
    count = emit.cast(emit.gather(emit(ngraph.ShapeOf(op.x)), 1), INT32)
    steps = _counting(emit, count)
    last = emit.unsqueeze(emit.sub(lengths, 1), 1)
    is_live = emit.unsqueeze(emit.less(steps, emit.unsqueeze(lengths, 1)), 2)
    runs = []
    for way, is_reverse in enumerate(_IS_REVERSE[op.direction]):
        order = emit.sub(last, steps) if is_reverse else None
        x = op.x if order is None else _steps_at(emit, op.x, order, count)
        y, _, *cell = _forwards(emit, op, way, x, is_live)
        y = emit.select(emit.unsqueeze(is_live, 1), y, 0)
        hidden = _steps_at(emit, y, last, count)
        y = y if order is None else emit.unsqueeze(_steps_at(emit, y, order, count), 1)
        runs.append([y, hidden, *cell])
    joined = [_joined(emit, parts) for parts in zip(*runs, strict=True)]
    return list(map(with_known_sizes, joined, op.results))


def _counting(emit: Builder, count: Value) -> Value:
    return emit(ngraph.Range(emit.like(0, count), count, emit.like(1, count), INT32))


def _steps_at(emit: Builder, x: Value, steps: Value, count: Value) -> Value:
    """Other steps for each sequence. A negative one counts from the end, and so is padding.

    It takes rows of the whole batch, since a Gather with `batch_dims` can write out of bounds.
    """
    rows = emit(ngraph.Reshape(x, emit.integers([-1, int(shape(x)[-1])]), False))
    batch = emit.cast(emit.gather(emit(ngraph.ShapeOf(x)), 0), INT32)
    firsts = emit.unsqueeze(emit.mul(_counting(emit, batch), count), 1)
    from_start = emit.select(emit.less(steps, 0), emit.add(steps, count), steps)
    return emit.gather(rows, emit.add(from_start, firsts))


def _joined(emit: Builder, directions: Sequence[Value]) -> Value:
    return emit(ngraph.Concat(directions, axis=1)) if len(directions) > 1 else directions[0]


def _forwards(emit: Builder, op: _Layer, way: int, x: Value, is_live: Value) -> Sequence[Value]:
    """One direction of the layer, run forwards over all steps."""

    def own(stacked: Value, axis: int) -> Value:
        return emit.gather(stacked, [way], axis) if op.direction == "bidirectional" else stacked

    states = [own(state, 1) for state in op.operands[1:-4]]
    w, r, b = (own(weights, 0) for weights in (op.w, op.r, op.b))
    if isinstance(op, ngraph.LSTMSequence) and op.results[2].uses:
        x, w = _keeping_the_cell(emit, x, w, is_live)
    operands = [x, *states, emit.full_lengths(x), w, r, b]
    named = {field.name: each for field, each in zip(op.operand_fields, operands, strict=True)}
    return emit.results(op.but(direction="forward", **named))


def _keeping_the_cell(emit: Builder, x: Value, w: Value, is_live: Value) -> tuple[Value, Value]:
    """Only the last cell state is given out, so the padding must leave it as it is.

    One more input is 1 there, and opens the forget gate and shuts the input gate.
    """
    is_padding = emit.cast(emit(ngraph.LogicalNot(is_live)), dtype(x))
    x = emit(ngraph.Concat([emit.select(is_live, x, 0), is_padding], axis=2))
    column = np.repeat([_SATURATING, -_SATURATING, 0, 0], int(shape(w)[1]) // 4)
    return x, emit(ngraph.Concat([w, emit.like(column.reshape(1, -1, 1), w)], axis=2))


FAULTS = (
    Fault(_Layer, "ignores the lengths of sequences if any size is open", _ignores_lengths, masked),
)
