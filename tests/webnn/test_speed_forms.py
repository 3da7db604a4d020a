"""The forms that Chromium runs fastest. It shows no executed graph, so these look at ours."""

import pytest

from tests.support import assert_matches, model, op_names, random

SIZES = [{"h": 1}, {"h": 5}]


@pytest.mark.parametrize("weights", [None, "fp16"])
@pytest.mark.parametrize(
    ("kernel", "attributes"),
    [
        ((2, 2), "strides=[2,2]"),
        ((4, 4), "strides=[2,2], pads=[1,1,1,1]"),
        ((3, 3), "strides=[2,2], pads=[1,1,1,1], output_padding=[1,1]"),
        ((2, 2), "strides=[2,2], output_padding=[1,0]"),
        ((3, 3), "strides=[3,3], group=2"),
        ((3, 2), "strides=[1,2]"),
        ((3, 3), "dilations=[1,1]"),
    ],
)
def test_a_transposed_convolution_is_an_ordinary_one(kernel, attributes, weights):
    outputs = 6 if "group" in attributes else 3
    body = f"y = ConvTranspose<{attributes}>(x, w, b)"
    proto = model(body, x="float[2,4,h,3]", w=random(4, 3, *kernel), b=random(outputs))
    module = assert_matches(proto, "webnn", sizes=SIZES, weights=weights, tolerance=2e-3)
    assert "webnn.convTranspose2d" not in op_names(module)


def test_a_transposed_convolution_stays_if_its_phases_would_be_mostly_zeros():
    proto = model(
        "y = ConvTranspose<strides=[4,4]>(x, w)", x="float[1,4,3,3]", w=random(4, 3, 5, 5)
    )
    assert "webnn.convTranspose2d" in op_names(assert_matches(proto, "webnn"))


@pytest.mark.parametrize(
    ("transposes", "x", "body"),
    [
        (
            2,
            "[2,4,h]",
            "c = Conv(x, w1) r = Relu(c) m = Mul(r, s) a = Add(m, c) y = Conv(a, w1)",
        ),
        (3, "[2,4,h,3]", "c = Conv(x, w2) d = DepthToSpace<blocksize=2>(c) y = Conv(d, one)"),
        (3, "[2,4,h,3]", "c = ConvTranspose<strides=[2,2]>(x, up) r = Relu(c) y = Conv(r, w2)"),
        (1, "[2,4,h,3]", "c = Conv(x, w2) r = Reshape(c, flat) y = Transpose<perm=[0,2,1]>(r)"),
        (1, "[2,6,4]", "t = Transpose<perm=[0,2,1]>(x) r = Reshape(t, image) y = Conv(r, w2)"),
        (3, "[2,4,2,3]", "c = Conv(x, w2) r = Reshape(c, mixed) y = Transpose<perm=[0,2,1]>(r)"),
        (3, "[2,4,2,3]", "c = Conv(x, w2) r = Reshape(c, flat) y = Transpose<perm=[1,2,0]>(r)"),
    ],
)
def test_channels_stay_last(transposes, x, body):
    weights = {"w1": random(4, 4, 1), "w2": random(4, 4, 1, 1), "up": random(4, 4, 2, 2)}
    shapes = {"flat": [2, 4, -1], "image": [2, 4, 2, 3], "mixed": [2, 6, 4]}
    proto = model(body, x=f"float{x}", one=random(2, 1, 1, 1), s=random(4, 1), **weights, **shapes)
    module = assert_matches(proto, "webnn", sizes=SIZES)
    assert op_names(module).count("webnn.transpose") == transposes
