"""Writing back the nodes that pycomp has no meaning for."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from onnx import GraphProto, NodeProto, ValueInfoProto, defs, helper, version_converter

from pycomp.dialects.core import Unsupported, supported
from pycomp.dialects.onnx.base import Opaque
from pycomp.dialects.onnx.printer.types import type_proto

_UNVERSIONED = "com.microsoft"
"""The domain that only ever had opset 1."""


def restore(op: Opaque, opset: int) -> tuple[GraphProto, dict[str, int]]:
    """A graph that is the node in this opset, and the other domains that it needs.

    The graph's inputs stand for the op's operands, and its outputs for the op's results.
    """
    node = NodeProto.FromString(op.node.tobytes())
    node.op_type, node.domain = op.op_type, op.op_domain
    inner = list(_nodes([node]))[1:]
    taken = {*op.captured, *(name for each in inner for name in (*each.input, *each.output))}
    prefix = "_" * (max(map(len, taken), default=0) + 1)  # longer than any name inside
    slots = op.slots[: len(op.slots) - len(op.captured)]
    node.input[:] = ["" if slot is None else f"{prefix}x{i}" for i, slot in enumerate(slots)]
    given = list(node.output) or ["y"] * len(op.results)
    results = [f"{prefix}y{index}" for index in range(len(op.results))]
    node.output[:] = [name if was else "" for name, was in zip(results, given, strict=True)]
    operands = [*filter(None, node.input), *op.captured]
    graph = GraphProto(name="opaque", node=[node])
    for side, names, values in (
        (graph.input, operands, op.operands),
        (graph.output, results, op.results),
    ):
        side.extend(
            ValueInfoProto(name=name, type=type_proto(value.type))
            for name, value in zip(names, values, strict=True)
        )
    if op.op_domain:
        supported(not inner, "the opset of its subgraph is not known, so it cannot be written")
        return graph, {op.op_domain: op.opset}
    domains = {each.domain for each in inner} - {"", "ai.onnx"}
    if unknown := sorted(domains - {_UNVERSIONED}):
        raise Unsupported(f"its subgraph uses the domain {unknown[0]!r}, so it cannot be written")
    if any(_version(n.op_type, op.opset) != _version(n.op_type, opset) for n in [node, *inner]):
        graph = _upgraded(graph, op.opset, opset)
    return graph, dict.fromkeys(domains, 1)


def _version(op_type: str, opset: int) -> int | None:
    return defs.get_schema(op_type, opset).since_version if defs.has(op_type, opset) else None


def _upgraded(graph: GraphProto, old: int, new: int) -> GraphProto:
    outputs = list(graph.output)
    produced = set(graph.node[0].output)
    used = [info for info in outputs if info.name in produced]
    only = helper.make_graph(graph.node, graph.name, graph.input, used)
    model = helper.make_model(only, opset_imports=[helper.make_opsetid("", old)])
    try:
        converted = version_converter.convert_version(model, new).graph
    except (RuntimeError, version_converter.ConvertError) as error:
        why = str(error).strip().rpartition("failed: ")[2]
        raise Unsupported(f"it cannot go from opset {old} to {new}: {why}") from None
    return helper.make_graph(
        converted.node, graph.name, graph.input, outputs, converted.initializer
    )


def _nodes(nodes: Sequence[NodeProto]) -> Iterator[NodeProto]:
    for node in nodes:
        yield node
        for graph in _subgraphs(node):
            yield from _nodes(graph.node)


def _subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def rename(graph: GraphProto, given: Mapping[str, str], claim: Callable[[str], str]) -> None:
    """Give the values of a graph the `given` names, and the others new ones."""
    names = {"": "", **given}
    for name in _own_names(graph):
        if name not in names:
            names[name] = claim(name.lstrip("_") or "value")
    tensors = (*graph.initializer, *(each.values for each in graph.sparse_initializer))
    for named in (*graph.input, *graph.output, *graph.value_info, *tensors):
        named.name = names.get(named.name, named.name)
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names[name] for name in node.output]
        for inner in _subgraphs(node):
            shadowed = set(_own_names(inner))
            rename(inner, {old: new for old, new in names.items() if old not in shadowed}, claim)


def _own_names(graph: GraphProto) -> Iterator[str]:
    yield from (each.name for each in (*graph.input, *graph.initializer))
    yield from (each.values.name for each in graph.sparse_initializer)
    yield from (name for node in graph.node for name in node.output)
