"""Convolutions move to where there are fewer pixels, with onnxruntime's numbers either way."""

import math

import numpy as np
import pytest

from pycomp.dialects import onnx
from pycomp.dialects.core import shape, size
from tests.support import BACKENDS, assert_matches, compiled, model, op_names, random

VALUES = {
    "small": "float[2,48,5,6]",
    "tiny": "float[2,48,3,2]",
    "big": "float[2,16,10,12]",
    "skip": "float[2,8,12,8]",
    "open": "float[1,48,h,6]",
    "odd": "float[2,8,7,9]",
    "free": "float[1,8,h,9]",
    "line": "float[1,64,7]",
    "point": random(8, 48, 1, 1),
    "point64": random(8, 64, 1, 1),
    "point1d": random(8, 64, 1),
    "both": random(8, 104, 1, 1),
    "grouped": random(8, 24, 1, 1),
    "window": random(8, 48, 3, 3),
    "window64": random(8, 64, 3, 3),
    "window104": random(8, 104, 3, 3),
    "oblong": random(8, 48, 5, 4),
    "wide": random(160, 48, 3, 3),
    "thirds": np.full((8, 48, 1, 1), 3, np.float32),
    "w1": random(8, 8, 1, 1),
    "v1": random(8, 8, 1, 1, seed=1),
    "w3": random(8, 8, 3, 3),
    "narrow": random(8, 2, 3, 3),
    "b": random(8),
    "channel": random(8, 1, 1),
    "column": random(9),
    "plane": random(10, 12),
    "twice": [1.0, 1.0, 2.0, 2.0],
    "twice1d": [1.0, 1.0, 2.0],
    "thrice": [1.0, 1.0, 3.0, 3.0],
    "deeper": [1.0, 2.0, 2.0, 2.0],
    "half": [1.0, 1.0, 0.5, 0.5],
    "uneven": [2, 48, 11, 17],
    "to_skip": [2, 48, 12, 8],
    "box": [0.0, 0.0, -0.5, 0.0, 1.0, 1.0, 1.5, 1.0],
    "space": [2, 3],
    "depth": [1],
}
UP = "u = Resize(small, , twice)"
PADDED = "<pads=[1,1,1,1]>"
POOL = "AveragePool<kernel_shape=[2,2], strides=[2,2]{}>"
BLOCK = f"c = Conv{PADDED}(X, w3, b) r = Relu(c) e = Conv(r, w1) s = Add(e, X) t = Relu(s)"
STRIDED = "y = Conv<strides=[2,2]>(t, v1, b)"
RESIDUAL = BLOCK.replace("X", "odd")

CHEAPER = [
    f"{UP} y = Conv(u, point, b)",
    f"{UP} c = Conv(u, point, b) y = Relu(c) z = Neg(u)",
    "u = Resize(open, , twice) y = Conv(u, point, b)",
    "u = Resize(line, , twice1d) y = Conv(u, point1d, b)",
    'u = Resize<mode="linear">(small, , , uneven) y = Conv(u, point, b)',
    'u = Resize<mode="cubic", exclude_outside=1>(small, , twice) y = Conv(u, point, b)',
    f"{UP} j = Concat<axis=1>(big, u) y = Conv(j, point64, b)",
    f"{UP} j = Concat<axis=1>(u, big) y = Conv(j, point64, b) z = Conv(j, point64)",
    """u = Resize(tiny, , , to_skip) v = Resize<mode="linear">(tiny, , , to_skip)
        j = Concat<axis=1>(u, skip, v) y = Conv(j, both, b)""",
    f"{UP} y = Conv{PADDED}(u, window, b)",
    f"{UP} y = Conv<pads=[2,0,1,2]>(u, window, b)",
    f"{UP} y = Conv<pads=[2,3,4,2]>(u, oblong)",
    f"{UP} j = Concat<axis=1>(big, u) y = Conv{PADDED}(j, window64, b)",
    f"""u = Resize(tiny, , , to_skip) n = Abs(tiny) v = Resize(n, , , to_skip)
        j = Concat<axis=1>(u, skip, v) y = Conv{PADDED}(j, window104, b)""",
    f"c = Conv(odd, w1, b) y = {POOL.format('')}(c)",
    f"c = Conv(odd, w1, b) y = {POOL.format(', ceil_mode=1')}(c)",
    "c = Conv(free, w1, b) y = ReduceMean<keepdims=0>(c, space)",
    f"{RESIDUAL} {STRIDED}",
    f"{RESIDUAL} {STRIDED} z = Conv<strides=[2,2]>(t, w1)",
    f"{BLOCK.replace('X', 'free')} {STRIDED}",
    f"{RESIDUAL} y = Conv<strides=[3,1]>(t, v1)",
    f"c = Conv<dilations=[2,2]>(odd, w3) r = Relu(c) t = Max(r, channel) {STRIDED}",
]
KEPT = [
    "u = Resize(small, , half) y = Conv(u, point)",
    "u = Resize(big, , deeper) y = Conv<group=4>(u, w1)",
    f"{UP} y = Conv<group=2>(u, grouped)",
    f"{UP} y = Conv{PADDED}(u, point, b)",
    f"{UP} y = Conv<strides=[2,2]>(u, point)",
    f"{UP} j = Concat<axis=2>(u, u) y = Conv(j, point)",
    """u = Resize<mode="linear", coordinate_transformation_mode="tf_crop_and_resize",
        extrapolation_value=2.0>(small, box, , uneven) y = Conv(u, point, b)""",
    'u = Resize<mode="linear">(small, , twice) c = Conv(u, thirds) y = Floor(c)',
    f'u = Resize<mode="linear">(small, , twice) y = Conv{PADDED}(u, window)',
    f"u = Resize(small, , thrice) y = Conv{PADDED}(u, window)",
    f"""u = Resize<coordinate_transformation_mode="asymmetric", nearest_mode="ceil">(small, , twice)
        y = Conv{PADDED}(u, window)""",
    f"u = Resize(open, , twice) y = Conv{PADDED}(u, window)",
    f"{UP} y = Conv(u, window, b)",
    f"{UP} y = Conv<pads=[3,3,3,3]>(u, window, b)",
    f"{UP} y = Conv<dilations=[2,2]>(u, window)",
    f"{UP} y = Conv{PADDED}(u, wide)",
    'u = Resize<mode="linear">(small, , twice) y = Relu(u)',
    f"{UP} y = Mul(u, plane)",
    f"c = Conv(odd, w1, b) y = {POOL.format(', pads=[1,1,1,1], count_include_pad=1')}(c)",
    f"c = Conv(odd, w3, b) y = {POOL.format('')}(c)",
    f"c = Conv(odd, w1, b) y = {POOL.format('')}(c) z = Relu(c)",
    "c = Conv(odd, w1, b) y = ReduceMean(c, depth)",
    f"{RESIDUAL} {STRIDED} z = Neg(t)",
    f"{RESIDUAL} {STRIDED} z = Neg(s)",
    f"{RESIDUAL} {STRIDED} z = Conv<strides=[3,3]>(t, w1)",
    f"{RESIDUAL} y = Conv<strides=[2,2], pads=[1,1,1,1]>(t, v1)",
    f"{RESIDUAL} y = Conv<strides=[2,2]>(t, w3)",
    f"c = Conv(odd, w1) t = Max(c, column) {STRIDED}",
    f"c = Conv(odd, w1) t = Softmax(c) {STRIDED}",
]


