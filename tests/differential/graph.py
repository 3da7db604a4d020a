"""A graph under test, with what each of its values holds in each feed."""

from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET = 20


@dataclass
class Graph:
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    arrays: dict[str, list[np.ndarray]] = field(default_factory=dict)
    """An input's size is open where it differs between the feeds."""
    constants: set[str] = field(default_factory=set)
    outputs: list[str] = field(default_factory=list)
    shares_names: bool = True
    """Whether open sizes that are equal in all feeds have one name."""

    def inputs(self) -> list[str]:
        made = self.constants | {name for node in self.nodes for name in node.output}
        return [name for name in self._read() if name not in made]

    def feeds(self) -> list[tuple[dict[str, np.ndarray], list[np.ndarray]]]:
        """Each feed's inputs, and the outputs that they give."""
        return [
            (
                {name: self.arrays[name][feed] for name in self.inputs()},
                [self.arrays[name][feed] for name in self.outputs],
            )
            for feed in range(len(self.arrays[self.outputs[0]]))
        ]

    def model(self) -> onnx.ModelProto:
        constants = [name for name in self._read() if name in self.constants]
        graph = helper.make_graph(
            self.nodes,
            "random",
            [self._info(name, self.dims(name)) for name in self.inputs()],
            [self._info(name, [None] * self.arrays[name][0].ndim) for name in self.outputs],
            [numpy_helper.from_array(self.arrays[name][0], name) for name in constants],
        )
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=9
        )

    def _read(self) -> list[str]:
        return list(dict.fromkeys(name for node in self.nodes for name in node.input if name))

    def dims(self, name: str) -> list[int | str]:
        prefix = "n" if self.shares_names else name
        return [
            sizes[0] if len(set(sizes)) == 1 else "_".join(map(str, (prefix, *sizes)))
            for sizes in zip(*(array.shape for array in self.arrays[name]), strict=True)
        ]

    def _info(self, name: str, dims: list) -> onnx.ValueInfoProto:
        element = helper.np_dtype_to_tensor_dtype(self.arrays[name][0].dtype)
        return helper.make_tensor_value_info(name, element, dims)


def is_ordinary(array: np.ndarray) -> bool:
    """Whether it may be an input or an output: it is finite, and not empty."""
    return bool(array.size and np.isfinite(array).all())
