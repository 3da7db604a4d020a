"""Fusing attention: two MatMuls around a Softmax, with optional scales, masks and a NaN guard.

The guard is `Where(IsNaN(p), 0, p)`, which PyTorch adds for rows that are wholly masked.
"""

from typing import NamedTuple

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    FLOAT64,
    Value,
    constant,
    dtype,
    operand_orders,
    producer,
    rank,
    scalar,
    shape,
    sole_producer,
    users,
)
from pycomp.dialects.core.shapes import with_rank
from pycomp.passes.analysis.ranges import Contents, ordinary_contents
from pycomp.passes.decompose.attention_parts import for_keys, swap_last_axes, without_empty_rows
from pycomp.passes.optimize.fuse import fuse
from pycomp.passes.optimize.fuse.numbers import fits

_SWALLOWS_SCORES = -1e30
"""Adding a score to a float32 below this changes nothing, so adding is the same as selecting."""


class _Scores(NamedTuple):
    """`scale * product + mask`."""

    product: onnx.MatMul
    scale: float
    mask: Value | None
    selects: bool = False
    """Whether the model hides scores with a Where, which the mask now does by adding."""


@fuse
def attention(op: onnx.MatMul, emit: onnx.Builder) -> Value | None:
    softmax, guarded = _probabilities(op.a)
    if softmax is None or softmax.axis != rank(op.a) - 1 or rank(op.a) not in (3, 4):
        return None
    if (scores := _scores(emit, softmax.input)) is None:
        return None
    if (guarded or scores.selects) and _may_give_nan(scores, guarded):
        return None
    if not rank(scores.product.a) == rank(scores.product.b) == rank(op.b) == rank(op.a):
        return None
    (q, q_scale), (transposed, t_scale) = _unscaled(scores.product.a), _unscaled(scores.product.b)
    k, k_scale = _unscaled(_keys(emit, transposed))
    q, k, v = (emit.reshape(x, with_rank(shape(x), 4)) for x in (q, k, op.b))
    batch, heads = shape(q)[:2]
    if shape(k)[:2] != shape(v)[:2] or shape(k)[:2] not in ((batch, heads), (batch, 1)):
        return None
    shared_k, shared_v = _unrepeated(emit, k), _unrepeated(emit, v)
    if shape(shared_k)[1] == shape(shared_v)[1]:
        k, v = shared_k, shared_v
    mask, kept = None if _is_zero(scores.mask) else scores.mask, None
    mask = mask and for_keys(emit, mask, k)
    if guarded and mask is not None:
        if dtype(mask).bits < 32:  # a finite mask and a score can add up to -inf
            return None
        mask, kept = without_empty_rows(emit, mask)
    scale = scores.scale * q_scale * t_scale * k_scale
    if scale < 0 or not fits(scale, q) or dtype(q) is FLOAT64:  # ONNX takes its root, in float32
        return None
    output = emit(onnx.Attention(q, k, v, mask, scale=scale))
    return emit.reshape(output if kept is None else emit.mul(output, kept), shape(op.result))


def _may_give_nan(scores: _Scores, guarded: bool) -> bool:
    """Whether scores or mask may hold a NaN, which a Where removes but the fused op would keep.

    Cosine attention has them: it divides a padded key, which is all zeros, by its length.
    """
    if not ordinary_contents(scores.product.result).is_finite:
        return True
    mask = ordinary_contents(scores.mask) if guarded and scores.mask else Contents()
    return mask.nan or mask.plus_infinity


def _probabilities(value: Value) -> tuple[onnx.Softmax | None, bool]:
    """The single-use Softmax that produces this value, and whether a NaN guard follows it."""
    if (guard := sole_producer(value, onnx.Where)) is None:
        return sole_producer(value, onnx.Softmax), False
    test = sole_producer(guard.condition, onnx.IsNaN)
    if test and test.input is guard.y and len(users(guard.y)) == 2 and _is_zero(guard.x):
        return producer(guard.y, onnx.Softmax) if shape(guard.y) == shape(value) else None, True
    return None, False


def _scores(emit: onnx.Builder, value: Value, reach: int = 3) -> _Scores | None:
    """Read back from the logits to the product, gathering up to `reach` masks on the way."""
    core, scale = _unscaled(value)
    if product := sole_producer(core, onnx.MatMul):
        return _Scores(product, scale, None)
    op = sole_producer(value, onnx.Elementwise)
    if not reach or not isinstance(op, onnx.Add | onnx.Where):
        return None
    a, b = op.operands[-2:]
    for inner, other in ((a, b), (b, a)):
        if shape(inner) != shape(value) or (found := _scores(emit, inner, reach - 1)) is None:
            continue
        if isinstance(op, onnx.Add):
            return found._replace(mask=other if found.mask is None else emit.add(found.mask, other))
        if (scalar(other) or 0) <= _SWALLOWS_SCORES:
            shown = found.mask or emit.like(0, other)
            sides = (shown, other) if inner is a else (other, shown)
            return found._replace(mask=emit.where(op.condition, *sides), selects=True)
    return None


def _unscaled(value: Value) -> tuple[Value, float]:
    """The value before it was multiplied or divided by numbers, and their whole factor."""
    factor = 1.0
    while isinstance(op := value.owner, onnx.Mul | onnx.Div) and len(users(value)) <= 1:
        x, number = next(((x, n) for x, y in operand_orders(op) if (n := scalar(y))), (value, None))
        if not number or shape(x) != shape(value):
            break
        value, factor = x, factor / number if isinstance(op, onnx.Div) else factor * number
    return value, factor


def _keys(emit: onnx.Builder, transposed: Value) -> Value:
    """Undo the transpose, which PyTorch may have done with batch and heads as one axis."""
    *outer, size, count = shape(transposed)
    merged = producer(transposed, onnx.Reshape)
    if (
        merged
        and shape(merged.data)[-2:] == (size, count)
        and producer(merged.data, onnx.Transpose)
    ):
        keys = swap_last_axes(emit, merged.data)
        before = producer(keys, onnx.Reshape)
        return emit.reshape(before.data if before else keys, [*outer, count, size])
    return swap_last_axes(emit, transposed)


def _unrepeated(emit: onnx.Builder, x: Value) -> Value:
    """The key's or value's heads before each was repeated for a group of queries."""
    merged = producer(x, onnx.Reshape)
    repeat = producer(merged.data if merged else None, onnx.Movement)
    if not isinstance(repeat, onnx.Expand | onnx.Tile) or rank(repeat.result) != 5:
        return x
    batch, groups, _, count, size = shape(repeat.result)
    once = with_rank(shape(repeat.input), 5) == (batch, groups, 1, count, size)
    if not once or (shape(x)[0], *shape(x)[2:]) != (batch, count, size):
        return x
    return emit.reshape(repeat.input, [batch, groups, count, size])


def _is_zero(value: Value | None) -> bool:
    data = constant(value)
    return data is not None and not any(piece.any() for piece in data.pieces())
