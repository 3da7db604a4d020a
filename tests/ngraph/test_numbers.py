"""Where the CPU plugin's arithmetic is not ONNX's, the compiled model's is."""

import ml_dtypes
import numpy as np
import pytest

from tests.support import assert_matches, compiled, feeds, model, node, op_names, random, run

RANDOM = np.random.default_rng(0)
LARGE = RANDOM.integers(-(2**31), 2**31, 600) >> RANDOM.integers(0, 20, 600)
EDGES = [0, 1, -1, 2**24 + 1, -(2**24) - 1, 2**31 - 1, -(2**31) + 1, 7, -7, 2**30 + 1]
SIZES = pytest.mark.parametrize("size", ["600", "n"], ids=["static", "dynamic"])


def results(proto, *inputs):
    return run(compiled(proto, "onnx-to-ngraph"), feeds(proto, inputs), "ngraph")


@SIZES
@pytest.mark.parametrize("op", ["Div", "Mod", "Max", "Less", "Equal", "Sub", "Mul", "BitwiseXor"])
def test_integers_stay_exact_beyond_24_bits(op, size):
    a, b = LARGE.copy(), np.roll(LARGE, 1) >> RANDOM.integers(0, 24, 600)
    a[:100], b[:100] = np.repeat(EDGES, 10), np.tile(EDGES, 10)
    a[100:200] = b[100:200] * (a[100:200] // (b[100:200] | 1)) // 2 * 2 % 2**31
    assert_matches(node(op, *[f"int32[{size}]"] * 2), "ngraph", [a, np.where(b, b, 3)])


@pytest.mark.parametrize("divisor", [3, -7, 2**24 + 1])
def test_integers_divide_exactly_by_a_constant(divisor):
    assert_matches(node("Div", "int64[600]", divisor), "ngraph", [LARGE])


@SIZES
@pytest.mark.parametrize("op", ["Abs", "Neg", "Sign", "Relu", "BitwiseNot"])
def test_functions_of_large_integers(op, size):
    assert_matches(node(op, f"int32[{size}]"), "ngraph", [LARGE])


@pytest.mark.parametrize("op", ["ReduceMax", "ReduceMin", "ReduceSum"])
@pytest.mark.parametrize("keepdims", [0, 1])
def test_reductions_of_large_integers(op, keepdims):
    proto = node(op, "int64[4,n,5]", [0, 2], keepdims=keepdims)
    assert_matches(proto, "ngraph", [LARGE.reshape(4, 30, 5) // 32])


@SIZES
def test_large_integers_are_chosen_and_padded_exactly(size):
    body = "c = Not(flags) w = Where(c, x, big) y = Pad(w, pads, big)"
    proto = model(body, x=f"int64[{size}]", flags=f"bool[{size}]", big=2**26 + 1, pads=[1, 2])
    assert_matches(proto, "ngraph", [LARGE, LARGE % 2])


def test_large_integers_are_clipped_exactly():
    assert_matches(node("Clip", "int64[600]", -(2**25) - 1, 2**30 + 1), "ngraph", [LARGE])


def test_sorting_tells_large_neighbours_apart():
    x = 2**30 + RANDOM.permutation(12).reshape(2, 6)
    body = "v, i = TopK(x, k) j = ArgMax<axis=1>(x) u = Unique(x)"
    assert_matches(model(body, x="int64[2,6]", k=[3]), "ngraph", [x])


@SIZES
@pytest.mark.parametrize("type", ["int8", "uint8", "int16", "uint16"])
def test_small_integers_wrap(type, size):
    proto = model(
        "p = Mul(a, b) y = Less(p, a)", a=f"{type}[{size}]", b=f"{type}[{size}]", outputs="py"
    )
    assert_matches(proto, "ngraph", [LARGE.astype(type), LARGE[::-1].astype(type)])


@SIZES
@pytest.mark.parametrize("to", [2, 3, 4, 5, 9], ids=["u8", "i8", "u16", "i16", "bool"])
def test_a_cast_to_a_small_integer_and_back_loses_the_high_bits(to, size):
    proto = model(f"s = Cast<to={to}>(x) y = Cast<to=6>(s)", x=f"int32[{size}]")
    assert_matches(proto, "ngraph", [LARGE])


@SIZES
@pytest.mark.parametrize(("to", "type"), [(10, np.float16), (16, ml_dtypes.bfloat16)])
def test_a_cast_to_16_bits_and_back_rounds(to, type, size):
    x = (random(600) * 10.0 ** RANDOM.integers(-9, 7, 600)).astype(np.float32)
    x[:12] = [2049, 2051, 257, 259, 65519, 65520, -1e9, 3e38, np.inf, -np.inf, np.nan, 2.0**-25]
    proto = model(f"s = Cast<to={to}>(x) y = Cast<to=1>(s)", x=f"float[{size}]")
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(results(proto, x), [x.astype(type).astype(np.float32)])


@pytest.mark.parametrize("divisors", ["199,40", "199,1", "n,1", "40"])
def test_a_quotient_that_is_rounded_is_exact(divisors):
    n = np.arange(1, 200, dtype=np.float32)[:, None]
    a = n * np.arange(40, dtype=np.float32) / 2
    b = {"199,40": n.repeat(40, 1), "40": n[:40, 0] * 7}.get(divisors, n)
    body = "q = Div(a, b) r = Round(q) s = Add(r, b) y = Clip(s, low, high) f = Floor(q)"
    proto = model(body, a="float[199,40]", b=f"float[{divisors}]", low=0.0, high=999.0)
    np.testing.assert_array_equal(results(proto, a, b), [np.rint(a / b) + b, np.floor(a / b)])


def test_a_chain_of_exact_quotients_still_loads():
    body = "p = Div(a, b) q = Floor(p) r = Div(q, c) s = Ceil(r) t = Div(s, b) y = Round(t)"
    proto = model(body, a="float[4,9]", b="float[4,1]", c="float[4,1]")
    assert_matches(proto, "ngraph", [random(4, 9) * 99])


def test_other_quotients_cost_one_layer():
    proto = node("Div", "float[5]", "float[5]")
    assert op_names(assert_matches(proto, "ngraph")) == ["ngraph.Divide"]


@SIZES
@pytest.mark.parametrize("op", ["Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Equal"])
def test_nan_compares_false(op, size):
    a, b = (RANDOM.choice([np.nan, 0, 1, np.inf], 600) for _ in range(2))
    assert_matches(node(op, *[f"float[{size}]"] * 2), "ngraph", [a, b])


@pytest.mark.parametrize(("op", "end"), [("ReduceMax", -np.inf), ("ReduceMin", np.inf)])
def test_the_extreme_of_infinities_is_infinite(op, end):
    x = np.array([[end, end], [end, 2]], np.float32)
    np.testing.assert_array_equal(results(node(op, "float[2,2]", [1]), x), [[[end], [2]]])


def test_nan_is_true():
    assert_matches(node("Cast", "float[3]", to=9), "ngraph", [[np.nan, 0, 0.5]])


@pytest.mark.parametrize("bounds", [(0.0, None), (None, 1.0), (-1.0, 1.0), (2.0, 1.0)])
def test_clip_keeps_the_infinities_within_its_bounds(bounds):
    x = np.array([-np.inf, -3, 0.5, np.inf], np.float32)
    assert_matches(node("Clip", "float[4]", *bounds), "ngraph", [x], expected=[x.clip(*bounds)])


def test_a_slope_goes_along_the_last_axis():
    assert_matches(node("PRelu", "float[2,3,3]", random(3)), "ngraph")
