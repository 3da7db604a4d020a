"""Random graphs that are valid, and whose results do not hinge on rounding.

Each proposed node is run by onnxruntime, also on two copies of its operands that carry rounding
errors of opposite signs. It is kept only if it runs and the three results agree, so a comparison
on a tie, or a division by nearly nothing, never passes for a miscompile.
"""

from dataclasses import dataclass, field

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

OPSET = 20
ROUNDING = 2e-6
STABLE = 3e-5
LARGEST = 2000
EXACT = {
    "Abs",
    "Cast",
    "Ceil",
    "Clip",
    "Concat",
    "Expand",
    "Flatten",
    "Floor",
    "Gather",
    "GatherElements",
    "Identity",
    "Max",
    "MaxPool",
    "Min",
    "Neg",
    "Pad",
    "ReduceMax",
    "ReduceMin",
    "Relu",
    "Reshape",
    "Round",
    "Shape",
    "Sign",
    "Slice",
    "Split",
    "Squeeze",
    "Tile",
    "TopK",
    "Transpose",
    "Trilu",
    "Unsqueeze",
    "Where",
}


class Rejected(Exception):
    """A proposed node is invalid or ill-conditioned."""


@dataclass
class Graph:
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    """What every value is, for the one input that the graph is tried on."""
    constants: set[str] = field(default_factory=set)
    outputs: list[str] = field(default_factory=list)
    open_axes: dict[str, dict[int, str]] = field(default_factory=dict)

    def inputs(self) -> dict[str, np.ndarray]:
        made = self.constants | {name for node in self.nodes for name in node.output}
        read = [name for node in self.nodes for name in node.input if name]
        return {name: self.arrays[name] for name in read if name not in made}

    def model(self) -> onnx.ModelProto:
        read = dict.fromkeys(name for node in self.nodes for name in node.input)
        graph = helper.make_graph(
            self.nodes,
            "random",
            [self._info(name, self.open_axes.get(name, {})) for name in self.inputs()],
            [self._info(n, dict.fromkeys(range(self.arrays[n].ndim))) for n in self.outputs],
            [numpy_helper.from_array(self.arrays[n], n) for n in read if n in self.constants],
        )
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=9
        )

    def _info(self, name: str, open_axes: dict) -> onnx.ValueInfoProto:
        array = self.arrays[name]
        dims = [open_axes.get(axis, size) for axis, size in enumerate(array.shape)]
        return helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(array.dtype), dims
        )


class Grower:
    """Adds nodes to a graph. Operands are names of values, arrays (constants) or None."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.graph = Graph()
        self.live: list[str] = []
        self._shaken: dict[str, list[np.ndarray]] = {}

    def __getitem__(self, name: str) -> np.ndarray:
        return self.graph.arrays[name]

    def choice(self, options):
        options = list(options)
        if not options:
            raise Rejected
        return options[self.rng.integers(len(options))]

    def between(self, low: int, high: int) -> int:
        return self.choice(range(low, high + 1))

    def chance(self, probability: float = 0.5) -> bool:
        return bool(self.rng.random() < probability)

    def array(self, shape, dtype=np.float32) -> np.ndarray:
        kind = np.dtype(dtype).kind
        if kind == "f":
            values = self.rng.standard_normal(shape)
            return np.asarray(np.round(values * 4) / 2 if self.chance(0.2) else values, dtype)
        low, high = {"b": (0, 2), "i": (-9, 10), "u": (0, 20)}[kind]
        return np.asarray(self.rng.integers(low, high, shape)).astype(dtype)

    def input(self, shape, dtype=np.float32) -> str:
        self.live.append(name := self._value(self.array(shape, dtype)))
        return name

    def pick(self, kinds: str = "f", ranks=range(7)) -> str:
        """A value of the graph, mostly a recent one."""
        fitting = [n for n in self.live if self[n].dtype.kind in kinds and self[n].ndim in ranks]
        return self.choice(fitting[-2:] if self.chance(0.6) else fitting)

    def add(self, op_type: str, *operands, outputs: int = 1, **attributes):
        names = [self._operand(operand) for operand in operands]
        results = [f"v{len(self.graph.arrays) + index}" for index in range(outputs)]
        node = helper.make_node(op_type, names, results, **attributes)
        plain, *shaken = self._run(node)
        for index, array in enumerate(plain):
            _check(array, [each[index] for each in shaken])
        for index, array in enumerate(plain):
            name = self._value(array)
            self._shaken[name] = [each[index] for each in shaken]
            if array.dtype.kind == "f" and op_type not in EXACT:
                noise = self.rng.choice([-ROUNDING, ROUNDING], array.shape) * abs(array).max()
                pairs = zip(self._shaken[name], (noise, -noise), strict=True)
                self._shaken[name] = [np.asarray(a + b, array.dtype) for a, b in pairs]
        self.graph.nodes.append(node)
        self.live += results
        return results[0] if outputs == 1 else results

    def _operand(self, operand) -> str:
        if operand is None or isinstance(operand, str):
            return operand or ""
        self.graph.constants.add(name := self._value(np.asarray(operand)))
        return name

    def _value(self, array: np.ndarray) -> str:
        name = f"v{len(self.graph.arrays)}"
        self.graph.arrays[name], self._shaken[name] = array, [array, array]
        return name

    def _run(self, node: onnx.NodeProto) -> list[list[np.ndarray]]:
        alone = Graph([node], self.graph.arrays, self.graph.constants)
        proto, names = alone.model(), list(alone.inputs())
        proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in node.output)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        feeds = [alone.inputs(), *({n: self._shaken[n][side] for n in names} for side in (0, 1))]
        try:
            session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
            return [session.run(None, feed) for feed in feeds]
        except Exception as error:  # onnxruntime has a class for each way of being invalid
            raise Rejected from error


def _check(array: np.ndarray, shaken: list[np.ndarray]) -> None:
    if not 0 < array.size <= 6000 or array.ndim > 6:
        raise Rejected
    values = array.astype(np.float64)
    largest = abs(values).max()
    room = STABLE * largest if array.dtype.kind == "f" else 0
    if not (largest == 0 or 1e-2 <= largest <= LARGEST):
        raise Rejected
    if not all(each.shape == array.shape and abs(each - values).max() <= room for each in shaken):
        raise Rejected
