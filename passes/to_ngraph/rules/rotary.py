"""Rotary embedding, in the one form that every release of the CPU plugin fuses."""

from itertools import product

from pycomp.dialects import ngraph, onnx
from pycomp.dialects.core import (
    Dim,
    Value,
    dtype,
    operand_orders,
    producer,
    rank,
    shape,
    sole_producer,
)
from pycomp.passes.to_ngraph.builder import Lowerer
from pycomp.passes.to_ngraph.rules import lower


@lower
def with_turned_halves(op: onnx.Add, emit: Lowerer) -> Value | None:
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
                return _rotated(emit, emit[x], emit[cos], emit[sin])
    return None


@lower
def with_paired_halves(op: onnx.Concat, emit: Lowerer) -> Value | None:
    """`concat(a * cos - b * sin, a * sin + b * cos)`: what RotaryEmbedding is imported as."""
    if len(op.inputs) != 2 or op.axis != 3:
        return None
    first, second = sole_producer(op.inputs[0], onnx.Sub), sole_producer(op.inputs[1], onnx.Add)
    if not first or not second:
        return None
    for (a, cos), (b, sin) in product(_factors(first.a), _factors(first.b)):
        crossed = any(
            _other_factor(p, a) is sin and _other_factor(q, b) is cos
            for p, q in operand_orders(second)
        )
        if crossed and (x := _whole(a, b)) and _are_angles(cos, sin, x, shape(a)[3]):
            cos, sin = (emit(ngraph.Concat([emit[each]] * 2, axis=3)) for each in (cos, sin))
            return _rotated(emit, emit[x], cos, sin)
    return None


def _rotated(emit: Lowerer, x: Value, cos: Value, sin: Value) -> Value:
    """The plugin's pattern wants the Concat's axis counted from the end."""
    half = int(shape(x)[3]) // 2
    a, b = emit.results(ngraph.VariadicSplit(x, emit.integers(3), emit.integers([half, half])))
    turned = emit(ngraph.Concat([emit.mul(b, -1), a], axis=-1))
    return emit.add(emit.mul(x, cos), emit.mul(turned, sin))


def _factors(value: Value) -> list[tuple[Value, Value]]:
    op = sole_producer(value, onnx.Mul)
    return operand_orders(op) if op else []


def _other_factor(value: Value, factor: Value | None) -> Value | None:
    return next((other for one, other in _factors(value) if one is factor), None)


def _whole(a: Value, b: Value) -> Value | None:
    """The tensor of four axes whose last one has these halves."""
    if rank(a) != 4 or shape(a) != shape(b) or not isinstance(half := shape(a)[3], int):
        return None
    if split := producer(a, onnx.Split):
        return split.input if split.axis == 3 and tuple(split.results) == (a, b) else None
    first, second = producer(a, onnx.Slice), producer(b, onnx.Slice)
    if not first or not second or first.data is not second.data:
        return None
    runs = [(each.axes, each.runs()[3].start, each.runs()[3].step) for each in (first, second)]
    are_halves = runs == [((3,), 0, 1), ((3,), half, 1)] and shape(first.data)[3] == 2 * half
    return first.data if are_halves else None


def _are_angles(cos: Value, sin: Value, x: Value, count: Dim) -> bool:
    """The kernel repeats them along leading axes, but neither the last one, nor x along any."""
    if not dtype(x).is_float or rank(cos) != 4 or shape(cos) != shape(sin):
        return False
    leading = zip(shape(cos)[:3], shape(x), strict=False)
    return shape(cos)[3] == count and all(own in (1, dim) for own, dim in leading)
