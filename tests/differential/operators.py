"""Proposals of one operator each."""

import math

import numpy as np
from onnx import helper

from tests.differential.grower import Rejected
from tests.differential.proposals import axis_of, either_order, f32, ints, partner, proposal

FLOAT_FUNCTIONS = [
    "Abs",
    "Neg",
    "Relu",
    "Sigmoid",
    "Tanh",
    "Exp",
    "Log",
    "Sqrt",
    "Reciprocal",
    "Erf",
    "Floor",
    "Ceil",
    "Round",
    "Sign",
    "Sin",
    "Cos",
    "Atan",
    "Softplus",
    "Softsign",
    "HardSwish",
    "HardSigmoid",
    "LeakyRelu",
    "Elu",
    "Selu",
    "Gelu",
    "Mish",
    "Identity",
]
REDUCTIONS = ["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp"]


@proposal(6)
def function(g):
    g.add(g.choice(FLOAT_FUNCTIONS), g.pick())


@proposal(10)
def arithmetic(g):
    x = g.pick("fiu")
    op_types = ["Add", "Add", "Mul", "Mul", "Sub", "Min", "Max"]
    either_order(g, g.choice(op_types + ["Div"] * (g[x].dtype.kind == "f")), x, partner(g, x))


@proposal(1)
def integer_division(g):
    x = g.pick("i")
    divisor = np.array(g.choice([-7, -2, 2, 3, 5]), g[x].dtype)
    op_type, attributes = g.choice([("Div", {}), ("Mod", {}), ("Mod", {"fmod": 1})])
    g.add(op_type, x, divisor, **attributes)


@proposal(1)
def power(g):
    g.add("Pow", g.pick(), f32(g.choice([2, 3, 0.5, 1, -1, -0.5, 4, 1.5])))


@proposal(2)
def compare(g):
    x = g.pick("fi")
    op_type = g.choice(["Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"])
    either_order(g, op_type, x, partner(g, x))


@proposal(2)
def logic(g):
    x = g.pick("b")
    if g.chance(0.3):
        g.add("Not", x)
    else:
        g.add(g.choice(["And", "Or", "Xor"]), x, partner(g, x))


@proposal(2)
def where(g):
    x = g.pick("fi")
    condition = g.pick("b") if g.chance(0.7) else g.array(g[x].shape[-1:], bool)
    g.add("Where", condition, *((x, partner(g, x))[:: g.choice([1, -1])]))


@proposal(3)
def cast(g):
    x = g.pick("fiub")
    to = np.dtype(g.choice([f32, f32, f32, np.int32, np.int64, bool, np.int8, np.uint8]))
    limits = np.iinfo(to) if to.kind in "iu" and g[x].dtype.kind == "f" else None
    if limits and not all(limits.min <= a.min() <= a.max() <= limits.max for a in g.arrays(x)):
        raise Rejected  # ONNX leaves it undefined
    g.add("Cast", x, to=helper.np_dtype_to_tensor_dtype(to))


@proposal(1)
def clip(g):
    x = g.pick("fi")
    low, high = (np.array(v, g[x].dtype) if g.chance(0.8) else None for v in (g.between(-2, 0), 2))
    g.add("Clip", x, low, high)


@proposal(4)
def reduce(g):
    x = g.pick("fi", range(1, 7))
    axes = {axis_of(g, x) % g[x].ndim for _ in range(g.between(1, 2))}
    kind = g.choice(REDUCTIONS if g[x].dtype.kind == "f" else ["Sum", "Max", "Min"])
    g.add(f"Reduce{kind}", x, ints(*axes), keepdims=g.between(0, 1))


@proposal(3)
def along_axis(g):
    x = g.pick("f", range(1, 7))
    match g.choice(["Softmax", "Softmax", "LogSoftmax", "ArgMax", "ArgMin", "CumSum", "TopK"]):
        case "CumSum":
            flags = {"exclusive": g.between(0, 1), "reverse": g.between(0, 1)}
            g.add("CumSum", x, np.int64(axis_of(g, x)), **flags)
        case "TopK":
            g.add("TopK", x, ints(g.between(1, 2)), outputs=2, axis=axis_of(g, x))
        case op_type:
            flags = {"keepdims": g.between(0, 1)} if op_type.startswith("Arg") else {}
            g.add(op_type, x, axis=axis_of(g, x), **flags)


