"""Exporters' spellings of attention become one op, and compute the same."""

import numpy as np
import pytest

from pycomp.dialects import onnx
from pycomp.passes.decompose import decompose
from pycomp.passes.rewrite import sweep
from tests.support import (
    assert_close,
    assert_matches,
    compiled,
    feeds,
    model,
    op_names,
    random,
    reference,
    run,
)

HEADS = "float[2,4,5,8]"
CAUSAL = np.tri(5, dtype=bool)
ONE_ROW_HIDDEN = CAUSAL & (np.arange(5) != 2)[:, None]
TRANSPOSED = "t = Transpose<perm=[0,1,3,2]>(k)"
PLAIN = "p = Softmax(logits) y = MatMul(p, v)"
GUARDED = "p = Softmax(logits) bad = IsNaN(p) safe = Where(bad, zero, p) y = MatMul(safe, v)"


def optimized(body, inputs=None, sizes=({},), **values):
    proto = model(body, **{"q": HEADS, "k": HEADS, "v": HEADS, "zero": 0.0, **values})
    return assert_matches(proto, "numpy", inputs, sizes=sizes, pipeline="optimize")


def attention_in(module):
    (op,) = (op for op in module.walk() if isinstance(op, onnx.Attention))
    return op


@pytest.mark.parametrize(
    "scores",
    [
        "s = MatMul(q, t) logits = Div(s, two)",
        "s = Mul(half, q) logits = MatMul(s, t)",
        "a = Mul(q, root) b = Mul(t, root) logits = MatMul(a, b)",
    ],
)
def test_scales_are_gathered(scores):
    module = optimized(f"{TRANSPOSED} {scores} {PLAIN}", two=2.0, half=0.5, root=0.5**0.5)
    assert op_names(module) == ["onnx.Attention"]
    assert attention_in(module).scale == pytest.approx(0.5)


def test_rank_3():
    x = "float[4,5,8]"
    body = f"t = Transpose<perm=[0,2,1]>(k) s = MatMul(q, t) logits = Add(m, s) {PLAIN}"
    assert attention_in(optimized(body, q=x, k=x, v=x, m="float[4,1,5]")).mask


def test_a_symbolic_batch_of_rank_3_decomposes_again():
    x = "float[n,5,8]"
    proto = model(f"t = Transpose<perm=[0,2,1]>(k) logits = MatMul(q, t) {PLAIN}", q=x, k=x, v=x)
    module = compiled(proto, "optimize")
    assert sweep(decompose, module)
    assert_close(
        run(module, inputs := feeds(proto, sizes={"n": 3}), "numpy"), reference(proto, inputs)
    )


def test_a_selecting_mask_becomes_additive():
    body = f"{TRANSPOSED} s = MatMul(q, t) b = Add(s, bias) logits = Where(m, b, low) {PLAIN}"
    module = optimized(
        body, {"m": ONE_ROW_HIDDEN}, m="bool[5,5]", bias=random(4, 1, 5), low=-3.4e38
    )
    assert attention_in(module).mask


def test_a_mild_selecting_mask_stays_because_adding_it_would_differ():
    body = f"{TRANSPOSED} s = MatMul(q, t) logits = Where(m, s, low) {PLAIN}"
    assert "onnx.Attention" not in op_names(optimized(body, m=ONE_ROW_HIDDEN, low=-1e4))


def test_the_guard_goes_where_every_row_sees_a_key():
    mask = np.where(CAUSAL, 0, -np.inf).astype(np.float32)
    module = optimized(f"{TRANSPOSED} s = MatMul(q, t) logits = Add(s, m) {GUARDED}", m=mask)
    assert op_names(module) == ["onnx.Attention"]


def test_a_guarded_row_that_sees_no_key_stays_zero():
    body = f"{TRANSPOSED} s = MatMul(q, t) logits = Add(s, m) {GUARDED}"
    module = optimized(body, {"m": np.where(ONE_ROW_HIDDEN, 0, -np.inf)}, m="float[5,5]")
    assert attention_in(module).mask


@pytest.mark.parametrize(("spread", "groups"), [([2, 2, 1, -1, 8], 2), ([2, 1, 2, -1, 8], 4)])
def test_heads_are_shared_only_where_neighbours_repeat(spread, groups):
    repeats = " ".join(
        f"{x}1 = Reshape({x}0, spread) {x}2 = Expand({x}1, times) {x} = Reshape({x}2, merged)"
        for x in "kv"
    )
    proto = model(
        f"{repeats} {TRANSPOSED} logits = MatMul(q, t) {PLAIN}",
        q=HEADS,
        k0="float[2,2,n,8]",
        v0="float[2,2,n,8]",
        spread=spread,
        times=[2, 2, 2, 1, 8],
        merged=[2, 4, -1, 8],
    )
    module = assert_matches(proto, "numpy", sizes=[{"n": 3}], pipeline="optimize")
    assert attention_in(module).k.type.get_shape()[1] == groups


def test_probabilities_that_are_read_elsewhere_stay():
    module = optimized(f"{TRANSPOSED} logits = MatMul(q, t) {PLAIN} z = Neg(p)")
    assert "onnx.Attention" not in op_names(module)


@pytest.mark.parametrize(
    ("floor", "fuses"), [("n = Identity(length)", False), ("n = Max(length, tiny)", True)]
)
@pytest.mark.parametrize(
    "rest", [f"logits = Where(m, s, low) {PLAIN}", f"logits = Identity(s) {GUARDED}"]
)
def test_a_where_or_guard_stays_if_a_padded_key_gives_nan(floor, fuses, rest):
    body = f"""length = ReduceL2(raw, last) {floor} k = Div(raw, n) {TRANSPOSED}
        s = MatMul(q, t) {rest}"""
    constants = {"m": np.arange(5) < 4, "low": -np.inf, "zero": 0.0, "tiny": 1e-12, "last": [-1]}
    proto = model(body, q=HEADS, raw=HEADS, v=HEADS, **constants)
    padded = random(2, 4, 5, 8) * constants["m"][:, None]
    module = assert_matches(proto, "numpy", {"raw": padded}, pipeline="optimize")
    assert ("onnx.Attention" in op_names(module)) is fuses


@pytest.mark.parametrize(
    ("divisor", "more", "scale"),
    [(4.0, "", 1), (0.5, "", 2), (4.0, "z = Neg(q)", 0.25), (4.0, "z = Neg(a)", 0.25)],
)
def test_the_projection_takes_the_scale_if_it_serves_only_the_queries(divisor, more, scale):
    body = f"""m = MatMul(x, w) a = Add(m, b) r = Reshape(a, heads)
        q = Transpose<perm=[0,2,1,3]>(r) t = Transpose<perm=[0,1,3,2]>(k) s = MatMul(q, t)
        d = Div(s, divisor) p = Softmax(d) y = MatMul(p, k) {more}"""
    weights = {"w": random(8, 8), "b": random(8), "heads": [1, -1, 2, 4], "divisor": divisor}
    proto = model(body, x="float[1,n,8]", k="float[1,2,5,4]", **weights)
    module = assert_matches(proto, "numpy", sizes=[{"n": 1}, {"n": 3}], pipeline="optimize")
    assert [op.scale for op in module.walk() if op.name == "onnx.Attention"] == [scale]
