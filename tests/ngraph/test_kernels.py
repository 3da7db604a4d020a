"""What we write reaches OpenVINO's fused kernels, as its executed graph shows."""

from collections import Counter

import pytest

from pycomp.compiler import api
from tests.ngraph.layers import CORE, EXACT
from tests.support import assert_matches, model, random

VALUES = {
    "image": "float[1,16,12,12]",
    "tokens": "float[1,32,64]",
    "wide": "float[1,32,512]",
    **dict.fromkeys(("q", "k", "v"), "float[1,4,32,16]"),
    "heads": [1, 32, 4, 16],
    "w": random(16, 16, 3, 3),
    "point": random(16, 16, 1, 1),
    "depthwise": random(16, 1, 3, 3),
    "spread": random(16, 1, 2, 2),
    "matrix": random(64, 64),
    "own": random(64, 64, seed=1) / 8,
    "large": random(512, 512),
    "b": random(16),
    "row": random(64),
    "long": random(512),
    "variance": abs(random(16)),
    "cos": random(1, 1, 32, 16),
    "sin": random(1, 1, 32, 16, seed=1),
    "zero": 0.0,
    "half": 0.5,
    "one": 1.0,
    "three": 3.0,
    "six": 6.0,
    "root2": 2**0.5,
    "eps": 1e-5,
    "last": [-1],
    "start": [0],
    "middle": [8],
    "end": [16],
}
CONV = "c = Conv<pads=[1,1,1,1]>(image, w, b)"
GELU = "d = Div(a, root2) e = Erf(d) p = Add(e, one) m = Mul(a, p) y = Mul(m, half)"
SCORES = """x = MatMul(tokens, own) r = Reshape(x, heads) h = Transpose<perm=[0,2,1,3]>(r)
    t = Transpose<perm=[0,1,3,2]>(k) s = MatMul(h, t) z = Div(s, three) p = Softmax(z)"""
ONE_KERNEL = {
    "batch normalization": (
        "Convolution",
        f"{CONV} n = BatchNormalization(c, b, b, b, variance) y = Relu(n)",
    ),
    "relu6": ("Convolution", "c = Conv<group=16>(image, depthwise) y = Clip(c, zero, six)"),
    "swish": ("Convolution", f"{CONV} s = Sigmoid(c) y = Mul(c, s)"),
    "hard swish": (
        "Convolution",
        f"{CONV} a = Add(c, three) g = Clip(a, zero, six) m = Mul(c, g) y = Div(m, six)",
    ),
    "hard sigmoid": ("Convolution", f"{CONV} y = HardSigmoid(c)"),
    "residual": (
        "Convolution Convolution",
        f"{CONV} p = Conv(image, point) s = Add(c, p) y = Relu(s)",
    ),
    "narrow deconvolution": (
        "Convolution DepthToSpace",
        "y = ConvTranspose<strides=[2,2]>(image, spread)",
    ),
    "gelu": ("FullyConnected", f"x = MatMul(tokens, matrix) a = Add(x, row) {GELU}"),
    "large gelu": ("Convolution", f"x = MatMul(wide, large) a = Add(x, long) {GELU}"),
    "layer normalization": (
        "MVN",
        """m = ReduceMean(tokens, last) d = Sub(tokens, m) s = Mul(d, d) u = ReduceMean(s, last)
        e = Add(u, eps) r = Sqrt(e) y = Div(d, r)""",
    ),
    "rms normalization": (
        "RMS",
        """s = Mul(tokens, tokens) u = ReduceMean(s, last) e = Add(u, eps) r = Sqrt(e)
        n = Div(tokens, r) y = Mul(n, row)""",
    ),
    "rotary embedding": (
        "RoPE",
        """l = Slice(q, start, middle, last) r = Slice(q, middle, end, last) n = Neg(r)
        t = Concat<axis=3>(n, l) a = Mul(q, cos) c = Mul(t, sin) y = Add(a, c)""",
    ),
    "attention": ("FullyConnected Subgraph", f"{SCORES} y = MatMul(p, v)"),
    "guarded attention": (
        "FullyConnected Subgraph",
        f"{SCORES} n = IsNaN(p) g = Where(n, zero, p) y = MatMul(g, v)",
    ),
}
NO_ARITHMETIC = {"Input", "Output", "Const", "Reshape", "Reorder", "Transpose"}


@pytest.mark.parametrize("name", ONE_KERNEL)
def test_an_idiom_leaves_no_loose_arithmetic(name, tmp_path):
    kernels, body = ONE_KERNEL[name]
    words = set(body.translate(str.maketrans("(),", "   ")).split())
    proto = model(body, **{name: value for name, value in VALUES.items() if name in words})
    api.write(assert_matches(proto, "ngraph"), tmp_path, stem="model")
    nodes = CORE.compile_model(tmp_path / "model.xml", "CPU", EXACT).get_runtime_model().get_ops()
    kinds = (node.rt_info["layerType"].astype(str) for node in nodes)
    assert Counter(kind for kind in kinds if kind not in NO_ARITHMETIC) == Counter(kernels.split())