@proposal(4)
def reshape(g):
    x = g.pick("fiub")
    fixed = g.fixed_sizes(x)
    kept = g.between(0, len(fixed)) if None in fixed else 0
    dims, rest = [], math.prod(size or 1 for size in fixed[kept:])
    for _ in range(g.between(0, 4)):
        dims.append(g.choice(d for d in range(1, min(rest, 12) + 1) if rest % d == 0))
        rest //= dims[-1]
    dims.insert(g.between(0, len(dims)), rest if g.chance() and all(fixed[kept:]) else -1)
    g.add("Reshape", x, ints(*[0] * kept, *dims))


@proposal(2)
def change_rank(g):
    x = g.pick("fiub")
    if g.chance(0.4):
        g.add("Unsqueeze", x, ints(g.between(-g[x].ndim - 1, g[x].ndim)))
    elif g.chance():
        g.add("Squeeze", x, ints(g.choice(a for a, size in enumerate(g[x].shape) if size == 1)))
    else:
        g.add("Flatten", x, axis=g.between(0, g[x].ndim))


@proposal(1)
def shaped_like(g):
    x = g.pick("fi", range(2, 6))
    head = g.add("Slice", g.add("Shape", x), ints(0), ints(g.between(1, g[x].ndim - 1)))
    g.add("Reshape", x, g.add("Concat", head, ints(-1), axis=0))


@proposal(4)
def transpose(g):
    x = g.pick("fiub", range(2, 7))
    g.add("Transpose", x, perm=g.rng.permutation(g[x].ndim).tolist())


@proposal(3)
def slice_(g):
    x = g.pick("fiub", range(1, 7))
    axes = list({axis_of(g, x) % g[x].ndim for _ in range(g.between(1, 2))})
    starts, ends = ([g.choice([0, 1, 2, -1, -2, 99, -99]) for _ in axes] for _ in "se")
    steps = [g.choice([1, 1, 1, 2, -1, -2]) for _ in axes]
    g.add("Slice", x, ints(*starts), ints(*ends), ints(*axes), ints(*steps))


@proposal(2)
def gather(g):
    x = g.pick("fiub", range(1, 6))
    size = g[x].shape[axis := axis_of(g, x)]
    if g.chance(0.3):
        g.add("Gather", x, g.add("Mod", at := g.pick("i"), np.array(size, g[at].dtype)), axis=axis)
    elif g.chance(0.2):
        g.add("GatherElements", x, g.rng.integers(-size, size, g[x].shape), axis=axis)
    else:
        g.add(
            "Gather", x, g.rng.integers(-size, size, g.choice([(), (1,), (3,), (2, 2)])), axis=axis
        )


@proposal(2)
def concat(g):
    x = g.pick("fiub", range(1, 7))
    alike = [n for n in g.live if g[n].shape == g[x].shape and g[n].dtype == g[x].dtype]
    parts = [g.choice([*alike, g.array(g[x].shape, g[x].dtype)]) for _ in range(g.between(1, 2))]
    g.add("Concat", x, *parts, axis=axis_of(g, x))


@proposal(1)
def split(g):
    x = g.pick("fi", range(1, 7))
    size = g[x].shape[axis := axis_of(g, x)]
    g.add("Split", x, ints(first := g.between(1, size - 1), size - first), outputs=2, axis=axis)


@proposal(2)
def repeat(g):
    x = g.pick("fib", range(1, 5))
    if g.chance():
        g.add("Tile", x, ints(*(g.between(1, 2) for _ in g[x].shape)))
    else:
        dims = [g.between(1, 3) if size == 1 else 1 for size in (1, *g[x].shape)]
        g.add("Expand", x, ints(*dims[g.between(0, 1) :]))


