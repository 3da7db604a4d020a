"""Each idiom becomes its op and each near miss does not, with onnxruntime's numbers either way."""

import re

import pytest

from tests.support import assert_matches, model, op_names, random

VALUES = {
    "zero": 0.0,
    "half": 0.5,
    "one": 1.0,
    "two": 2.0,
    "three": 3.0,
    "six": 6.0,
    "sixth": 1 / 6,
    "root2": 2**0.5,
    "inverse_root2": 0.5**0.5,
    "slope": 0.7978845608,
    "cubic": 0.044715,
    "quick": 1.702,
    "eps": 1e-3,
    "minus_half": -0.5,
    "quarter": 0.25,
    "last": [-1],
    "middle": [1],
    "both": [1, 2],
    "column": [4, 4, 1],
    "row": [4, 1, 4],
    "gamma": random(4),
    "beta": random(4, seed=1),
    "per_row": random(4, 1),
    "deep_eps": [[[[1e-3]]]],
}
CENTRED = (
    "m = ReduceMean(x, last) d = Sub(x, m) q = Pow(d, two) v = ReduceMean(q, last) e = Add(v, eps)"
)
SQUARES = "q = Mul(x, x) v = ReduceMean(q, last) e = Add(v, eps)"
TANH_GATE = "b = Mul(a, cubic) c = Add(x, b) d = Mul(c, slope) t = Tanh(d) g = Add(t, one)"
RELU6 = "a = Add(x, three) g = Clip(a, zero, six)"

IDIOMS = {
    "Gelu": [
        "a = Div(x, root2) e = Erf(a) g = Add(e, one) p = Mul(x, g) y = Mul(p, half)",
        "a = Mul(inverse_root2, x) e = Erf(a) g = Add(one, e) h = Mul(x, half) y = Mul(h, g)",
        "a = Div(x, root2) e = Erf(a) s = Mul(e, half) g = Add(s, half) y = Mul(g, x)",
        f"a = Pow(x, three) {TANH_GATE} h = Mul(half, x) y = Mul(h, g)",
        "q = Mul(x, x) b = Mul(q, cubic) c = Add(b, one) s = Mul(x, slope) d = Mul(s, c)"
        " t = Tanh(d) g = Add(t, one) h = Mul(g, half) y = Mul(x, h)",
    ],
    "Gelu Mul": ["a = Div(x, root2) e = Erf(a) g = Add(e, one) y = Mul(x, g)"],
    "HardSwish": [
        f"{RELU6} p = Mul(x, g) y = Div(p, six)",
        f"{RELU6} h = Mul(g, sixth) y = Mul(h, x)",
        "g = HardSigmoid<alpha=0.16666667>(x) y = Mul(x, g)",
    ],
    "HardSigmoid": [f"{RELU6} y = Div(g, six)"],
    "Swish": ["g = Sigmoid(x) y = Mul(x, g)", "a = Mul(x, quick) g = Sigmoid(a) y = Mul(g, x)"],
    "Mish": ["s = Softplus(x) g = Tanh(s) y = Mul(x, g)"],
    "LayerNormalization": [
        f"{CENTRED} s = Sqrt(e) n = Div(d, s) p = Mul(n, gamma) y = Add(p, beta)",
        f"{CENTRED} r = Pow(e, minus_half) y = Mul(r, d)",
        f"{CENTRED.replace('last', 'both')} s = Sqrt(e) y = Div(d, s)",
        f"{CENTRED} s = Sqrt(e) r = Reciprocal(s) f = Mul(r, gamma) a = Mul(x, f) b = Mul(m, f)"
        " c = Sub(beta, b) y = Add(a, c)",
        "t = ReduceSum<keepdims=0>(x, last) m = Mul(t, quarter) q = Mul(x, x)"
        " u = ReduceMean<keepdims=0>(q, last) mm = Mul(m, m) w = Sub(u, mm) v = Max(zero, w)"
        " k = Reshape(v, column) e = Add(k, eps) s = Sqrt(e) r = Div(one, s) f = Mul(r, gamma)"
        " c = Reshape(m, column) d = Sub(x, c) y = Mul(d, f)",
    ],
    "LayerNormalization Mul": [f"{CENTRED} s = Sqrt(e) n = Div(d, s) y = Mul(n, per_row)"],
    "RMSNormalization": [f"{SQUARES} s = Sqrt(e) r = Div(one, s) n = Mul(x, r) y = Mul(gamma, n)"],
    "RMSNormalization Add": [f"{SQUARES} s = Sqrt(e) n = Div(x, s) y = Add(n, beta)"],
    "Softmax": [
        "m = ReduceMax(x, middle) d = Sub(x, m) e = Exp(d) s = ReduceSum(e, middle) y = Div(e, s)"
    ],
}
NEAR_MISSES = [
    "a = Div(x, two) e = Erf(a) g = Add(e, one) p = Mul(x, g) y = Mul(p, half)",
    "a = Div(x, root2) e = Erf(a) g = Add(e, two) y = Mul(x, g)",
    f"a = Mul(x, x) {TANH_GATE} y = Mul(x, g)",
    "a = Add(x, two) g = Clip(a, zero, six) p = Mul(x, g) y = Div(p, six)",
    "a = Add(x, one) g = Sigmoid(a) y = Mul(x, g)",
    "g = Sigmoid(x) y = Div(x, g)",
    f"{CENTRED} s = Sqrt(e) y = Div(x, s)",
    f"{CENTRED} s = Sqrt(e) k = Reshape(s, row) y = Div(d, k)",
    f"{CENTRED.replace('last', 'middle')} s = Sqrt(e) y = Div(d, s)",
    f"{SQUARES.replace('eps', 'deep_eps')} s = Sqrt(e) y = Div(x, s)",
    "m = ReduceMax(x, last) d = Sub(x, m) e = Exp(d) s = ReduceSum(e, middle) y = Div(e, s)",
]


def optimized(body: str) -> list[str]:
    used = {name: VALUES[name] for name in re.findall(r"\w+", body) if name in VALUES}
    module = assert_matches(model(body, x="float[4,4,4]", **used), "numpy", pipeline="optimize")
    return [name.removeprefix("onnx.") for name in op_names(module)]


@pytest.mark.parametrize(("ops", "body"), [(ops, body) for ops in IDIOMS for body in IDIOMS[ops]])
def test_an_idiom_becomes_its_op(ops, body):
    assert optimized(body) == ops.split()


@pytest.mark.parametrize("body", NEAR_MISSES)
def test_a_near_miss_is_left_alone(body):
    assert not set(optimized(body)) & set(IDIOMS)


def test_a_broadcast_gate_takes_in_the_residual():
    proto = model("p = Mul(x, gate) y = Add(x, p)", x="float[1,3,4,4]", gate="float[1,3,1,1]")
    assert op_names(assert_matches(proto, "numpy", pipeline="optimize")) == ["onnx.Add", "onnx.Mul"]
