"""Where to cut a graph so that some of its nodes are left out."""

from collections.abc import Collection

from pycomp.compiler.formats.onnx import graphs
from pycomp.compiler.formats.onnx.reader import pb
from pycomp.dialects.core.errors import Node


def values_before(graph: pb.GraphProto, refused: Collection[Node]) -> list[str]:
    """The values to pass to `--stop-at` so that the refused nodes and their users are cut off."""
    inputs = {info.name for info in graphs.real_inputs(graph)}
    live, lost = set(inputs), set[str]()
    needed: dict[str, None] = {}
    for node in graphs.in_order(graph.node):
        reads = graphs.reads(node)
        if _holds(node, refused) or not lost.isdisjoint(reads):
            lost.update(node.output)
            needed.update((name, None) for name in reads if name in live)
        elif not live.isdisjoint(reads):
            live.update(node.output)
    needed.update((info.name, None) for info in graph.output if info.name in live)
    return [name for name in needed if name not in inputs] if lost else []


def _holds(node: pb.NodeProto, refused: Collection[Node]) -> bool:
    inner = (each for graph in graphs.subgraphs(node) for each in graph.node)
    return graphs.label(node) in refused or any(_holds(each, refused) for each in inner)
