"""Attention and rotary embedding, and what their variants in other domains share with them."""

import math
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

from pycomp.compiler.formats.onnx.converters import converts
from pycomp.compiler.formats.onnx.node import OnnxNode
from pycomp.dialects import onnx
from pycomp.dialects.core import BOOL, INT32, Dim, DType, Sym, Value, dtype, rank, require, shape
from pycomp.passes.decompose.attention_parts import (
    additive,
    for_keys,
    grouped_product,
    scaled_scores,
    without_empty_rows,
)


class Attended(NamedTuple):
    """The result of attention, and its intermediate values if it was decomposed."""

    output: Value
    steps: tuple[Value, ...] = ()
    """The scaled scores, those capped, those masked, and the probabilities."""


def split_heads(emit: onnx.Builder, x: Value, heads: int) -> Value:
    """[batch, length, heads * size] as [batch, heads, length, size]."""
    require(rank(x) == 3 and heads > 0, "needs operands of rank 3 and a positive number of heads")
    batch, length, width = shape(x)
    return emit.transpose(emit.reshape(x, [batch, length, heads, width // heads]), (0, 2, 1, 3))


def merge_heads(emit: onnx.Builder, x: Value) -> Value:
    batch, heads, length, size = shape(x)
    return emit.reshape(emit.transpose(x, (0, 2, 1, 3)), [batch, length, heads * size])


def after(emit: onnx.Builder, past: Value | None, new: Value) -> Value:
    return new if past is None else emit.concat([past, new], 2)


def key_positions(emit: onnx.Builder, count: Dim) -> Value:
    return emit.reshape(emit.arange(count, INT32), [1, 1, 1, count])


def query_positions(emit: onnx.Builder, count: Dim, first: Value | Dim) -> Value:
    """Of shape [1 or batch, 1, count, 1]."""
    return emit.add(emit.reshape(emit.arange(count, INT32), [1, 1, count, 1]), first)


def per_batch(emit: onnx.Builder, lengths: Value) -> Value:
    return emit.reshape(emit.cast(lengths, INT32), [-1, 1, 1, 1])


def within(
    emit: onnx.Builder, keys: Value, queries: Value, left: int, right: int
) -> Iterator[Value]:
    """The conditions that a key lies in a query's window. A negative side has no bound."""
    if left >= 0:
        yield emit.greater_equal(keys, emit.sub(queries, min(left, 2**30)))
    if right >= 0:
        yield emit.less_equal(keys, emit.add(queries, min(right, 2**30)) if right else queries)


def combined_mask(
    emit: onnx.Builder, conditions: list[Value], bias: Value | None, like: Value
) -> Value | None:
    """The bias where all conditions hold, and -inf elsewhere."""
    if not conditions:
        return bias
    visible = reduce(lambda a, b: emit(onnx.And(a, b)), conditions)
    return additive(emit, visible, like) if bias is None else emit.where(visible, bias, -math.inf)


def attend(
    emit: onnx.Builder,
    qkv: tuple[Value, Value, Value],
    mask: Value | None,
    scale: float | None,
    *,
    guarded: bool = False,
    softcap: float = 0,
    sink: Value | None = None,
    precision: DType | None = None,
    with_steps: bool = False,
) -> Attended:
    """Emit `onnx.Attention` if it can express this variant, and else its decomposition.

    With `guarded`, fully masked rows give 0 instead of NaN. A `sink` is an extra score for each
    head, which takes part in the softmax and is then dropped.
    """
    q, k, v = qkv
    require(all(rank(each) == 4 for each in qkv), "needs a query, key and value of one rank")
    require(0 not in (shape(q)[3], shape(k)[1]), "needs at least one head, of a size above 0")
    scale = 1 / math.sqrt(shape(q)[3]) if scale is None else scale
    mask = mask and for_keys(emit, mask, k)
    safe, kept = without_empty_rows(emit, mask) if guarded and mask else (mask, None)
    narrows = precision is not None and not precision.holds(dtype(q))
    if not (softcap or sink or narrows or with_steps or dtype(v) is not dtype(q)):
        output = emit(onnx.Attention(q, k, v, safe, scale=scale))
        return Attended(output if kept is None else emit.mul(output, kept))
    scores = scaled_scores(emit, q, k, scale)
    capped = emit.mul(emit(onnx.Tanh(emit.div(scores, softcap))), softcap) if softcap else scores
    masked, logits = (capped if each is None else emit.add(capped, each) for each in (mask, safe))
    if sink is not None:
        column = emit.expand(emit.reshape(sink, [1, -1, 1, 1]), [*shape(logits)[:3], 1])
        logits = emit.concat([logits, column], 3)
    weights = emit(onnx.Softmax(emit.cast(logits, precision or dtype(q)), axis=3))
    weights = emit.slice(emit.cast(weights, dtype(q)), 3, 0, shape(scores)[3])
    weights = weights if kept is None else emit.mul(weights, kept)
    output = grouped_product(emit, weights, emit.cast(v, dtype(q)))
    return Attended(output, (scores, capped, masked, weights))


@converts("Attention")
def attention(node: OnnxNode, emit: onnx.Builder) -> list[Value | None]:
    q, k, v = (node.input(index) for index in range(3))
    node.ignore("q_num_heads", "kv_num_heads")
    if packed := rank(q) == 3:
        q = split_heads(emit, q, node["q_num_heads"])
        k, v = (split_heads(emit, each, node["kv_num_heads"]) for each in (k, v))
    require(rank(q) == rank(k) == rank(v) == 4, "needs operands of rank 3, or of rank 4")
    k, v = after(emit, node.optional(4), k), after(emit, node.optional(5), v)
    step = node.get("qk_matmul_output_mode", 0)
    require(0 <= step <= 3, "qk_matmul_output_mode must be 0, 1, 2 or 3")
    output, steps = attend(
        emit,
        (q, k, v),
        _mask(node, emit, q, shape(k)[2]),
        node.get("scale"),
        guarded=bool(node.optional(3) or node.optional(6)) or node.get("left_window_size", -1) >= 0,
        softcap=max(node.get("softcap", 0), 0),
        precision=node.dtype("softmax_precision", dtype(q)),
        with_steps=node.has_output(3),
    )
    return [merge_heads(emit, output) if packed else output, k, v, steps[step] if steps else None]


def _mask(node: OnnxNode, emit: onnx.Builder, q: Value, count: Dim) -> Value | None:
    bias, past, lengths = node.optional(3), node.optional(4), node.optional(6)
    require(past is None or lengths is None, "takes a past or nonpad_kv_seqlen, not both")
    left, right = node.get("left_window_size", -1), node.get("right_window_size", -1)
    right = 0 if node.get("is_causal") else right
    conditions = []
    if bias is not None:
        bias = additive(emit, bias, q) if dtype(bias) is BOOL else emit.cast(bias, dtype(q))
        bias = _padded(emit, bias, count)
    if lengths is not None or left >= 0 or right >= 0:
        first: Value | Dim = 0 if past is None else shape(past)[2]
        keys = key_positions(emit, count)
        if lengths is not None:
            conditions.append(emit.less(keys, per_batch(emit, lengths)))
            first = emit.sub(per_batch(emit, lengths), shape(q)[2])
        conditions += within(emit, keys, query_positions(emit, shape(q)[2], first), left, right)
    return combined_mask(emit, conditions, bias, q)


def _padded(emit: onnx.Builder, mask: Value, count: Dim) -> Value:
    """A mask with too few columns hides the remaining keys."""
    if not rank(mask) or (missing := count - shape(mask)[-1]) == 0:
        return mask
    require(
        isinstance(missing, Sym) or missing > 0, "the mask has more columns than there are keys"
    )
    return emit.pad(mask, [(0, 0)] * (rank(mask) - 1) + [(0, missing)], -math.inf)


def rotated(emit: onnx.Builder, x: Value, cos: Value, sin: Value, interleaved: bool) -> Value:
    """Rotary embedding: rotate one pair of the last axis for each angle, and keep the rest."""
    *outer, size = shape(x)
    half = shape(cos)[-1]
    turning = emit.slice(x, -1, 0, 2 * half)
    if interleaved:
        a, b = (emit.slice(turning, -1, start, step=2) for start in (0, 1))
    else:
        a, b = emit.split(turning, [half, half], -1)
    pair = (
        emit.sub(emit.mul(a, cos), emit.mul(b, sin)),
        emit.add(emit.mul(a, sin), emit.mul(b, cos)),
    )
    if interleaved:
        rows = emit.concat([emit.reshape(each, [-1, half, 1]) for each in pair], 2)
        turned = emit.reshape(rows, [*outer, 2 * half])
    else:
        turned = emit.concat(pair, -1)
    return turned if size == 2 * half else emit.concat([turned, emit.slice(x, -1, 2 * half)], -1)


def embedded(node: OnnxNode, emit: onnx.Builder, cos: Value, sin: Value, heads: Dim) -> Value:
    """The node's first input, rotated by angles of the shape [batch, length, pairs]."""
    x = node.input(0)
    require(rank(x) in (3, 4), "needs an input of rank 3 or 4")
    require(rank(x) == 4 or heads != 0, "needs num_heads for an input of rank 3")
    by_head = x if rank(x) == 4 else emit.reshape(x, [*shape(x)[:2], heads, -1])
    pairs = (node.get("rotary_embedding_dim") or shape(by_head)[3]) // 2
    require(not isinstance(width := shape(cos)[-1], int) or width >= pairs, "has too few angles")
    cos, sin = (
        emit.unsqueeze(emit.slice(each, 2, 0, pairs), 1 if rank(x) == 4 else 2)
        for each in (cos, sin)
    )
    return emit.reshape(rotated(emit, by_head, cos, sin, node.get("interleaved", False)), shape(x))


@converts("RotaryEmbedding")
def rotary_embedding(node: OnnxNode, emit: onnx.Builder) -> Value:
    cos, sin = node.input(1), node.input(2)
    if (positions := node.optional(3)) is not None:
        cos, sin = emit.gather(cos, positions), emit.gather(sin, positions)
    return embedded(node, emit, cos, sin, node.get("num_heads", 0))


@converts("GeGLU", "SwiGLU")
def gated_unit(node: OnnxNode, emit: onnx.Builder) -> Value:
    kind = onnx.Gelu if node.op_type == "GeGLU" else onnx.Swish
    return emit.mul(emit(kind(node.input(0), **node.settings_of(kind))), node.input(1))
