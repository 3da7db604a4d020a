"""Proposals of several nodes: what rewrites look for, and what their conditions must notice."""

import math

import numpy as np
from onnx import TensorProto, helper

from tests.differential import operators
from tests.differential.proposals import axis_of, either_order, f32, ints, partner, proposal


@proposal(3)
def fusible(g):
    """What fusions look for, now and then with a constant or an operand that rules it out."""
    x = g.pick("f", range(1, 6))

    def near(value):
        shape = g.choice([(), (), (1,), (1,) * (g[x].ndim + 1)])
        return np.full(shape, value * g.choice([1] * 7 + [1.1]), f32)

    def same():
        return x if g.chance(0.9) else partner(g, x)

    match g.choice(["gelu", "swish", "hard swish", "layer norm", "rms norm", "attention"]):
        case "gelu":
            gate = either_order(
                g, "Add", g.add("Erf", g.add("Div", x, near(math.sqrt(2)))), near(1)
            )
            either_order(g, "Mul", either_order(g, "Mul", same(), gate), near(0.5))
        case "swish":
            either_order(g, "Mul", same(), g.add("Sigmoid", x))
        case "hard swish":
            gate = g.add("Clip", g.add("Add", x, near(3)), f32(0), f32(6))
            g.add("Div", either_order(g, "Mul", same(), gate), near(6))
        case "attention":
            perm = [*range(g[x].ndim - 2), g[x].ndim - 1, g[x].ndim - 2]
            scores = g.add("Mul", g.add("MatMul", x, g.add("Transpose", x, perm=perm)), near(0.25))
            scores = g.add("Add", scores, partner(g, scores)) if g.chance() else scores
            g.add("MatMul", g.add("Softmax", scores, axis=g.choice([-1, -1, -1, -2])), x)
        case norm:
            axes = ints(-1 if g.chance(0.8) else axis_of(g, x))
            y = g.add("Sub", same(), g.add("ReduceMean", x, axes)) if norm == "layer norm" else x
            variance = g.add("ReduceMean", g.add("Pow", y, f32(2)), axes)
            y = g.add("Div", y, g.add("Sqrt", g.add("Add", variance, near(0.01))))
            g.add("Add", y := g.add("Mul", y, partner(g, y)), partner(g, y))


