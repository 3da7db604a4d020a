"""What a webnn-graph file says, in either of its two formats."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pycomp.dialects.core import CompileError, DType
from pycomp.dialects.webnn import DATA_TYPES

VERSIONS = (1, 2)
TYPES = {element.name: element for element in DATA_TYPES}
FIXED_SIZES_ONLY = "WebNN needs fixed sizes: write a number in place of this dynamic one"


class Descriptor(NamedTuple):
    dtype: DType
    shape: tuple[int, ...]


class Const(NamedTuple):
    type: Descriptor
    init: str | bytes | float
    """The name of a weight, the elements, or one number for all of them."""


class Call(NamedTuple):
    """A node. One whose `op` is empty only gives its operand another name."""

    results: list[str]
    op: str
    inputs: list[str]
    options: dict[str, Any]

    @property
    def gives_list(self) -> bool:
        return self.op in ("split", "gru", "lstm", "lstmCell")


@dataclass
class Graph:
    name: str
    error: Callable[[str, str], CompileError] = lambda _, message: CompileError(message)
    """Makes the refusal that points at the definition of a name."""
    inputs: dict[str, Descriptor] = field(default_factory=dict)
    consts: dict[str, Const] = field(default_factory=dict)
    nodes: list[Call] = field(default_factory=list)
    outputs: dict[str, str] = field(default_factory=dict)
    """The value of each port."""

    @property
    def is_quantized(self) -> bool:
        return any(node.op in ("quantizeLinear", "dequantizeLinear") for node in self.nodes)
