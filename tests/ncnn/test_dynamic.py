"""Sizes left open: the same files run at several."""

import numpy as np
import pytest

from tests.support import assert_matches, model, node, random, refusal

IMAGES = [{"n": 1, "h": 8, "w": 12}, {"n": 3, "h": 20, "w": 4}, {"n": 8, "h": 4, "w": 4}]
TEXTS = [{"n": 1, "t": 1}, {"n": 2, "t": 8}, {"n": 4, "t": 5}]


@pytest.mark.parametrize("batch", ["1", "n"])
def test_a_detector_with_a_pyramid(batch):
    body = """
        a = Conv<pads=[1,1,1,1]>(x, w1) b = MaxPool<kernel_shape=[2,2], strides=[2,2]>(a)
        c = Resize<mode="nearest">(b, , twice) d = Add(a, c) e = Concat<axis=1>(d, a)
        g = GlobalAveragePool(e) f = Mul(e, g) map = Conv<strides=[2,2]>(f, w2)
        flat = Reshape(map, rows) boxes = Transpose<perm=[0,2,1]>(flat)
    """
    values = {"w1": random(8, 3, 3, 3), "w2": random(4, 16, 1, 1), "rows": [0, 4, -1]}
    proto = model(body, x=f"float[{batch},3,h,w]", twice=[1.0, 1, 2, 2], **values)
    assert_matches(proto, "ncnn", sizes=IMAGES)


@pytest.mark.parametrize("batch", ["1", "n"])
def test_an_encoder_with_positions_and_a_mask(batch):
    body = """
        dims = Shape(ids) t = Slice(dims, one, two) at = Slice(positions, zero, t, zero)
        words = Gather(table, ids) x = Add(words, at) parts = Reshape(x, heads)
        q = Transpose<perm=[0,2,1,3]>(parts) k = Transpose<perm=[0,2,3,1]>(parts)
        s = MatMul(q, k) m = Unsqueeze(mask, middle) masked = Add(s, m) p = Softmax(masked)
        o = MatMul(p, q) back = Transpose<perm=[0,2,1,3]>(o) y = Reshape(back, whole)
    """
    sizes = {"zero": [0], "one": [1], "two": [2], "middle": [1, 2]}
    sizes |= {"heads": [0, 0, 2, 4], "whole": [0, 0, 8]}
    inputs = {"ids": f"int64[{batch},t]", "mask": f"float[{batch},t]"}
    proto = model(body, table=random(10, 8), positions=random(16, 8), **inputs, **sizes)
    assert_matches(proto, "ncnn", sizes=TEXTS)


def test_a_causal_mask():
    body = "dims = Shape(x) ones = Expand(one, dims) lower = Trilu<upper=0>(ones) y = Mul(x, lower)"
    assert_matches(model(body, x="float[n,t,t]", one=1.0), "ncnn", sizes=TEXTS)


def test_a_class_token_is_repeated_for_each_image():
    body = """
        c = Conv<strides=[4,4]>(x, w) flat = Reshape(c, rows) tokens = Transpose<perm=[0,2,1]>(flat)
        n = Shape<end=1>(x) dims = Concat<axis=0>(n, rest) first = Expand(token, dims)
        y = Concat<axis=1>(first, tokens)
    """
    values = {"w": random(8, 3, 4, 4), "token": random(1, 1, 8), "rows": [0, 8, -1], "rest": [1, 8]}
    assert_matches(model(body, x="float[n,3,h,w]", **values), "ncnn", sizes=IMAGES)


def test_sizes_as_numbers():
    body = "dims = Shape(x) count = Size(x) f = Cast<to=1>(count) y = Div(x, f)"
    assert_matches(model(body, x="float[n,3,h,w]"), "ncnn", sizes=IMAGES)


@pytest.mark.parametrize(("start", "end", "step"), [(1, -1, 1), (0, 99, 2), (-1, -99, -3)])
def test_slices_of_an_open_axis(start, end, step):
    proto = node("Slice", "float[n,h,w]", [start], [end], [1], [step])
    assert_matches(proto, "ncnn", sizes=[*IMAGES, {"n": 2, "h": 7, "w": 3}])


def test_gather_and_where_along_an_open_axis():
    body = "rows = Gather<axis=1>(x, at) big = Greater(x, zero) y = Where(big, x, other)"
    proto = model(body, x="float[n,h,w]", at="int64[3]", other="float[w]", zero=0.0)
    assert_matches(proto, "ncnn", {"at": np.array([-1, 0, 2])}, sizes=IMAGES)


def test_linear_resize_of_an_open_image():
    proto = node("Resize", "float[n,3,h,w]", None, [1.0, 1, 2, 3], mode="linear")
    assert_matches(proto, "ncnn", sizes=IMAGES)


@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER"])
@pytest.mark.parametrize("kernel", [1, 2, 3])
def test_padding_that_depends_on_the_size(auto_pad, kernel):
    window = f'auto_pad="{auto_pad}", strides=[2,2], kernel_shape=[{kernel},{kernel}]'
    pools = f"m = MaxPool<{window}>(x) a = AveragePool<{window}>(x)" if kernel > 1 else ""
    proto = model(
        f"c = Conv<{window}>(x, w) {pools}", x="float[n,3,h,w_]", w=random(4, 3, kernel, kernel)
    )
    assert_matches(proto, "ncnn", sizes=[{"n": 1, "h": 6, "w_": 7}, {"n": 2, "h": 5, "w_": 8}])


def test_pools_that_round_up():
    body = "m = MaxPool<{0}>(x) a = AveragePool<{0}>(x)"
    window = "kernel_shape=[3,3], strides=[2,2], ceil_mode=1"
    assert_matches(
        model(body.format(window), x="float[n,3,h,w]"),
        "ncnn",
        sizes=[*IMAGES, {"n": 1, "h": 7, "w": 5}],
    )


def test_padding_up_to_a_multiple():
    body = """
        t = Shape<start=1>(x) over = Mod(t, four) short = Sub(four, over) rest = Mod(short, four)
        pads = Concat<axis=0>(none, rest) y = Pad(x, pads)
    """
    assert_matches(model(body, x="float[n,t]", four=[4], none=[0, 0, 0]), "ncnn", sizes=TEXTS)


def test_sequences_of_any_length():
    proto = node("LSTM", "float[t,n,3]", random(1, 16, 3), random(1, 16, 4), hidden_size=4)
    assert_matches(proto, "ncnn", sizes=TEXTS)


def test_what_cannot_stay_open_is_refused_with_its_sizes():
    assert "length" in refusal(node("Relu", "float[a,b,c,d,e,length]"), "ncnn")


def test_arithmetic_on_a_size_may_be_negative():
    body = "s = Shape(x) a = Sub(s, five) b = Add(a, a) y = Max(a, b)"
    assert_matches(model(body, x="float[4,n]", five=5), "ncnn", sizes=[{"n": 2}, {"n": 9}])
