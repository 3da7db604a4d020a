"""The attention ops of onnxruntime's domain, com.microsoft."""

from pycomp.compiler.formats.onnx.contrib import converts_contrib, lacks_inputs, plus
from pycomp.compiler.formats.onnx.node import OnnxNode
from pycomp.compiler.formats.onnx.ops.attention import (
    after,
    attend,
    combined_mask,
    embedded,
    key_positions,
    merge_heads,
    per_batch,
    query_positions,
    rotated,
    split_heads,
    within,
)
from pycomp.compiler.formats.onnx.ops.quantization import scaled_product
from pycomp.dialects import onnx
from pycomp.dialects.core import (
    Dim,
    Unsupported,
    Value,
    dtype,
    rank,
    require,
    shape,
    size,
    supported,
)
from pycomp.dialects.core.dims import maximum, may_equal
from pycomp.passes.decompose.attention_parts import additive


@converts_contrib("Attention")
def attention(node: OnnxNode, emit: onnx.Builder) -> list[Value | None]:
    lacks_inputs(node, past_sequence_length=6)
    projected = plus(emit, emit.matmul(node.input(0), node.input(1)), node.optional(2))
    return _self_attention(node, emit, projected, *map(node.optional, (3, 4, 5)))


@converts_contrib("QAttention")
def quantized_attention(node: OnnxNode, emit: onnx.Builder) -> list[Value | None]:
    x, weights = ((node.input(i), node.input(i + 3), node.optional(i + 6)) for i in (0, 1))
    projected = emit.add(scaled_product(emit, x, weights), node.input(2))
    return _self_attention(node, emit, projected, node.optional(5), node.optional(8), None)


