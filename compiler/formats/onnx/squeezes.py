"""Squeezes that drop an axis only if it is 1, where the size is dynamic and so the rank unknown.

The importer first assumes a size of 2 or more, keeps the axis, and records that minimum. If a later
node then fails to type-check, it imports the model again and assumes a size of 1.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.ir import Operation

from pycomp.compiler.formats.onnx import graphs
from pycomp.compiler.formats.onnx.reader import pb
from pycomp.dialects import onnx
from pycomp.dialects.core import Diagnostic, Sym, Unsupported, Value, shape, size, warn
from pycomp.dialects.core.dims import is_unknown, symbols
from pycomp.dialects.core.errors import Node
from pycomp.dialects.core.least_sizes import needed_for
from pycomp.dialects.core.types import is_ranked

_MAX_SUSPECTS = 4
"""How many assumptions are revised in turn for one fault. Each costs an import."""


class Axis(NamedTuple):
    node: Node
    size: Sym
    value: str
    """The name of the node's output."""
    depth: int
    """Within how many subgraphs and functions the node lies."""


@dataclass
class Squeezes:
    ones: frozenset[Axis] = frozenset()
    """The axes whose size must be 1."""
    kept: dict[Axis, Operation] = field(default_factory=dict)
    """The others, each with the end of the block that it is in."""
    suspects: dict[Node, list[Axis]] = field(default_factory=dict)
    """For each node with a fault, the kept axes that may have caused it."""

    def squeeze(
        self, node: pb.NodeProto, emit: onnx.Builder, x: Value, axes: Sequence[int], depth: int
    ) -> Value:
        for axis in sorted(axes, reverse=True):
            if not isinstance(dim := shape(x)[axis], Sym):
                continue
            if any(map(is_unknown, symbols([dim]))):
                raise Unsupported("the rank of its result depends on data")
            if (each := Axis(graphs.label(node), dim, node.output[0], depth)) in self.ones:
                x = emit.gather(x, 0, axis)  # so that a branch that is not taken can run too
            elif needed_for(dim - 1, {}) is None:
                raise Unsupported("the rank of its result depends on open sizes", symbols([dim]))
            else:
                self.kept[each] = emit.anchor
        return x

    def note_fault(self, node: Node, anchor: Operation) -> None:
        """Suspect only axes kept in the same block: an outer one may suit other branches."""
        beside = [axis for axis, end in self.kept.items() if end is anchor]
        self.suspects.setdefault(node, beside[::-1][:_MAX_SUSPECTS])

    def least_sizes(
        self, graph: pb.GraphProto, outputs: Sequence[str], value: Callable[[str], Value]
    ) -> dict[str, int]:
        """What the assumptions ask of the inputs' sizes. Warns of each assumption."""
        least: dict[str, int] = {}
        for axis in sorted(self.ones, key=str):
            message = "takes its axis to have the size 1, since the model cannot run otherwise"
            warn(Diagnostic(message, axis.node, code="branch"))
        for axis in self.kept:
            reached = None if axis.depth else _reached_elementwise(graph, axis.value, value)
            if reached is None:
                for name, needed in (needed_for(axis.size - 1, least) or {}).items():
                    least[name] = needed
                    message = f"keeps its axis, so the files need {name!r} to be at least {needed}"
                    hint = "To run the model below that, compile it with the size bound."
                    warn(Diagnostic(message, axis.node, hint, "least-size"))
            elif names := [repr(name) for name in outputs if name in reached]:
                message = f"keeps the axis {axis.size} of {', '.join(names)} where its size is 1"
                warn(Diagnostic(message, axis.node, code="branch"))
        return least


def _reached_elementwise(
    graph: pb.GraphProto, name: str, value: Callable[[str], Value]
) -> set[str] | None:
    """The values that depend on this one, or None unless all their ops are elementwise.

    In that case an extra axis of size 1 changes no element.
    """
    reached = {name}
    for node in graphs.in_order(graph.node):
        if reached.isdisjoint(reads := graphs.reads(node)):
            continue
        others = (value(each) for each in reads if each not in reached)
        if not _is_elementwise(node) or not all(is_ranked(v) and size(v) == 1 for v in others):
            return None
        reached.update(node.output)
    return reached


def _is_elementwise(node: pb.NodeProto) -> bool:
    if graphs.canonical_domain(node.domain):
        return False
    kind = getattr(onnx, node.op_type, object)
    return node.op_type == "Identity" or issubclass(
        kind, onnx.Unary | onnx.Binary | onnx.Cast | onnx.Clip
    )
