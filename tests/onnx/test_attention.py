"""Attention and rotary embedding, ONNX's and onnxruntime's, on every target."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from tests.support import TARGETS, assert_matches, feeds, model, node, random, refusal

on_every_target = pytest.mark.parametrize("target", TARGETS)


def cases(table):
    return pytest.mark.parametrize("case", table.values(), ids=table)


def ints(*values):
    return np.array(values, np.int32)


Q, K, V = "float[2,4,3,8]", "float[2,2,5,8]", "float[2,2,5,6]"
PAST = "float[2,2,4,8]", "float[2,2,4,6]"
ONE_ROW_HIDDEN = np.array([[1, 0, 1, 1, 0], [0] * 5, [1] * 5], bool)
STANDARD = {
    "grouped heads": ((Q, K, V), {}),
    "rank 3": (
        ("float[2,3,32]", "float[2,5,16]", "float[2,5,12]"),
        {"q_num_heads": 4, "kv_num_heads": 2, "scale": 0.2},
    ),
    "mask for each head": ((Q, K, V, "float[4,3,5]"), {}),
    "short mask": ((Q, K, V, "float[3,4]"), {}),
    "hidden row": ((Q, K, V, ONE_ROW_HIDDEN), {}),
    "causal with a past": ((Q, K, V, None, *PAST), {"is_causal": 1, "outputs": 3}),
    "lengths": ((Q, K, V, None, None, None, [2, 5]), {"is_causal": 1}),
    "window": ((Q, K, V), {"left_window_size": 1, "right_window_size": 2}),
    "soft cap and probabilities": (
        (Q, K, V, ONE_ROW_HIDDEN),
        {"softcap": 1.5, "qk_matmul_output_mode": 3, "outputs": 4},
    ),
}


@on_every_target
@cases(STANDARD)
def test_attention_matches_the_reference_implementation(case, target):
    proto = node("Attention", *case[0], opset=25, **case[1])
    assert_matches(proto, target, expected=ReferenceEvaluator(proto).run(None, feeds(proto)))


@on_every_target
def test_a_row_hidden_at_run_time_gives_zeros(target):
    proto = node("Attention", Q, K, V, "bool[3,5]", opset=23)
    inputs = feeds(proto, {"x3": ONE_ROW_HIDDEN})
    assert_matches(proto, target, inputs, expected=ReferenceEvaluator(proto).run(None, inputs))


@pytest.mark.parametrize("target", ["numpy", "ngraph"])
def test_causal_attention_with_symbolic_lengths(target):
    new, past = "float[1,2,n,8]", "float[1,2,p,8]"
    proto = node("Attention", new, new, new, None, past, past, is_causal=1, opset=23, outputs=3)
    assert_matches(proto, target, sizes=[{"n": 3, "p": 2}, {"n": 1, "p": 7}])


POSITIONS = np.array([[3, 0, 7], [1, 2, 9]])
ANGLES = random(12, 4, seed=1), random(12, 4, seed=2)
ROTARY = {
    "halves": node("RotaryEmbedding", Q, *ANGLES, POSITIONS, opset=23),
    "interleaved, in part": node(
        *("RotaryEmbedding", "float[2,3,24]", *ANGLES, POSITIONS),
        interleaved=1,
        rotary_embedding_dim=8,
        num_heads=2,
        opset=23,
    ),
    "onnxruntime's": node("com.microsoft.RotaryEmbedding", "float[2,3,24]", POSITIONS, *ANGLES),
    "from an offset": node("com.microsoft.RotaryEmbedding", Q, [5], *ANGLES, interleaved=1),
}


@on_every_target
@cases(ROTARY)
def test_rotary_embedding(case, target):
    assert_matches(case, target)


X = "float[2,3,16]"
FLAGS = np.array([[1, 1, 0], [0, 1, 1]], np.int32)


def projecting(*rest, **settings):
    operands = X, random(16, 48) / 4, random(48), *rest
    return node("com.microsoft.Attention", *operands, num_heads=2, **settings)


def multi_head(*operands, **settings):
    return node("com.microsoft.MultiHeadAttention", X, *operands, num_heads=2, **settings)


FUSED = {
    "flags": projecting(FLAGS),
    "lengths": projecting(ints(2, 3), mask_filter_value=-3.4e38, scale=0.3),
    "ends and starts": projecting(ints(2, 3, 0, 1)),
    "unidirectional": projecting(FLAGS, unidirectional=1),
    "uneven widths": projecting(qkv_hidden_sizes=[12, 12, 24]),
    "past": projecting(None, "float[2,2,2,4,8]", unidirectional=1, outputs=2),
    "bias": projecting(FLAGS, None, "float[1,2,3,3]"),
    "quantized": node(
        *("com.microsoft.QAttention", "uint8[2,3,16]", random(16, 48, dtype=np.int8), random(48)),
        *(0.1, 0.05, FLAGS, np.uint8(9), np.int8(1)),
        num_heads=2,
    ),
    "multi-head": multi_head("float[2,3,16]", "float[2,3,12]", random(44), FLAGS, "float[2,1,3,3]"),
    "multi-head with a past": multi_head(
        X, X, None, None, None, PAST[0], PAST[0], unidirectional=1, outputs=3
    ),
    "cross": multi_head(K, K, random(48)),
}


@on_every_target
@cases(FUSED)
def test_fused_attention(case, target):
    assert_matches(case, target)


def grouped(batch, count, past, lengths, total, *rest, packed=False, **settings):
    widths = [128, None, None] if packed else [64, 32, 32]
    qkv = (width and f"float[{batch},{count},{width}]" for width in widths)
    cache = [None if past is None else f"float[{batch},2,{past},16]"] * 2
    operands = *qkv, *cache, f"int32[{batch}]", np.int32(total), *rest
    settings |= {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}
    return node("com.microsoft.GroupQueryAttention", *operands, **settings), {"x5": lengths}


TURNS = random(12, 8, seed=1), random(12, 8, seed=2)
GROUPED = {
    "prompt": grouped(2, 4, None, [3, 3], 4, *TURNS, do_rotary=1),
    "growing cache": grouped(1, 3, 4, [6], 7, *TURNS, do_rotary=1, rotary_interleaved=1),
    "ragged batch": grouped(2, 1, 6, [6, 3], 7, *TURNS, do_rotary=1, packed=True),
    "fixed cache": grouped(2, 1, 9, [4, 2], 5, scale=0.4),
    "window and soft cap": grouped(1, 3, 4, [6], 7, local_window_size=2, softcap=1.5),
    "bias and sink": grouped(1, 1, 4, [4], 5, None, None, None, "float[1,4,1,5]", random(4)),
    "soft cap before bias": grouped(1, 1, 4, [4], 5, *[None] * 3, "float[1,1,1,5]", softcap=0.7),
    "prompt at positions": grouped(2, 3, None, [2, 2], 3, *TURNS, POSITIONS, do_rotary=1),
    "step at positions": grouped(2, 1, 4, [4, 4], 5, *TURNS, POSITIONS[:, 2:], do_rotary=1),
    "smooth": grouped(1, 1, 4, [4], 5, smooth_softmax=1),
}


@on_every_target
@cases(GROUPED)
def test_group_query_attention(case, target):
    assert_matches(case[0], target, case[1])


@pytest.mark.parametrize("target", ["numpy", "webnn", "ngraph"])
def test_group_query_attention_with_lengths_from_the_mask(target):
    body = """
        seen = ReduceSum(mask, axis) last = Sub(seen, one) lengths = Cast<to=6>(last)
        dims = Shape(mask) columns = Gather(dims, one) total = Cast<to=6>(columns)
        y, k1, v1 = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2, do_rotary=1>(
            qkv, "", "", k, v, lengths, total, cos, sin)"""
    past, angles = "float16[1,2,p,16]", [each.astype(np.float16) for each in TURNS]
    values = {"qkv": "float16[1,n,128]", "mask": "int64[1,t]", "k": past, "v": past}
    proto = model(body, **values, axis=[1], one=1, cos=angles[0], sin=angles[1])
    for count, past, total, filled in ((3, 2, 5, 5), (1, 8, 8, 4), (4, 6, 4, 4)):
        mask = [np.arange(total) < filled]
        assert_matches(proto, target, {"mask": mask}, sizes=[{"n": count, "p": past}])


def test_a_cache_whose_size_depends_on_data_is_refused():
    operands = X, X, X, PAST[0], PAST[0], "int32[2]", "int32"
    settings = {"num_heads": 2, "kv_num_heads": 2, "outputs": 3}
    proto = node("com.microsoft.GroupQueryAttention", *operands, **settings)
    assert "total sequence length" in refusal(proto, "ngraph")
