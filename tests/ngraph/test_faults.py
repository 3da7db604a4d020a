"""Valid graphs that OpenVINO gets wrong."""

import pytest

from tests.support import assert_matches, model, node, op_names, random


def test_abs_of_a_joined_vector_leaves_its_other_readers_alone():
    body = "j = Concat<axis=0>(x, c, x) i = Cast<to=3>(j) y = Abs(j)"
    assert_matches(model(body, x="float[5]", c=random(5)), "ngraph", [[-1, 2, -3, 4, -5]])


def test_a_scale_after_a_product_with_a_vector():
    body = "p = MatMul(x, v) y = BatchNormalization(p, s, s, s, s)"
    assert_matches(model(body, x="float[4,1,3,4,3]", v=random(3), s=[0.5]), "ngraph")


@pytest.mark.parametrize("rows", ["3", "n"], ids=["static", "dynamic"])
@pytest.mark.parametrize(("axis", "keep"), [(0, 0), (0, 1), (2, 0), (-1, 1)])
@pytest.mark.parametrize("then", ["y = Sub(c, r)", "q = Relu(r) y = Add(q, c)", "y = PRelu(r, c)"])
def test_a_constant_for_each_channel_after_a_reduction(rows, axis, keep, then):
    channels = random(4) if (axis, keep) == (2, 0) else random(4, 1)
    body = f"r = ReduceSum<keepdims={keep}>(x, axes) {then}"
    proto = model(body, x=f"float[{rows},4,5]", axes=[axis], c=channels)
    assert_matches(proto, "ngraph", sizes=[{"n": 3}])


def test_other_reductions_stay_one_layer():
    proto = model("r = ReduceSum(x, axes) y = Add(r, c)", x="float[3,4,5]", axes=[2], c=1.0)
    assert op_names(assert_matches(proto, "ngraph")) == ["ngraph.ReduceSum", "ngraph.Add"]


@pytest.mark.parametrize("outputs", [1, 3])
def test_a_constant_for_axis_1_after_a_product_with_open_sizes(outputs):
    body = "p = MatMul(x, w) q = Add(p, b) y = Mul(q, c)"
    constants = {"w": random(8, outputs), "b": random(outputs), "c": random(3, 1, 1)}
    assert_matches(model(body, x="float[2,3,n,8]", **constants), "ngraph", sizes=[{"n": 3}])


@pytest.mark.parametrize("width", ["4", "n"])
def test_a_strided_convolution_of_one_channel_into_one_column(width):
    proto = node("Conv", f"float[2,1,9,{width}]", random(4, 1, 1, 3), strides=[1, 2])
    assert_matches(proto, "ngraph", sizes=[{"n": 4}, {"n": 9}])


@pytest.mark.parametrize(
    "before",
    [
        "a, b = Split<axis=0, num_outputs=2>(x) t = HardSwish(b)",
        "a = Conv<pads=[1, 1, 1, 1]>(x, w) t = Relu(a)",
    ],
    ids=["split", "padding"],
)
@pytest.mark.parametrize("pad", [0, 1])
def test_the_stride_of_a_pointwise_convolution_stays_in_place(before, pad):
    body = f"{before} y = Conv<strides=[2, 2], pads={[pad] * 4}>(t, w)"
    assert_matches(model(body, x="float[2,8,5,6]", w=random(8, 8, 1, 1)), "ngraph")


def test_a_window_that_holds_only_padding():
    proto = node("Conv", "float[1,2,2,1]", random(4, 2, 1, 1), strides=[2, 2], pads=[0, 0, 1, 1])
    assert_matches(proto, "ngraph")


@pytest.mark.parametrize(
    "then", ["y = Gelu(p)", "y = HardSwish(p)", "y = Abs(p)", "t = Tanh(p) y = Mish(t)"]
)
def test_an_activation_stays_behind_a_maximum(then):
    body = f"c = Conv(x, w) p = MaxPool<kernel_shape=[2, 2]>(c) {then}"
    assert_matches(model(body, x="float[1,4,9,9]", w=random(4, 4, 1, 1)), "ngraph")


@pytest.mark.parametrize(
    "test",
    [
        "IsNaN",
        "IsInf",
        "IsInf<detect_negative=0>",
        "IsInf<detect_positive=0>",
        "IsInf<detect_negative=0, detect_positive=0>",
    ],
)
def test_a_where_that_replaces_nan_or_infinity(test):
    body = f"q = Div(a, b) special = {test}(q) y = Where(special, zero, q)"
    proto = model(body, a="float[5]", b="float[5]", zero=0.0)
    assert_matches(proto, "ngraph", [[1, 0, 2, -2, 6], [2, 0, 0, 0, -3]])


def test_guarded_attention_with_two_readers():
    body = """
        s = MatMul(q, k) m = Where(seen, s, lowest) p = Softmax(m)
        nan = IsNaN(p) g = Where(nan, zero, p) o = MatMul(g, q)
        y = Flatten(o) z = Add(o, one)"""
    inputs = {"q": "float[3,4,8]", "k": "float[3,8,4]", "seen": "bool[3,4,4]"}
    assert_matches(model(body, **inputs, lowest=float("-inf"), zero=0.0, one=1.0), "ngraph")