def graph(body):
    words = set(body.replace("(", " ").replace(")", " ").replace(",", " ").split())
    return model(body, **{name: value for name, value in VALUES.items() if name in words})


def multiplications(module):
    convolutions = (op for op in module.walk() if isinstance(op, onnx.Conv))
    return sum(size(op.result) * math.prod(shape(op.weight)[1:]) for op in convolutions)


@pytest.mark.parametrize("target", ["numpy", *BACKENDS])
@pytest.mark.parametrize("body", CHEAPER)
def test_the_result_is_the_same(body, target):
    is_open = "open" in body or "free" in body
    sizes = [{"h": 1}, {"h": 4}, {"h": 7}] if is_open else [{}]
    pipeline = "optimize" if target == "numpy" else None
    assert_matches(graph(body), target, sizes=sizes, pipeline=pipeline)


@pytest.mark.parametrize("body", CHEAPER)
def test_there_is_less_to_multiply(body):
    dims = {"h": 8} if "open" in body or "free" in body else None
    before, after = (compiled(graph(body), each, dims=dims) for each in ("", "optimize"))
    assert multiplications(after) < 0.9 * multiplications(before)


@pytest.mark.parametrize("body", KEPT)
def test_what_does_not_commute_or_would_not_gain_stays(body):
    before, after = (compiled(graph(body), each) for each in ("", "reorder-sampling"))
    assert str(after) == str(before)


def test_an_activation_follows_its_convolution():
    proto = graph(f"{UP} c = Conv(u, point, b) y = PRelu(c, channel)")
    module = assert_matches(proto, "numpy", pipeline="optimize")
    assert op_names(module) == ["onnx.Conv", "onnx.PRelu", "onnx.Resize"]


def test_sums_of_whole_numbers_stay_exact_before_a_step():
    proto = graph(f"c = Conv(small, thirds) p = {POOL.format('')}(c) y = Floor(p)")
    whole = random(2, 48, 5, 6, dtype=np.int32)
    module = assert_matches(proto, "numpy", [whole], pipeline="optimize", tolerance=0)
    assert op_names(module) == ["onnx.Conv", "onnx.AveragePool", "onnx.Floor"]


@pytest.mark.parametrize("target", BACKENDS)
@pytest.mark.parametrize(
    ("body", "name"),
    [
        ("c = Conv(odd, w1) r = Sqrt(odd) t = Add(c, r) n = Conv<strides=[2,2]>(t, v1)", "odd"),
        ("r = Sqrt(small) u = Resize(r, , twice) n = Conv<pads=[2,3,4,2]>(u, oblong)", "small"),
        ("r = Sqrt(odd) n = ConvTranspose<strides=[2,2]>(r, narrow)", "odd"),
    ],
)
def test_a_nan_reaches_just_the_pixels_that_depend_on_it(body, name, target):
    x = np.ones({"odd": (2, 8, 7, 9), "small": (2, 48, 5, 6)}[name], np.float32)
    x[0, 0, 2, 2] = -1
    assert_matches(graph(f"{body} y = IsNaN(n)"), target, [x])
