"""Long models, of the kinds that make a compiler recurse or go quadratic."""

import itertools

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from tests.support import random

_NEAR_ONE = 1 + random(16, 1, 1) / 1000
_CONSTANTS = {
    "w": random(16, 16, 3, 3) / 12,
    "scale": _NEAR_ONE.astype(np.float32),
    "shift": random(16, 1, 1) / 1000,
    "flat": np.array([1, 256]),
    "image": np.array([1, 16, 4, 4]),
}
_CONV = ("Conv", ["w"], {"pads": [1, 1, 1, 1]})
_SCALE, _SHIFT = ("Mul", ["scale"], {}), ("Add", ["shift"], {})
_SWAP = ("Transpose", [], {"perm": [0, 1, 3, 2]})
KINDS = {
    "layers": ([], [_CONV, ("Tanh", [], {}), _SCALE, ("Add", ["x"], {})]),
    "arithmetic": ([], [_SCALE, _SHIFT]),
    "into a weight": ([_CONV], [_SCALE, _SHIFT]),
    "movement": ([], [_SWAP, ("Reshape", ["flat"], {}), ("Reshape", ["image"], {}), _SWAP]),
    "casts": ([], [("Cast", [], {"to": 6}), ("Neg", [], {})] + [("Cast", [], {"to": 1})] * 2),
}
"""What comes first, and what then repeats."""


def chain(kind: str, length: int):
    """`length`, a multiple of four, nodes that each read the one before.

    The kind "of a weight" is a chain from a large constant, which folding defers.
    """
    of_weight = kind == "of a weight"
    first, repeated = KINDS["arithmetic" if of_weight else kind]
    steps = itertools.islice(itertools.chain(first, itertools.cycle(repeated)), length)
    nodes, last = [], "w" if of_weight else "x"
    for index, (op_type, others, attributes) in enumerate(steps):
        nodes.append(
            helper.make_node(op_type, [last, *others], [last := f"v{index}"], **attributes)
        )
    if of_weight:
        nodes.append(helper.make_node("Conv", ["x", last], [last := "y"], pads=[1, 1, 1, 1]))
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, 16, 4, 4]) for n in ("x", last))
    read = {name for node in nodes for name in node.input}
    weights = [numpy_helper.from_array(a, name) for name, a in _CONSTANTS.items() if name in read]
    graph = helper.make_graph(nodes, "chain", [x], [y], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
