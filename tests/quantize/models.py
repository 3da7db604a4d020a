"""Small models with layers of every form, each with its samples."""

import numpy as np

from tests.quantize.trying import drawn, weights
from tests.support import model, random


def typed(shape, element="float"):
    return f"{element}[{','.join(map(str, shape))}]"


def case(body, shape, /, *, outputs=(), **values):
    return model(body, x=typed(shape), outputs=outputs, **values), drawn(*shape)


def convolutions(attributes, shape, kernel, group=1):
    """Two, since runtimes fuse a layer with the rounding for the next."""
    body = f"""a = Conv<{attributes}>(x, v, b) r = Relu(a) y = Conv<{attributes}>(r, w)"""
    v, w = (weights(shape[1], shape[1] // group, *kernel, seed=seed) for seed in (0, 1))
    return case(body, shape, v=v, w=w, b=weights(shape[1]))


def products(shape, hidden=96, v=None, dtype=np.float32):
    body = "a = MatMul(x, v) s = Add(a, b) r = Relu(s) y = MatMul(r, w)"
    v = weights(shape[-1], hidden) if v is None else v
    values = {"v": v, "b": weights(hidden), "w": weights(hidden, 64, seed=1)}
    element = {np.float32: "float", np.float16: "float16", np.float64: "double"}[dtype]
    proto = model(body, x=typed(shape, element), **{k: a.astype(dtype) for k, a in values.items()})
    return proto, drawn(*shape, dtype=dtype)


def gemm(attributes, shape, w, c):
    return case(f"y = Gemm<{attributes}>(x, w, c)", shape, w=weights(*w), c=weights(*c))


def with_inputs(made, change):
    proto, samples = made
    return proto, [{"x": np.float32(change(each["x"]))} for each in samples]


def open_sizes(attributes):
    body = f"a = Conv<{attributes}>(x, v) r = Relu(a) y = Conv<{attributes}>(r, w)"
    proto = model(body, x="float[1,16,h,w_]", v=weights(16, 16, 3, 3), w=weights(24, 16, 3, 3))
    return proto, [{"x": random(1, 16, 9 + n, 30 - n)} for n in range(16)]


def tied(width=128):
    table = weights(200, width)
    body = "e = Gather(t, x) a = MatMul(e, v) h = Tanh(a) y = MatMul(h, u)"
    proto = model(body, x="int64[1,12]", t=table, u=table.T, v=weights(width, width))
    for each, name in zip(proto.graph.node, ["lookup", "inner", "tanh", "head"], strict=True):
        each.name = name
    ids = np.random.default_rng(0).integers(0, 200, (16, 1, 12))
    return proto, [{"x": each} for each in ids]


def branches(threshold, width=64):
    body = """m = ReduceMean<keepdims=0>(x) c = Greater(m, t)
        y = If(c) <then_branch = a () => (float[16,64] p) { p = MatMul(x, v) },
                   else_branch = b () => (float[16,64] q) { n = Neg(x) q = MatMul(n, w) }>"""
    return case(body, (16, width), t=threshold, v=weights(width, 64), w=weights(width, 64, seed=1))


def loop():
    body = """y = Loop(n, go, x) <body = b (int64 i, bool c, float[16,64] h)
        => (bool d, float[16,64] t)
        { d = Identity(c) a = MatMul(h, w) s = Add(a, x) t = Tanh(s) }>"""
    return case(body, (16, 64), n=70, go=np.array(True), w=weights(64, 64) / 2)


def correlated():
    """Sums as large as they get: every weight and every input near its largest code."""
    w = 1 + weights(16, 256, 3, 3) / 8
    made = case("y = Conv<pads=[1,1,1,1]>(x, w)", (1, 256, 16, 16), w=w)
    return with_inputs(made, lambda x: x / 20 + np.sign(x.flat[0]) + x.flat[1] / 9)


_SPREAD = np.float32(10) ** np.linspace(-2, 2, 64, dtype=np.float32)
_ODD = np.float32([0, 1e-38, 1e-20, 30, *[1] * 92])
_PADS = "pads=[1,1,1,1]"

CASES = {
    "conv": lambda: convolutions(_PADS, (1, 16, 12, 12), (3, 3)),
    "conv, batch": lambda: convolutions(_PADS, (3, 16, 8, 8), (3, 3)),
    "conv, small filters": lambda: convolutions("group=1", (1, 8, 12, 12), (1, 1)),
    "conv, 1-D": lambda: convolutions("pads=[2,0]", (1, 32, 80), (3,)),
    "conv, 3-D": lambda: convolutions("pads=[1,0,1,1,0,1]", (1, 16, 5, 6, 7), (3, 1, 3)),
    "conv, grouped": lambda: convolutions(f"group=2, {_PADS}", (1, 32, 10, 10), (3, 3), 2),
    "conv, depthwise": lambda: convolutions(f"group=32, {_PADS}", (1, 32, 10, 10), (3, 3), 32),
    "conv, dilated": lambda: convolutions("dilations=[2,1], strides=[1,2]", (1, 16, 9, 20), (3, 3)),
    "conv, off centre": lambda: with_inputs(
        convolutions("pads=[2,0,1,2]", (1, 16, 9, 9), (3, 3)), lambda x: x + 2
    ),
    "conv, open sizes": lambda: open_sizes(_PADS),
    "conv, auto_pad": lambda: open_sizes('auto_pad="SAME_UPPER", strides=[2,2]'),
    "conv, correlated": correlated,
    "conv, transposed": lambda: case(
        "y = ConvTranspose<strides=[2,2]>(x, w)", (1, 32, 6, 6), w=weights(32, 24, 3, 3)
    ),
    "rank 1": lambda: products((64,)),
    "rank 2": lambda: products((1, 64)),
    "rank 3": lambda: products((2, 9, 64)),
    "rank 4": lambda: products((2, 3, 5, 64)),
    "odd sizes": lambda: products((9, 67), 33),
    "odd blocks": lambda: products((9, 48), 33),
    "one output": lambda: case("y = MatMul(x, w)", (9, 2048), w=weights(2048, 1)),
    "gemm": lambda: gemm("transB=1", (9, 64), (48, 64), (48,)),
    "gemm, transA": lambda: gemm("transA=1", (64, 9), (64, 48), (1, 48)),
    "gemm, factors": lambda: gemm("alpha=0.5, beta=2.0", (9, 64), (64, 48), (9, 1)),
    "gemm, beta": lambda: case(
        "c = Tanh(x) y = Gemm<beta=2.0>(x, w, c)", (9, 64), w=weights(64, 64)
    ),
    "gemm, full C": lambda: gemm("transB=0", (9, 64), (64, 48), (9, 48)),
    "shared weights": lambda: case(
        "a = MatMul(x, w) b = Tanh(a) c = MatMul(b, w) d = Tanh(c) y = MatMul(d, w)",
        (16, 128),
        w=weights(128, 128),
    ),
    "tied table": tied,
    "odd tied table": lambda: tied(67),
    "odd weights": lambda: products((16, 64), v=weights(64, 96) * _ODD),
    "zero weights": lambda: products((16, 64), v=np.zeros((64, 96))),
    "uneven inputs": lambda: with_inputs(
        products((16, 64), v=weights(64, 96) / _SPREAD[:, None]), lambda x: (x + 3) * _SPREAD
    ),
    "dead inputs": lambda: with_inputs(
        products((16, 64)), lambda x: x * (np.arange(64) > 40) + (np.arange(64) < 9)
    ),
    "zero inputs": lambda: with_inputs(products((16, 64)), lambda x: 0 * x),
    "tiny inputs": lambda: with_inputs(
        case("y = MatMul(x, w)", (16, 64), w=weights(64, 64)), lambda x: x * 1e-24
    ),
    "huge inputs": lambda: with_inputs(products((16, 64)), lambda x: x * 1e20),
    "float16": lambda: products((16, 64), dtype=np.float16),
    "float64": lambda: products((16, 64), dtype=np.float64),
    "both branches": lambda: branches(0.0),
    "unreached branch": lambda: branches(-9.0),
    "branches of odd sizes": lambda: branches(0.0, 67),
    "loop": loop,
    "other outputs": lambda: case(
        "a = MatMul(x, w) i = ArgMax<axis=1>(a) s = Shape(a) m = ReduceMax<keepdims=0>(a)",
        (16, 64),
        w=weights(64, 64),
    ),
}
