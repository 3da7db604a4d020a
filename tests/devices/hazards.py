"""Seeded models with values that 16 bits cannot hold or resolve, each with its inputs.

Products stand around most of them, since a runtime may use 16 bits only near those.
"""

import numpy as np

from tests.support import model, random

LEAST = float(np.finfo(np.float32).min)
RATES = (0.83 ** np.arange(12, dtype=np.float32))[None]
TOKENS = "float[1,6,12]"


def weights(*names, size=12, scale=0.3):
    return {name: random(size, size, seed=ord(name[-1])) * np.float32(scale) for name in names}


def attention(mask_nodes, mask, length=6, **constants):
    body = f"""
        q = MatMul(x, wq) k = MatMul(x, wk) v = MatMul(x, wv) {mask_nodes}
        t = Transpose<perm=[0,1,3,2]>(k) s = MatMul(q, t) a = Add(s, bias) p = Softmax(a)
        c = MatMul(p, v) y = MatMul(c, wo)
    """
    ports = {"x": f"float[1,2,{length},12]", "mask": f"int64[1,1,1,{length}]"}
    values = weights("wq", "wk", "wv", "wo", scale=0.2) | constants
    return model(body, **ports, **values), {"mask": np.reshape(mask, (1, 1, 1, -1))}


def between_products(body, inputs=None, **values):
    """`body` makes `g` of `h`."""
    whole = f"h = MatMul(x, wi) {body} y = MatMul(g, wo)"
    return model(whole, x=TOKENS, **weights("wi", "wo"), **values), inputs


def scaled(factor):
    return {"x": random(1, 6, 12) * factor}


def large_convolution():
    first, second = random(16, 4, 1, 1) * 250, random(16, 16, 3, 3) * np.float32(5e-5)
    body = "h = Conv(x, a) r = Abs(h) c = Conv<pads=[1,1,1,1]>(r, b) y = Flatten(c)"
    return model(body, x="float[1,4,8,8]", a=first, b=second), None


_PADDING = "f = Cast<to=1>(mask) m = Sub(one, f) bias = Mul(m, least)"
_CAUSAL = "b = Cast<to=9>(mask) keep = And(b, causal) bias = Where(keep, zero, least)"


def angles(body, **values):
    """`body` makes the angles `a` of the positions `p`. Its sizes are open."""
    whole = f"{body} c = Cos(a) h = MatMul(c, wi) r = Relu(h) y = MatMul(r, wo)"
    positions = np.arange(1234, 1240, dtype=np.float32).reshape(1, 6, 1) * RATES
    return model(whole, p="float[1,t,12]", **weights("wi", "wo"), **values), {"p": positions}


