"""A result that is exact in IEEE arithmetic stays exact where a step follows, on every target."""

import numpy as np
import pytest

from pycomp.dialects.core import program
from pycomp.passes.analysis.steps import may_be_exact, step_follows
from tests.support import (
    BACKENDS,
    assert_matches,
    compiled,
    model,
    op_names,
    random,
    reference,
)

N = np.arange(1, 201, dtype=np.float32)
IMAGES = np.broadcast_to(N[:, None, None], (1, 200, 7, 7))
ROWS = N[:, None].repeat(41, 1)
WIDE = np.broadcast_to(N[:32, None, None], (1, 32, 12, 12))


def ones(*shape):
    return np.ones(shape, np.float32)


SOURCES = {
    "quotient": ("q = Div(x, z)", {"x": 7 * N, "z": N}, {}),
    "quotient by a number": ("q = Div(x, c)", {"x": 41 * N}, {"c": 41.0}),
    "quotient by a vector": ("q = Div(x, c)", {"x": 7 * N}, {"c": N}),
    "quotient of a number": ("q = Div(c, x)", {"x": N[:16]}, {"c": 720720.0}),
    "reciprocal": ("r = Reciprocal(x) q = Mul(r, c)", {"x": 2 ** N[:16]}, {"c": 65536.0}),
    "root": ("q = Sqrt(x)", {"x": (N - 1) ** 2}, {}),
    "inverse root": ("r = Sqrt(x) q = Div(z, r)", {"x": N * N, "z": 3 * N}, {}),
    "power": ("q = Pow(x, c)", {"x": N[:24]}, {"c": 5.0}),
    "negative power": (
        "r = Pow(x, c) q = Mul(r, z)",
        {"x": 4 ** N[:8], "z": 2 ** N[:8]},
        {"c": -0.5},
    ),
    "computed power": ("q = Pow(x, z)", {"x": N[:32] % 7 + 1, "z": N[:32] % 5}, {}),
    "power of two": ("q = Pow(c, x)", {"x": N[:20]}, {"c": 2.0}),
    "softsign": ("r = Softsign(x) q = Mul(r, z)", {"x": 2 ** N[:16] - 1, "z": 2 ** N[:16]}, {}),
    "mean": ("q = ReduceMean(x, last)", {"x": ROWS}, {"last": [1]}),
    "length": ("q = ReduceL2(x, last)", {"x": N[:, None] * [3, 4]}, {"last": [1]}),
    "global pool": ("q = GlobalAveragePool(x)", {"x": IMAGES}, {}),
    "pool": ("q = AveragePool<kernel_shape=[7,7], pads=[3,3,3,3]>(x)", {"x": IMAGES}, {}),
    "sum, then a quotient": (
        "s = Conv<group=200>(x, w) q = Div(s, c)",
        {"x": IMAGES},
        {"w": ones(200, 1, 7, 7), "c": 49.0},
    ),
    "sum, then a factor": (
        "s = Conv<group=200>(x, w) q = Mul(s, c)",
        {"x": IMAGES},
        {"w": ones(200, 1, 5, 5), "c": 0.04},
    ),
    "quotient, then a sum": (
        "s = Div(x, c) q = Conv<group=200, pads=[1,1,1,1]>(s, w)",
        {"x": 41 * IMAGES},
        {"w": ones(200, 1, 3, 3), "c": 41.0},
    ),
    "factor, then a sum": (
        "s = Mul(x, c) q = Conv<group=200, pads=[1,1,1,1]>(s, w)",
        {"x": 10 * IMAGES},
        {"w": ones(200, 1, 3, 3), "c": 0.1},
    ),
    "wide convolution": ("q = Conv<pads=[1,1,1,1]>(x, w)", {"x": WIDE}, {"w": ones(32, 32, 3, 3)}),
    "wide convolution of uneven numbers": (
        "q = Conv<pads=[1,1,1,1]>(x, w)",
        {"x": np.round(3 * random(1, 16, 20, 20))},
        {"w": np.round(2 * random(16, 16, 3, 3))},
    ),
    "grouped convolution of uneven numbers": (
        "q = Conv<group=2>(x, w)",
        {"x": np.round(3 * random(1, 32, 20, 20))},
        {"w": np.round(2 * random(32, 16, 3, 3))},
    ),
    "product, then a quotient": (
        "s = MatMul(x, w) q = Div(s, c)",
        {"x": ROWS},
        {"w": ones(41, 8), "c": 41.0},
    ),
    "product, then a factor": (
        "s = MatMul(x, w) q = Mul(s, c)",
        {"x": ROWS[:, :10]},
        {"w": ones(10, 8), "c": 0.1},
    ),
    "scaled product": ("q = Gemm<alpha=0.1>(x, w)", {"x": ROWS[:, :10]}, {"w": ones(10, 8)}),
    "batch normalization": (
        "q = BatchNormalization<epsilon=0.0>(x, scale, zero, zero, variance)",
        {"x": 7 * IMAGES},
        {"scale": ones(200), "zero": 0 * N, "variance": 49 * ones(200)},
    ),
    "sigmoid": ("s = Sigmoid(x) q = Add(s, s)", {"x": N[:11] % 4 - 1}, {}),
    "tanh": ("q = Tanh(x)", {"x": N[:11] % 4 - 1}, {}),
    "swish": ("s = Sigmoid(x) q = Mul(s, x)", {"x": 30 * (N - 1)}, {}),
    "mish": ("q = Mish(x)", {"x": 30 * (N - 1)}, {}),
    "softmax": ("s = Softmax(x) q = Mul(s, c)", {"x": ROWS[:, :4]}, {"c": 4.0}),
    "masked softmax": (
        "m = Add(x, mask) s = Softmax(m) q = Add(s, one)",
        {"x": ROWS[:, :2]},
        {"mask": [0, -np.inf], "one": 1.0},
    ),
    "quotient, then a factor for each channel": (
        "s = Div(x, c) q = Conv<group=200>(s, w)",
        {"x": 70 * IMAGES},
        {"w": 0.1 * ones(200, 1, 1, 1), "c": 7.0},
    ),
    "shift, then a factor": (
        "s = Sub(x, c) q = Mul(s, d)",
        {"x": 10 * N + 77},
        {"c": 77.0, "d": 0.1},
    ),
    "two factors": ("s = Mul(x, c) q = Mul(s, d)", {"x": 10 * N}, {"c": 0.1, "d": 49.0}),
    "factor, then a shift": ("s = Mul(x, c) q = Sub(s, z)", {"x": 10 * N, "z": N}, {"c": 0.1}),
    "channels scaled and shifted": (
        "s = Mul(x, c) q = Add(s, d)",
        {"x": 10 * IMAGES},
        {"c": 0.1 * ones(200, 1, 1), "d": -N[:, None, None]},
    ),
    "ramp": (
        "s = Add(x, c) r = Clip(s, zero, top) u = Div(r, top) q = Mul(u, d)",
        {"x": 8 * N - 800},
        {"c": 160.0, "zero": 0.0, "top": 400.0, "d": 50.0},
    ),
    "hard swish": (
        "s = Add(x, c) r = Clip(s, zero, six) p = Mul(x, r) q = Div(p, six)",
        {"x": N + 2},
        {"c": 3.0, "zero": 0.0, "six": 6.0},
    ),
    "far before the step": (
        "r = Div(x, z) v0 = Relu(r) "
        + " ".join(f"v{i + 1} = {('Neg', 'Abs')[i % 2]}(v{i})" for i in range(20))
        + " q = Mul(v20, z)",
        {"x": 7 * N, "z": N},
        {},
    ),
}


