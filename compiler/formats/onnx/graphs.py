"""The structure of an ONNX graph: what it defines, what its nodes read, and their order.

Loops over all nodes read `node.input[:]`: protobuf copies a list twice as fast as it iterates.
"""

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from pycomp.compiler.formats.onnx.reader import pb
from pycomp.dialects.core.errors import Node

DEFAULT_DOMAINS = ("", "ai.onnx")
GRAPH_KINDS = (pb.AttributeProto.GRAPH, pb.AttributeProto.GRAPHS)


def canonical_domain(domain: str) -> str:
    return "" if domain in DEFAULT_DOMAINS else domain


def label(node: pb.NodeProto) -> Node:
    return Node(node.name or next(filter(None, node.output), ""), node.op_type)


def subgraphs(node: pb.NodeProto) -> list[pb.GraphProto]:
    found: list[pb.GraphProto] = []
    for attribute in node.attribute or ():
        if attribute.type in GRAPH_KINDS:
            found += attribute.graphs or [attribute.g]
    return found


def all_nodes(model: pb.ModelProto) -> Iterator[pb.NodeProto]:
    """Every node of the model, including those in subgraphs and functions."""
    bodies: list[pb.GraphProto | pb.FunctionProto] = [model.graph, *model.functions]
    for body in bodies:
        for node in body.node:
            yield node
            bodies += subgraphs(node)


def initializers(graph: pb.GraphProto) -> list[tuple[str, pb.TensorProto | pb.SparseTensorProto]]:
    sparse = [(each.values.name, each) for each in graph.sparse_initializer]
    return [*((each.name, each) for each in graph.initializer), *sparse]


def real_inputs(graph: pb.GraphProto) -> list[pb.ValueInfoProto]:
    """The inputs that are not initializers too."""
    weights = {name for name, _ in initializers(graph)}
    return [info for info in graph.input if info.name not in weights]


def captured(node: pb.NodeProto) -> list[str]:
    """The outer values that a node's subgraphs read."""
    names: dict[str, None] = {}
    for graph in subgraphs(node):
        own = {info.name for info in graph.input} | {name for name, _ in initializers(graph)}
        own.update(name for inner in graph.node for name in inner.output)
        read = [name for inner in graph.node for name in reads(inner)]
        read += (info.name for info in graph.output)
        names.update((name, None) for name in read if name not in own)
    return list(names)


def reads(node: pb.NodeProto) -> list[str]:
    return [*filter(None, node.input[:]), *captured(node)]


def in_order(nodes: Sequence[pb.NodeProto]) -> Sequence[pb.NodeProto]:
    """The nodes, each after those that it reads. With a cycle, they are left as they are."""
    position = {name: index for index, node in enumerate(nodes) for name in node.output[:]}
    needs = {
        index: [position[name] for name in reads(node) if name in position]
        for index, node in enumerate(nodes)
    }
    if all(needed < index for index, before in needs.items() for needed in before):
        return nodes
    try:
        return [nodes[index] for index in TopologicalSorter(needs).static_order()]
    except CycleError:
        return nodes