HAZARDS = {
    "negated angles": angles("a = Neg(p)"),
    "difference of angles": angles("m = ReduceMax(p, first) a = Sub(p, m)", first=[1]),
    "angles from an offset": angles("a = Sub(p, start)", start=RATES * 777),
    "angles of periods": angles("a = Div(p, periods)", periods=1 / RATES),
    "angles of reciprocals": angles("a = Div(k, p)", k=54321.0),
    "shifted and scaled angles": angles("s = Add(p, k) a = Mul(s, rates)", k=0.3, rates=RATES),
    "shifted and divided angles": angles("s = Add(p, k) a = Div(s, by)", k=0.3, by=1 / RATES),
    "expanded angles": angles("a = Expand(p, dims)", dims=[2, 1, 1]),
    "padded angles": angles("a = Pad(p, pads)", pads=[0, 1, 0, 0, 2, 0]),
    "angles of a product with a bias": angles(
        "s = Slice(p, zero, one, last) m = MatMul(s, rates) a = Add(m, phases)",
        zero=[0],
        one=[1],
        last=[2],
        rates=RATES,
        phases=random(12),
    ),
    "padding mask": attention(_PADDING, [1, 1, 1, 1, 0, 0], one=1.0, least=LEAST),
    "mask that is all padding": attention(_PADDING, [0] * 6, one=1.0, least=-1e9),
    "left padding before a causal mask": attention(
        _CAUSAL, np.arange(80) >= 70, 80, causal=np.tri(80, dtype=bool), zero=0.0, least=LEAST
    ),
    "rotary angles": between_products(
        "f = Cast<to=1>(at) a = MatMul(f, rates) c = Cos(a) g = Mul(h, c)",
        {"at": np.arange(2500, 2506).reshape(1, 6, 1)},
        at="int64[1,6,1]",
        rates=RATES,
    ),
    "time step": between_products(
        "a = Mul(t, rates) s = Sin(a) g = Add(h, s)", {"t": [[871.3]]}, t="float[1,1]", rates=RATES
    ),
    "sum of squares": between_products(
        "p = Mul(h, h) s = ReduceSum(p, last) r = Sqrt(s) g = Div(h, r)", scaled(200), last=[-1]
    ),
    "product with its transpose": between_products(
        "t = Transpose<perm=[0,2,1]>(h) s = MatMul(h, t) m = ReduceMax(s, last) r = Sqrt(m) "
        "g = Div(h, r)",
        scaled(200),
        last=[-1],
    ),
    "scale of an integer product": (
        model(
            "q, s, z = DynamicQuantizeLinear(x) i = MatMulInteger(q, w, z) f = Cast<to=1>(i) "
            "both = Mul(s, step) y = Mul(f, both)",
            x="float[4,256]",
            w=random(256, 8, dtype=np.uint8) * 12,
            step=2e-4,
        ),
        {"x": random(4, 256) / 50},
    ),
    "norms of outliers": between_products(
        "a = LayerNormalization(h, ones) p = Pow(h, two) m = ReduceMean(p, last) e = Add(m, eps) "
        "r = Sqrt(e) b = Div(h, r) g = Add(a, b)",
        scaled(700),
        ones=np.ones(12, np.float32),
        two=2.0,
        last=[-1],
        eps=1e-6,
    ),
    "norms of zeros": between_products(
        "n = ReduceL2(h, last) c = Max(n, floor) d = Div(h, c) "
        "e = LayerNormalization<epsilon=1e-12>(h, ones) g = Add(d, e)",
        scaled(np.arange(6).reshape(6, 1) % 2),
        last=[-1],
        floor=1e-12,
        ones=np.ones(12, np.float32),
    ),
    "logarithm of a small probability": between_products("p = Softmax(h) g = Log(p)", scaled(8)),
    "areas": between_products(
        "a = Mul(width, height) t = Add(a, width) r = Div(a, t) g = Mul(h, r)",
        {"width": 400 + 50 * random(6, 1), "height": 500 + 50 * random(6, 1, seed=1)},
        width="float[6,1]",
        height="float[6,1]",
    ),
    "large offset": between_products(
        "d = Sub(pressure, usual) g = Add(h, d)",
        {"pressure": 1013 + random(6, 1)},
        pressure="float[6,1]",
        usual=1013.25,
    ),
    "token ids": between_products(
        "next = Add(ids, one) e = Gather(table, next) g = Add(h, e)",
        {"ids": [[0, 2048, 2050, 2998, 4096, 4098]]},
        ids="int64[1,6]",
        one=1,
        table=random(4100, 12),
    ),
    "steps": (
        model(
            "q = Div(x, n) f = Floor(q) i = Cast<to=6>(z) e = Equal(i, one) "
            "h = Cast<to=10>(z) r = Cast<to=1>(h) same = Equal(r, z)",
            x="float[4]",
            z="float[4]",
            n=49.0,
            one=np.int32(1),
        ),
        {"x": [4899, 4900, 4901, 147], "z": [1.5, -1.5, 1.0001, 0.75]},
    ),
    "arithmetic on a cast, after a move": (
        model(
            "i = Cast<to=6>(x) t = Transpose(i) y = Mul(t, three)",
            x="float[2,2]",
            three=np.int32(3),
        ),
        {"x": [[1.5, -1.5], [1.0001, 0.75]]},
    ),
    "long sums and wide images": (
        model(
            "t = Tanh(x) h = Mul(t, k) m = ReduceMean(h, last) s = Softmax(t) "
            "p = AveragePool<kernel_shape=[2,1000], strides=[1,1000]>(h) "
            'r = Resize<mode="linear">(t, , , sizes)',
            x="float[1,1,2,3000]",
            k=100.0,
            last=[-1],
            sizes=[1, 1, 2, 3001],
        ),
        {"x": random(1, 1, 2, 3000) + 1},
    ),
    "shape hint before a reshape": (
        model(
            "c = Conv(x, w) f = Flatten(c) y = MatMul(f, wo)",
            x="float[1,9,6,6]",
            w=random(3, 9, 3, 3),
            wo=random(48, 5),
        ),
        None,
    ),
    "tiny weights on large inputs": large_convolution(),
}