def stepped(body, inputs, constants):
    types = {name: f"float{list(array.shape)}" for name, array in inputs.items()}
    return model(f"{body} down = Floor(q) up = Ceil(q)", **types, **constants)


@pytest.mark.parametrize("target", ["numpy", "onnx", *BACKENDS])
@pytest.mark.parametrize("source", SOURCES)
def test_an_exact_result_stays_exact(source, target):
    body, inputs, constants = SOURCES[source]
    proto = stepped(body, inputs, constants)
    expected = reference(proto, inputs)
    pipeline = "optimize" if target == "numpy" else None
    assert_matches(proto, target, inputs, pipeline=pipeline, expected=expected, tolerance=0)


@pytest.mark.parametrize("target", BACKENDS)
@pytest.mark.parametrize(
    "step",
    [
        "y = GreaterOrEqual(q, z)",
        "y = Equal(q, z)",
        "y = Cast<to=6>(q)",
        "d = Sub(q, z) y = Cast<to=9>(d)",
        "d = Sub(q, z) y = Sign(d)",
        "y = Mod<fmod=1>(q, z)",
        "d = Div(q, z) y = Acos(d)",
        "y = QuantizeLinear(q, two)",
        "both = Concat<axis=0>(z, q) y = ArgMax<axis=0>(both)",
    ],
)
def test_every_kind_of_step(step, target):
    proto = model(f"q = Div(x, c) {step}", x="float[1,200]", z="float[1,200]", c=41.0, two=2.0)
    assert_matches(proto, target, [41 * N[None], N[None]])