@proposal(2)
def resampled(g):
    """A convolution beside a resize, a pool or a stride, with enough channels to be moved."""

    def conv(x, outputs, kernel=1, **geometry):
        weight = g.array((outputs, g[x].shape[1], kernel, kernel))
        return g.add("Conv", x, weight, g.array(outputs) if g.chance() else None, **geometry)

    def padded(x, outputs):
        return conv(x, outputs, kernel := g.choice([1, 3]), pads=[kernel // 2] * 4)

    x = g.pick("f", (4,))
    match g.choice(["resize", "resize", "pool", "stride"]):
        case "resize":
            scales = f32([1, 1, g.choice([2, 2, 2, 3, 4]), 2])
            mode = g.choice(["nearest", "nearest", "linear"])
            y = g.add("Resize", g.add("Relu", conv(x, 48)), None, scales, mode=mode)
            if g.chance():
                skip = g.add("Abs", g.add("Resize", x, None, scales))
                y = g.add("Concat", *g.choice([(y, skip), (skip, y)]), axis=1)
            g.add(g.choice(["Relu", "Sigmoid", "Identity"]), padded(y, g.choice([1, 4])))
        case "pool":
            g.add("AveragePool", conv(x, 4), **operators.window(g, x, [1, 1]))
        case "stride":
            y = g.add("Relu", g.add("Add", padded(x, g[x].shape[1]), partner(g, x)))
            for _ in range(g.between(1, 2)):
                conv(y, 4, strides=[2, g.choice([2, 2, 2, 1])])


@proposal(4)
def shared_weight(g):
    """A weight is used a second time, and one of the two results has something to fold into it."""
    weighted = ("Conv", "ConvTranspose", "MatMul", "Gemm", "BatchNormalization", "Mul")
    node = g.choice(
        n for n in g.graph.nodes if n.op_type in weighted and n.input[1] in g.graph.constants
    )
    op_type, (first, weight, *rest) = node.op_type, node.input
    attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    x = g.choice(n for n in g.live if g[n].ndim == g[first].ndim and g[n].dtype == g[first].dtype)
    if g.chance() and op_type in ("Conv", "ConvTranspose"):  # a decoder tied to its encoder
        op_type, x, rest = "ConvTranspose" if op_type == "Conv" else "Conv", node.output[0], []
    elif g.chance() and op_type == "MatMul":
        x, weight = node.output[0], g.add("Transpose", weight)
    y = g.add(op_type, x, weight, *rest, **attributes)
    y = g.choice([y, node.output[0]])
    g.add(g.choice(["Mul", "Add"]), y, partner(g, y))


@proposal(5)
def step_after_arithmetic(g):
    """Whole numbers go through arithmetic that is exact for many of them, and then a step."""
    x = g.pick("fi")
    if g[x].dtype.kind == "i":
        x = g.add("Cast", x, to=TensorProto.FLOAT)
    elif not g.whole_numbers:
        x = g.add("Round", g.add("Mul", x, f32(3)))
    factor = f32(g.choice([3, 6, 7, 10, 41, 49, 55]))
    match g.choice(["constant", "computed", "root", "linear", "linear", "mean"]):
        case "constant":
            y = g.add("Div", g.add("Mul", x, factor), factor)
        case "computed":
            divisor = g.add("Add", g.add("Abs", x), factor)
            y = g.add("Div", g.add("Mul", x, divisor), divisor)
        case "root":
            square = g.add("Mul", x, x) if g.chance() else g.add("Pow", x, f32(2))
            y = g.add("Sqrt", square) if g.chance() else g.add("Pow", square, f32(0.5))
        case "mean":
            y = g.add("ReduceMean", x, ints(axis_of(g, x)))
        case "linear":
            sums = [operators.matmul, operators.convolution, operators.pool, operators.reduce]
            with g.whole():
                y = g.apply(g.choice(sums), g.add("Mul", x, factor))
            y = g.add("Div", y, factor)
    if g.chance(0.4):
        y = g.apply(g.choice([*operators.MOVES, operators.clip, operators.arithmetic]), y)
    match g.choice(["Floor", "Ceil", "Cast", "Equal", "Less", "GreaterOrEqual"]):
        case "Floor" | "Ceil" as op_type:
            g.add(op_type, y)
        case "Cast":
            g.add("Cast", y, to=TensorProto.INT32)
        case op_type:
            g.add(op_type, y, g.choice(g[y].flat))


@proposal(4)
def passing_nan(g):
    """Finite numbers give NaN or infinity, which IsNaN, IsInf or Where then takes out."""
    x = g.pick()
    with g.scaffolding():
        positive = g.add("Greater", x, f32(0))
        elementwise = ["Sqrt", "Log", "0 / 0", "0 * inf", "1 / 0", "inf"]
        source = g.choice([*elementwise, "masked maximum", "Softmax", "attention"])
        match source:
            case "Sqrt" | "Log":
                y = g.add(source, g.add("Mul", g.add("Sign", x), g.add("Exp", g.add("Tanh", x))))
            case "0 / 0":
                y = g.add("Div", g.add("Relu", x), g.add("Cast", positive, to=TensorProto.FLOAT))
            case "0 * inf":
                y = g.add("Mul", g.add("Relu", x), g.add("Where", positive, x, f32(np.inf)))
            case "1 / 0":
                y = g.add("Div", f32(1), g.add("Ceil", g.add("Relu", x)))
            case "masked maximum":
                y = g.add("ReduceMax", g.add("Where", positive, x, f32(-np.inf)), ints(-1))
            case "inf":
                y = g.add("Where", positive, x, f32(g.choice([np.inf, -np.inf])))
            case "Softmax":  # of a row that is all masked
                y = g.add("Softmax", g.add("Where", positive, x, f32(-np.inf)))
            case "attention":
                perm = [*range(g[x].ndim - 2), g[x].ndim - 1, g[x].ndim - 2]
                scores = g.add("MatMul", x, g.add("Transpose", x, perm=perm))
                seen = g.add("Greater", g.add("ReduceMax", x, ints(-1)), f32(0.7))
                y = g.add("Softmax", g.add("Where", seen, scores, f32(-np.inf)))
        if source in elementwise and g.chance(0.3):
            y = g.add("Where", positive, y, g.array(()))
        else:
            if g.chance(0.4):
                y = g.apply(g.choice(operators.MOVES), y)
            if g.chance(0.3):
                y = either_order(g, g.choice(["Add", "Sub", "Mul"]), y, f32(g.choice([1, 2, -3])))
            special = g.add("IsInf" if np.isinf(g[y]).any() else "IsNaN", y)
            y = g.add("Where", special, f32(g.choice([0, 0, 1])), y)
    g.add("MatMul", y, x) if source == "attention" and g.chance() else g.add("Identity", y)


@proposal(4)
def sized(g):
    """What exporters write for code that asks a tensor for its size."""
    x = g.pick("f", range(1, 6))
    axis = g.choice([a for a, n in enumerate(g.fixed_sizes(x)) if not n] or range(g[x].ndim))
    size = g.add("Gather", g.add("Shape", x), np.int64(axis))
    match g.choice(["divide", "positions", "shift", "tail", "half", "fill"]):
        case "divide":
            g.add("Div", x, g.add("Cast", size, to=TensorProto.FLOAT))
        case "positions":
            positions = g.add("Range", np.int64(0), size, np.int64(1))
            column = g.add("Reshape", positions, ints(-1, *[1] * (g[x].ndim - axis - 1)))
            g.add("Add", x, g.add("Cast", column, to=TensorProto.FLOAT))
        case "shift":
            cut = g.choice([1, -1])
            ends = (0, cut), (cut, 2**62)
            with g.scaffolding():
                parts = [g.add("Slice", x, ints(a), ints(b), ints(axis)) for a, b in ends]
            g.add("Concat", g.add("Neg", parts[1]) if cut < 0 else parts[1], parts[0], axis=axis)
        case "tail":
            start = g.add("Neg", g.add("Unsqueeze", size, ints(0)))
            longer = g.add("Concat", x, g.add("Abs", x), axis=axis)
            g.add("Add", x, g.add("Slice", longer, start, ints(2**62), ints(axis)))
        case "half":
            end = g.add("Div", g.add("Add", size, ints(1)), ints(2))
            g.add("Slice", x, ints(0), end, ints(axis))
        case "fill":
            g.add("Concat", x, g.add("Expand", g.array(()), g.add("Shape", x)), axis=axis)
