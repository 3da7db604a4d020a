"""The names of an ONNX graph's values, which the IR does not keep."""

from collections.abc import Collection, Iterator

from pycomp.compiler.formats.onnx import graphs
from pycomp.compiler.formats.onnx.reader import pb
from pycomp.dialects.core.errors import Node


def value_names(graph: pb.GraphProto, drawn: Collection[Node]) -> dict[Node, list[str]]:
    """What each drawn node gives, and what it reads that has no box, such as its weights."""
    nodes = [node for node in _all_nodes(graph) if graphs.label(node) in drawn]
    boxed = {"", *(info.name for info in graphs.real_inputs(graph))}
    boxed.update(name for node in nodes for name in node.output)
    names: dict[Node, list[str]] = {}
    for node in nodes:
        own = [*filter(None, node.output), *(name for name in node.input if name not in boxed)]
        names.setdefault(graphs.label(node), []).extend(dict.fromkeys(own))
    return names


def _all_nodes(graph: pb.GraphProto) -> Iterator[pb.NodeProto]:
    for node in graph.node:
        yield node
        for inner in graphs.subgraphs(node):
            yield from _all_nodes(inner)
