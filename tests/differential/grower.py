"""Growing a graph node by node, with onnxruntime to say which nodes are valid in every feed."""

from contextlib import contextmanager

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from tests.differential import rounding
from tests.differential.graph import Graph, is_ordinary


class Rejected(Exception):
    """A proposed node is invalid or ill-conditioned."""


class Grower:
    """Adds nodes to a graph. Operands are names of values, arrays (constants) or None."""

    def __init__(self, seed: int, feeds: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.graph = Graph()
        self.feeds = feeds
        self.live: list[str] = []
        """The values that proposals may read."""
        self.whole_numbers = self.chance(0.25)
        """Whether new floats are small whole numbers, with which arithmetic is often exact."""
        self._is_scaffolding = False
        self._next_pick: str | None = None
        self._shaken: dict[str, list[list[np.ndarray]]] = {}

    def __getitem__(self, name: str) -> np.ndarray:
        """What a value holds in the first feed."""
        return self.arrays(name)[0]

    def arrays(self, name: str) -> list[np.ndarray]:
        return self.graph.arrays[name]

    def fixed_sizes(self, name: str) -> list[int | None]:
        return [sizes[0] if len(set(sizes)) == 1 else None for sizes in self._sizes(name)]

    def least_sizes(self, name: str) -> list[int]:
        return list(map(min, self._sizes(name)))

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
        if kind == "f" and not self.whole_numbers:
            values = self.rng.standard_normal(shape)
            return np.asarray(np.round(values * 4) / 2 if self.chance(0.2) else values, dtype)
        low, high = {"b": (0, 2), "i": (-9, 10), "u": (0, 20), "f": (-3, 5)}[kind]
        return np.asarray(self.rng.integers(low, high, shape)).astype(dtype)

    def input(self, shapes, dtype=np.float32) -> str:
        """A new input, with a shape for each feed."""
        self.live.append(name := self._value([self.array(shape, dtype) for shape in shapes]))
        return name

    def pick(self, kinds: str = "f", ranks=range(7)) -> str:
        """A value of the graph, mostly a recent one."""
        offered, self._next_pick = [self._next_pick] if self._next_pick else self.live, None
        fitting = [n for n in offered if self[n].dtype.kind in kinds and self[n].ndim in ranks]
        return self.choice(fitting[-2:] if self.chance(0.6) else fitting)

    def attempt(self, proposal) -> None:
        """Keep all the nodes of a proposal, or none."""
        nodes, live = len(self.graph.nodes), len(self.live)
        try:
            proposal(self)
        except Rejected:
            del self.graph.nodes[nodes:], self.live[live:]

    def apply(self, proposal, name: str) -> str:
        """The result of a proposal that is made to pick this value."""
        self._next_pick = name
        proposal(self)
        return self.graph.nodes[-1].output[0]

    @contextmanager
    def whole(self):
        before, self.whole_numbers = self.whole_numbers, True
        try:
            yield
        finally:
            self.whole_numbers = before

    @contextmanager
    def scaffolding(self):
        """What is made within may be empty, NaN or infinite, so no other proposal gets it."""
        self._is_scaffolding = True
        try:
            yield
        finally:
            self._is_scaffolding = False

    def add(self, op_type: str, *operands, outputs: int = 1, **attributes):
        names = [self._operand(operand) for operand in operands]
        results = [f"v{len(self.graph.arrays) + index}" for index in range(outputs)]
        node = helper.make_node(op_type, names, results, **attributes)
        for plain, *shaken in self._run(node):
            for feed, array in enumerate(plain):
                self._check(array, [each[feed] for each in shaken])
                if array.dtype.kind == "f":
                    read = [self.arrays(name)[feed] for name in names if name]
                    error = rounding.error(op_type, read, array, self.rng)
                    for each, sign in zip(shaken, (1, -1), strict=True):
                        each[feed] = np.asarray(each[feed] + sign * error, array.dtype)
            self._shaken[self._value(plain)] = shaken
        self.graph.nodes.append(node)
        if not self._is_scaffolding:
            self.live += results
        return results[0] if outputs == 1 else results

    def _check(self, array: np.ndarray, shaken: list[np.ndarray]) -> None:
        fits = array.size <= 6000 and array.ndim <= 6
        if not (fits and (self._is_scaffolding or is_ordinary(array))):
            raise Rejected
        if not rounding.is_stable(array, shaken):
            raise Rejected

    def _sizes(self, name: str):
        return zip(*(array.shape for array in self.arrays(name)), strict=True)

    def _operand(self, operand) -> str:
        if operand is None or isinstance(operand, str):
            return operand or ""
        self.graph.constants.add(name := self._value([np.asarray(operand)] * self.feeds))
        return name

    def _value(self, arrays: list[np.ndarray]) -> str:
        name = f"v{len(self.graph.arrays)}"
        self.graph.arrays[name], self._shaken[name] = arrays, [arrays, arrays]
        return name

    def _run(self, node: onnx.NodeProto) -> list[list[list[np.ndarray]]]:
        """For each result: its plain and its two shaken copies, each in every feed."""
        alone = Graph([node], self.graph.arrays, self.graph.constants)
        proto, names = alone.model(), alone.inputs()
        proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in node.output)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        copies = {name: [self.arrays(name), *self._shaken[name]] for name in names}
        try:
            session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
            runs = [
                [
                    session.run(None, {n: copies[n][copy][f] for n in names})
                    for f in range(self.feeds)
                ]
                for copy in range(3)
            ]
        except Exception as error:  # onnxruntime has a class for each way of being invalid
            raise Rejected from error
        return [[[run[i] for run in copy] for copy in runs] for i in range(len(node.output))]