@pytest.mark.parametrize("target", ["onnx", *BACKENDS])
@pytest.mark.parametrize(
    "body",
    [
        "s = Sub(x, sea) r = Clip(s, zero, top) y = Div(r, top)",
        "s = Conv(x, one, below) y = Div(s, top)",
        "s = MatMul(x, eye) t = Sub(s, sea) y = Div(t, top)",
        "s = Sub(x, sea) y = Div(s, top)",
        "s = Sub(sea, x) n = Neg(s) y = Div(n, top)",
    ],
)
def test_a_large_offset_cancels_before_it_is_scaled(body, target):
    constants = {"sea": 101325.0, "below": [-101325.0], "zero": 0.0, "top": 1.5}
    proto = model(
        body, x="float[1,1,4,4]", one=ones(1, 1, 1, 1), eye=np.eye(4, dtype="f"), **constants
    )
    assert_matches(proto, target, [101325 + N[:16].reshape(1, 1, 4, 4) / 8])


def result_of(body, **values):
    """The first result in the program."""
    module = compiled(model(body, x="float[8,64]", **values))
    return next(op for op in program.body(module).ops if op.operands).results[0]


def test_a_step_is_seen_at_any_depth():
    chain = " ".join(f"v{i + 1} = Neg(v{i})" for i in range(3000))
    assert step_follows(result_of(f"v0 = Sqrt(x) {chain} y = Floor(v3000)"))
    assert not step_follows(result_of(f"v0 = Sqrt(x) {chain}"))


@pytest.mark.parametrize(
    ("weights", "blurs"),
    [
        (random(64, 64), True),
        (random(64, 64).astype(np.float16).astype(np.float32), True),
        (random(64, 64) * (random(64, 64, seed=1) > 1), True),
        (ones(64, 64) / 4, False),
        (np.diag(random(64)), False),
    ],
    ids=["learned", "once float16", "pruned", "quarters", "diagonal"],
)
def test_only_learned_weights_blur(weights, blurs):
    before = result_of("r = Sqrt(x) p = MatMul(r, w) y = Floor(p)", w=weights)
    assert step_follows(before) is not blurs
    assert may_be_exact(result_of("p = MatMul(x, w)", w=weights)) is not blurs


def test_a_learned_layer_takes_in_its_scale_even_before_a_step():
    body = "s = Conv(x, w) q = Div(s, c) y = Floor(q)"
    proto = model(body, x="float[1,8,5,5]", w=random(8, 8, 3, 3), c=49.0)
    assert op_names(compiled(proto, "optimize")) == ["onnx.Conv", "onnx.Floor"]
