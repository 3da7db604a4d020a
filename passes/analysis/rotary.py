"""Recognising rotary position embedding (RoPE), for which runtimes have fused kernels."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    Dim,
    Value,
    dtype,
    operand_orders,
    producer,
    rank,
    shape,
    size,
    sole_producer,
)
from pycomp.dialects.core.matching import constant_last


class Rotation(NamedTuple):
    """Each pair (a, b) on the last of x's four axes becomes (a cos - b sin, a sin + b cos).

    The angles have four axes too, and broadcast to x along the first three. The op's result has
    the turned elements in x's order, but perhaps not in its shape.
    """

    x: Value
    cos: Value
    sin: Value
    interleaved: bool = False
    """Whether neighbours are paired. Otherwise the first half is paired with the second."""
    rest: Sequence[Value] = ()
    """What follows on the result's last axis, where only a part of each head is turned."""

    @property
    def pairs(self) -> int:
        return int(shape(self.x)[3]) // 2

    @property
    def has_angle_per_pair(self) -> bool:
        """Otherwise each element has its own."""
        return shape(self.cos)[3] == self.pairs


def rotation(op: onnx.Add | onnx.Concat) -> Rotation | None:
    return _of_turned_halves(op) if isinstance(op, onnx.Add) else _of_pairs(op)


def has_equal_halves(angles: Value) -> bool:
    """Whether the last axis has equal halves, as after PyTorch's `cat([freqs, freqs])`."""
    while op := producer(angles, onnx.OnnxOp):
        if isinstance(op, onnx.Concat):
            return op.axis == rank(angles) - 1 and list(op.inputs) == [op.inputs[0]] * 2
        if isinstance(op, onnx.Mul) and size(constant_last(op)[1]) == 1:
            source = constant_last(op)[0]
        elif isinstance(op, onnx.Cos | onnx.Sin | onnx.Cast | onnx.Reshape):
            source = op.operands[0]
        else:
            return False
        if shape(source)[-1:] != shape(angles)[-1:]:
            return False
        angles = source
    return False


def _of_turned_halves(op: onnx.Add) -> Rotation | None:
    """`x * cos + concat(-b, a) * sin`, where a and b are the halves of x: PyTorch's spelling."""
    for straight, crossed in operand_orders(op):
        for turned, sin in _factors(crossed):
            join = sole_producer(turned, onnx.Concat)
            if not join or len(join.inputs) != 2 or join.axis != 3:
                continue
            negated = sole_producer(join.inputs[0], onnx.Neg)
            x = _whole(join.inputs[1], negated.operands[0]) if negated else None
            cos = _other_factor(straight, x)
            if x and cos and _are_angles(cos, sin, x, shape(x)[3]):
                return Rotation(x, cos, sin)
    return None


def _of_pairs(op: onnx.Concat) -> Rotation | None:
    """`a * cos - b * sin` beside `a * sin + b * cos`: what RotaryEmbedding is imported as."""
    if len(op.inputs) < 2 or op.axis != rank(op.result) - 1:
        return None
    stacked = [each.data for part in op.inputs if (each := sole_producer(part, onnx.Reshape))]
    interleaved = len(stacked) == 2 and [shape(part)[-1] for part in op.inputs] == [1, 1]
    parts = stacked if interleaved else op.inputs
    first, second = sole_producer(parts[0], onnx.Sub), sole_producer(parts[1], onnx.Add)
    if not first or not second:
        return None
    for (a, cos), (b, sin) in product(_factors(first.a), _factors(first.b)):
        crossed = any(
            _other_factor(p, a) is sin and _other_factor(q, b) is cos
            for p, q in operand_orders(second)
        )
        if crossed and (x := _whole(a, b, interleaved)) and _are_angles(cos, sin, x, shape(a)[3]):
            return Rotation(x, cos, sin, interleaved, op.inputs[2:])
    return None


def _factors(value: Value) -> list[tuple[Value, Value]]:
    op = sole_producer(value, onnx.Mul)
    return operand_orders(op) if op else []


def _other_factor(value: Value, factor: Value | None) -> Value | None:
    return next((other for one, other in _factors(value) if one is factor), None)


def _whole(a: Value, b: Value, interleaved: bool = False) -> Value | None:
    """The tensor of four axes whose last one has these halves, or these even and odd elements."""
    if rank(a) != 4 or shape(a) != shape(b) or not isinstance(half := shape(a)[3], int):
        return None
    if split := producer(a, onnx.Split):
        are_halves = split.axis == 3 and tuple(split.results) == (a, b)
        return split.input if are_halves and not interleaved else None
    first, second = producer(a, onnx.Slice), producer(b, onnx.Slice)
    if not first or not second or first.data is not second.data:
        return None
    runs = [(each.axes, each.runs()[3].start, each.runs()[3].step) for each in (first, second)]
    start, step = (1, 2) if interleaved else (half, 1)
    fits = runs == [((3,), 0, step), ((3,), start, step)] and shape(first.data)[3] == 2 * half
    return first.data if fits else None


def _are_angles(cos: Value, sin: Value, x: Value, count: Dim) -> bool:
    """Whether the angles fit the kernels, which broadcast just them, along leading axes only."""
    if not dtype(x).is_float or rank(cos) != 4 or shape(cos) != shape(sin):
        return False
    leading = zip(shape(cos)[:3], shape(x), strict=False)
    return shape(cos)[3] == count and all(own in (1, dim) for own, dim in leading)