@proposal(2)
def pad(g):
    x, mode = (
        g.pick("fi", range(1, 6)),
        g.choice(["constant", "constant", "reflect", "edge", "wrap"]),
    )
    amounts = [0, 0, 0, 1, 2, -1] if mode == "constant" else [0, 0, 1]
    least = g.least_sizes(x) if mode == "reflect" else g[x].shape
    pads = [g.choice(amounts) if size > 1 else 0 for size in least * 2]
    value = g.array((), g[x].dtype) if mode == "constant" and g.chance() else None
    g.add("Pad", x, ints(*pads), value, mode=mode)


@proposal(4)
def matmul(g):
    x = g.pick("f", range(1, 6))
    depth, width = g[x].shape[-1], g.choice([1, 3, 4, 8])
    if g[x].ndim == 2 and g.chance():
        flipped = g.between(0, 1)
        weight = g.array((width, depth) if flipped else (depth, width))
        bias = g.choice([None, g.array(width), g.array((1, 1)), g.array((len(g[x]), width))])
        g.add("Gemm", x, weight, bias, transB=flipped, alpha=g.choice([1.0, 0.5]), beta=2.0)
    elif g.chance(0.6):
        g.add("MatMul", x, g.array(g.choice([(depth, width), (depth, width), (depth,)])))
    else:
        g.add("MatMul", x, g.choice(n for n in g.live if g[n].shape[-2:-1] == (depth,)))


def window(g, x, kernel) -> dict:
    return {
        "kernel_shape": kernel,
        "strides": [g.choice([1, 1, 2]) for _ in kernel],
        "pads": [g.between(0, size - 1) for size in kernel * 2],
    }


@proposal(5)
def convolution(g):
    x = g.pick("f", (3, 4, 4, 5))
    channels, kernel = g[x].shape[1], [g.choice([1, 1, 2, 3]) for _ in g[x].shape[2:]]
    group = g.choice([1, 1, channels])
    outputs, geometry = group * g.choice([1, 2, 4]), window(g, x, kernel)
    bias = g.array(outputs) if g.chance() else None
    if g.chance(0.8):
        geometry["dilations"] = [g.choice([1, 1, 2]) for _ in kernel]
        weight = g.array((outputs, channels // group, *kernel))
        g.add("Conv", x, weight, bias, group=group, **geometry)
    else:
        weight = g.array((channels, outputs // group, *kernel))
        g.add("ConvTranspose", x, weight, bias, group=group, **geometry)


@proposal(2)
def pool(g):
    x = g.pick("f", (3, 4))
    if g.chance(0.3):
        g.add(g.choice(["GlobalAveragePool", "GlobalMaxPool"]), x)
        return
    geometry = window(g, x, [g.between(1, min(size, 3)) for size in g.least_sizes(x)[2:]])
    if g.chance():
        g.add("MaxPool", x, ceil_mode=g.between(0, 1), **geometry)
    else:
        g.add("AveragePool", x, count_include_pad=g.between(0, 1), **geometry)


@proposal(1)
def resize(g):
    scales = f32([1, 1, g.choice([1, 2, 3, 1.5]), g.choice([2, 0.5, 1.5])])
    mode = g.choice(["nearest", "linear"])
    where = g.choice(["half_pixel", "asymmetric"])
    g.add(
        "Resize", g.pick("f", (4,)), None, scales, mode=mode, coordinate_transformation_mode=where
    )


@proposal(3)
def normalize(g):
    x = g.pick("f", range(2, 6))
    channels, last = g[x].shape[1], g[x].shape[-1]
    match g.choice(["Batch", "Batch", "Layer", "Instance"]):
        case "Batch":
            statistics = g.array(channels), abs(g.array(channels)) + 0.5
            g.add("BatchNormalization", x, g.array(channels), g.array(channels), *statistics)
        case "Layer":
            g.add("LayerNormalization", x, g.array(last), g.array(last), epsilon=1e-2)
        case "Instance":
            g.add("InstanceNormalization", x, g.array(channels), g.array(channels), epsilon=1e-2)


MOVES = [reshape, change_rank, transpose, slice_, repeat]
"""Proposals that move the elements of one value, and compute nothing."""