def _self_attention(
    node: OnnxNode,
    emit: onnx.Builder,
    projected: Value,
    padding: Value | None,
    past: Value | None,
    bias: Value | None,
) -> list[Value | None]:
    for name in ("do_rotary", "past_present_share_buffer"):
        supported(not node.get(name), f"{name} is not supported")
    node.ignore("rotary_embedding_dim")
    widths = node.get("qkv_hidden_sizes") or [shape(projected)[-1] // 3] * 3
    q, k, v = (split_heads(emit, x, node["num_heads"]) for x in emit.split(projected, widths, -1))
    if past is not None:
        k, v = (after(emit, emit.gather(past, index), x) for index, x in enumerate((k, v)))
    output = _padded_attention(node, emit, (q, k, v), padding, bias)
    if not node.has_output(1):
        return [output]
    return [output, emit.concat([emit.unsqueeze(each, 0) for each in (k, v)], 0)]


@converts_contrib("MultiHeadAttention")
def multi_head_attention(node: OnnxNode, emit: onnx.Builder) -> list[Value]:
    lacks_inputs(node, past_sequence_length=8, cache_indirection=9)
    supported(node.optional(2), "a key and value packed into one operand are not supported")
    operands = [node.input(index) for index in range(3)]
    if (bias := node.optional(3)) is not None:
        width = shape(operands[0])[2]
        biases = emit.split(bias, [width, width, size(bias) - 2 * width], 0)
        # A key and a value that come split into heads have had their biases added.
        operands = [
            x if rank(x) == 4 else emit.add(x, b) for x, b in zip(operands, biases, strict=True)
        ]
    heads = node["num_heads"]
    q, k, v = (x if rank(x) == 4 else split_heads(emit, x, heads) for x in operands)
    k, v = after(emit, node.optional(6), k), after(emit, node.optional(7), v)
    first = 0 if node.optional(6) is None else shape(node.input(6))[2]
    supported(
        not node.get("unidirectional") or first + shape(q)[2] == shape(k)[2],
        "is unidirectional, but does not have a new key for each query",
    )
    return [_padded_attention(node, emit, (q, k, v), node.optional(4), node.optional(5)), k, v]


def _padded_attention(
    node: OnnxNode,
    emit: onnx.Builder,
    qkv: tuple[Value, Value, Value],
    padding: Value | None,
    bias: Value | None,
) -> Value:
    """These ops mask with finite values, so even a fully masked row has a defined softmax."""
    q, k, _ = qkv
    (batch, _, queries, _), keys, lowest = shape(q), shape(k)[2], dtype(q).bounds[0]
    hidden = max(node.get("mask_filter_value", -10000.0), lowest)
    mask = padding and additive(emit, _unpadded(emit, padding, batch, keys), q, hidden)
    if node.get("unidirectional") and queries != 1:
        positions = query_positions(emit, queries, keys - queries)
        earlier = emit.less_equal(key_positions(emit, keys), positions)
        mask = emit.where(earlier, mask or emit.like(0, q), lowest)
    mask = bias if mask is None else plus(emit, mask, bias)
    return merge_heads(emit, attend(emit, qkv, mask, node.get("scale") or None).output)


def _unpadded(emit: onnx.Builder, padding: Value, batch: Dim, keys: Dim) -> Value:
    """The key padding mask, given as 0/1 flags, as lengths, or as end and start positions."""
    if rank(padding) in (2, 3):
        return emit.unsqueeze(emit.greater(padding, 0), *range(1, 5 - rank(padding)))
    supported(shape(padding) in ((batch,), (2 * batch,)), "its form of mask is not supported")
    positions = key_positions(emit, keys)
    visible = emit.less(positions, per_batch(emit, emit.slice(padding, 0, 0, batch)))
    if size(padding) == batch:
        return visible
    starts = per_batch(emit, emit.slice(padding, 0, batch))
    return emit(onnx.And(visible, emit.greater_equal(positions, starts)))


@converts_contrib("GroupQueryAttention")
def group_query_attention(node: OnnxNode, emit: onnx.Builder) -> list[Value]:
    lacks_inputs(node, k_scale=12, v_scale=13, q_norm_weight=14, k_norm_weight=15, query_seqlens=16)
    supported(node.get("causal", True), "is supported only where it is causal")
    supported(not node.get("sliding_window_cache"), "sliding_window_cache is not supported")
    for name in ("k_quant_type", "v_quant_type"):
        supported(node.get(name, "NONE") == "NONE", "a quantized cache is not supported")
    node.ignore("qk_output", "qk_norm_epsilon", "kv_cache_bit_width", "rotary_interleaved")
    q, k, v = _grouped_heads(node, emit)
    count, past = shape(q)[2], node.optional(3)
    supported(may_equal(count, shape(k)[2]), "needs a new key for each query")
    if (known := onnx.sizes(node.input(6))) is None:
        raise Unsupported("its total sequence length depends on data, so its cache's size does too")
    require(len(known) == 1, "needs one total sequence length")
    total = known[0]
    capacity = total if past is None else maximum(total, shape(past)[2])
    # Each batch entry has its own number of cached tokens, and a first prompt has none.
    cached = emit.max(emit.add(per_batch(emit, node.input(5)), 1 - count), 0)
    positions = query_positions(emit, count, 0 if total == count else cached)
    if node.get("do_rotary"):
        given = node.optional(9)
        at = (
            _rotary_positions(emit, given, count, total) if given else emit.squeeze(positions, 1, 3)
        )
        cos, sin = (emit.unsqueeze(emit.gather(node.input(index), at), 1) for index in (7, 8))
        q, k = (rotated(emit, x, cos, sin, node.get("rotary_interleaved", False)) for x in (q, k))
    k, v = (
        _updated_cache(
            emit, None if total == count else node.optional(index), x, positions, capacity
        )
        for index, x in ((3, k), (4, v))
    )
    window = node.get("local_window_size", -1)
    require(window != 0, "local_window_size must not be 0")
    visible = list(within(emit, key_positions(emit, capacity), positions, window - 1, 0))
    bias = node.optional(10)
    bias = bias and emit.pad(bias, [(0, 0)] * 3 + [(0, capacity - shape(bias)[-1])])
    sink = node.optional(11) or (emit.like(0, q) if node.get("smooth_softmax") == 1 else None)
    node.ignore("smooth_softmax")
    mask, scale = combined_mask(emit, visible, bias, q), node.get("scale") or None
    output, _ = attend(emit, (q, k, v), mask, scale, softcap=node.get("softcap", 0), sink=sink)
    return [merge_heads(emit, output), k, v]


def _rotary_positions(emit: onnx.Builder, given: Value, count: Dim, total: Dim) -> Value:
    """The positions for rotary embedding. With an empty cache, they count up from `given[0, 0]`."""
    require(rank(given) == 2, "needs positions of the shape [batch, length]")
    first = emit.slices(given, {0: (0, 1, 1), 1: (0, 1, 1)})
    counted = emit.add(first, emit.arange(count, dtype(given)))
    is_prompt = emit.equal(emit.sizes([total - count], dims=()), 0)
    return emit.where(is_prompt, counted, emit.slice(given, 1, 0, count))


def _grouped_heads(node: OnnxNode, emit: onnx.Builder) -> list[Value]:
    counts = [node["num_heads"], node["kv_num_heads"], node["kv_num_heads"]]
    if node.optional(1) is None:
        return list(emit.split(split_heads(emit, node.input(0), sum(counts)), counts, 1))
    return [split_heads(emit, node.input(index), count) for index, count in enumerate(counts)]


def _updated_cache(
    emit: onnx.Builder, past: Value | None, new: Value, positions: Value, capacity: Dim
) -> Value:
    """A cache of that capacity: the past, the new rows at their positions, and then zeros."""

    def grown(x: Value) -> Value:
        return emit.pad(x, [(0, 0), (0, 0), (0, capacity - shape(x)[2]), (0, 0)])

    if past is None:
        return grown(new)
    rows, places = query_positions(emit, capacity, 0), emit.transpose(positions, (0, 1, 3, 2))
    written = emit.matmul(emit.cast(emit.equal(rows, places), dtype(new)), new)
    return emit.where(emit.less(rows, emit.slice(places, 3, 0, 1)), grown(past), written)


@converts_contrib("RotaryEmbedding")
def rotary_embedding(node: OnnxNode, emit: onnx.Builder) -> Value:
    supported(not node.get("is_packed_batching"), "packed batching is not supported")
    supported(node.get("scale", 1) == 1, "a scale is not supported")
    x, positions, cos, sin = (node.input(index) for index in range(4))
    require(rank(x) in (3, 4) and rank(cos) == 2, "needs an input of rank 3 or 4 and 2-D caches")
    if rank(positions) < 2:
        steps = emit.arange(shape(x)[-2], dtype(positions))
        positions = emit.unsqueeze(emit.add(steps, positions), 0)
    require(shape(cos)[1] != 0, "its caches are empty")
    heads = node.get("num_heads") or shape(x)[-1] // (2 * shape(cos)[1])
    return embedded(node, emit, emit.gather(cos, positions), emit.gather(sin, positions), heads)
