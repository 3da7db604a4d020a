"""Arithmetic moves into weights where it may, with onnxruntime's numbers either way."""

import re

import numpy as np
import pytest

from tests.support import assert_matches, model, op_names, random

VALUES = {
    "image": "float[2,4,h,4]",
    "rows": "float[4,4]",
    "tokens": "float[2,h,4]",
    "ids": "int64[2,30]",
    "w": random(4, 4, 3, 3),
    "grouped": random(4, 2, 3, 3),
    "point": random(4, 4, 1, 1),
    "narrow": random(1, 4, 1, 1),
    "widen": random(4, 1, 1, 1),
    "large": random(4, 5000),
    "matrix": random(4, 4),
    "other": random(4, 4, seed=1),
    "thin": random(4, 1),
    "flat": random(1, 4),
    "b": random(4),
    "v": random(4, seed=1),
    "variance": abs(random(4)),
    "table": random(20, 4),
    "s": random(4, 1, 1) + 3,
    "t": random(1, 4, 1, 1),
    "two": 2.0,
    "far": -1e4,
    "mask": -1e30,
    "pads": [0, 0, 1, 2, 0, 0, 0, 1],
    "crop": [0, 0, -1, 0, 0, 0, 0, 0],
    "merged": [2, 4, -1],
    "channel": random(4, 1),
    "with_zero": np.float32([0, 1, 2, 3]).reshape(4, 1, 1),
}
PADDED = "<pads=[1,1,1,1]>"
BATCH = "BatchNormalization({}, v, b, v, variance)"

CASES = [
    ("Conv", f"c = Conv(image, w) y = {BATCH.format('c')}"),
    ("Conv", "c = Conv<group=2>(image, grouped, b) m = Mul(s, c) a = Sub(t, m) y = Div(a, two)"),
    ("ConvTranspose", f"c = ConvTranspose<group=2>(image, grouped, b) y = {BATCH.format('c')}"),
    ("Conv Reshape", "c = Conv(image, w) r = Reshape(c, merged) y = Add(r, channel)"),
    ("Conv Mul", f"c = Conv{PADDED}(image, w) y = Mul(c, v)"),
    ("Conv Div", "c = Conv(image, w) y = Div(two, c)"),
    ("Conv Mul Relu", "c = Conv(image, w) y = Mul(c, two) z = Relu(c)"),
    ("Conv", "m = Mul(image, s) a = Add(m, t) y = Conv<group=2>(a, grouped, b)"),
    ("Conv", f"n = {BATCH.format('image')} y = Conv(n, w)"),
    ("Conv", f"m = Mul(image, s) y = Conv{PADDED}(m, w)"),
    ("Conv Conv", "a = Add(image, t) y = Conv(a, w) z = Conv(a, point)"),
    ("Add Conv", f"m = Mul(image, s) a = Add(m, t) y = Conv{PADDED}(a, w)"),
    ("Add Conv", 'a = Add(image, t) y = Conv<auto_pad="SAME_UPPER", strides=[2,2]>(a, w)'),
    ("Add Conv", "a = Add(image, far) y = Conv(a, w)"),
    ("Mul Add Conv", f"m = Mul(image, with_zero) a = Add(m, t) y = Conv{PADDED}(a, w)"),
    ("Conv", f"p = Pad(image, pads) y = Conv{PADDED}(p, w)"),
    ("Pad Conv", "p = Pad(image, pads, two) y = Conv(p, w)"),
    ("Pad Conv", 'p = Pad<mode="edge">(image, pads) y = Conv(p, w)'),
    ("Pad Conv", "p = Pad(image, crop) y = Conv(p, w)"),
    ("Conv", f"c = Conv{PADDED}(image, w, b) y = Conv(c, point, v)"),
    ("Conv Conv", f"c = Conv(image, w, b) y = Conv{PADDED}(c, point)"),
    ("Conv Conv", "c = Conv(image, narrow) y = Conv(c, widen)"),
    ("Gemm", f"g = Gemm<transB=1>(rows, matrix, b) y = {BATCH.format('g')}"),
    ("Gemm Mul", "g = Gemm(rows, matrix, other) y = Mul(g, v)"),
    ("Gemm Mul", "g = Gemm(rows, matrix) y = Mul(g, thin)"),
    ("MatMul Add", "p = MatMul(tokens, matrix) a = Add(b, p) m = Mul(a, v) y = Add(m, two)"),
    ("MatMul Mul", "p = MatMul(tokens, matrix) y = Mul(p, mask)"),
    ("MatMul Add", "p = MatMul(tokens, matrix) a = Add(p, b) y = MatMul(a, other)"),
    ("Gemm", "g = Gemm<transB=1>(rows, matrix, b) y = Gemm<transB=1>(g, other, v)"),
    ("MatMul MatMul", "p = MatMul(tokens, thin) y = MatMul(p, flat)"),
    (
        "MatMul Mul Relu MatMul",
        "p = MatMul(tokens, large) y = Mul(p, two) r = Relu(rows) z = MatMul(r, large)",
    ),
    ("InstanceNormalization", "n = InstanceNormalization(image, v, b) m = Mul(n, s) y = Add(m, t)"),
    ("Gather", "g = Gather(table, ids) a = Add(g, b) y = Tanh(a)"),
]


@pytest.mark.parametrize(("ops", "body"), CASES)
def test_what_is_left(ops, body):
    used = {name: VALUES[name] for name in re.findall(r"\w+", body) if name in VALUES}
    module = assert_matches(model(body, **used), "numpy", sizes=[{"h": 5}], pipeline="optimize")
    assert [name.removeprefix("onnx.") for name in op_names(module)] == ops.split()
