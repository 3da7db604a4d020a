"""Small files that ask for enormous programs or constants."""

import onnx.parser
from onnx import helper

from tests.support import tensor

HUGE = 10**12


def parsed(inputs: str, nodes: str, functions: str = "", **constants):
    header = '<ir_version: 10, opset_import: ["": 21, "local": 1]>'
    proto = onnx.parser.parse_model(f"{header} g ({inputs}) => (float y) {{ {nodes} }} {functions}")
    proto.graph.output[0].type.tensor_type.ClearField("shape")
    proto.graph.initializer.extend(tensor(name, value) for name, value in constants.items())
    return proto


def calls(depth: int, width: int):
    """Functions that each call the next `width` times."""
    functions = ""
    for level in range(depth):
        callee = f"local.f{level + 1}" if level + 1 < depth else "Tanh"
        body = " ".join(f"v{index + 1} = {callee}(v{index})" for index in range(width))
        functions += f"""<domain: "local", opset_import: ["": 21, "local": 1]>
            f{level} (v0) => (v{width}) {{ {body} }}"""
    return parsed("float[2] x", "y = local.f0(x)", functions)


def loops(*trips: int, constant: bool = False):
    """Loops in one another, on the input or on a constant."""
    nodes = f"y{len(trips)} = Tanh(x{len(trips)})"
    for level in reversed(range(len(trips))):
        inner = level + 1
        nodes = f"""y{level} = Loop(n{level}, , x{level}) <body = body{level}
            (int64 i{inner}, bool c{inner}, float[2] x{inner}) => (bool d{inner}, float[2] y{inner})
            {{ d{inner} = Identity(c{inner})  {nodes} }}>"""
    start = "x0 = Identity(start)" if constant else "x0 = Identity(x)"
    counts = {f"n{level}": count for level, count in enumerate(trips)}
    return parsed("float[2] x", f"{start} {nodes} y = Add(y0, x)", start=[1.0, 2.0], **counts)


def sparse(length: int):
    proto = parsed("float[1] x", "y = Add(x, s)")
    parts = tensor("s", [1.0]), tensor("at", [0])
    proto.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [length]))
    return proto


def recurrence(steps: int):
    """With a clip, which no target's own op has."""
    nodes = "y = RNN<hidden_size=1, clip=1.0>(x, w, w)"
    return parsed(f"float[{steps},1,1] x", nodes, w=[[[0.5]]])


def summed(nodes: str, **constants):
    """The sum of the constant `c` that these nodes make, added to the input."""
    return parsed("float[1] x", f"{nodes} s = ReduceSum(c) y = Add(x, s)", **constants)


CONSTANTS = {
    "ConstantOfShape": summed("c = ConstantOfShape(n)", n=[HUGE]),
    "Expand": summed("c = Expand(one, n)", one=[1.0], n=[HUGE]),
    "Tile": summed("c = Tile(one, n)", one=[1.0], n=[HUGE]),
    "Pad": summed("c = Pad(one, n)", one=[1.0], n=[0, HUGE]),
    "Range": summed("r = Range(a, n, a) c = Cast<to=1>(r)", a=1, n=HUGE),
    "OneHot": summed("c = OneHot(a, n, v)", a=[1], n=HUGE, v=[0.0, 1.0]),
    "EyeLike": summed("z = ConstantOfShape(n) c = EyeLike(z)", n=[10**6, 10**6]),
    "Trilu": summed("z = ConstantOfShape(n) c = Trilu(z)", n=[10**6, 10**6]),
    "HannWindow": summed("c = HannWindow(n)", n=HUGE),
    "SplitToSequence": summed(
        "z = Expand(x, n) q = SplitToSequence(z) c = SequenceAt(q, a)", a=1, n=[10**9]
    ),
    "doubling": summed(
        " ".join(f"v{i + 1} = Concat<axis=0>(v{i}, v{i})" for i in range(40)) + " c = Neg(v40)",
        v0=[1.0],
    ),
    "squaring": summed(
        " ".join(f"v{i + 1} = Mul(v{i}, v{i})" for i in range(60)) + " c = Mul(v60, x)",
        v0=[1.0] * 2000,
    ),
}
