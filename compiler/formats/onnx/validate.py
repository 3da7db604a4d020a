"""Finding every fault of a model in one run."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from xdsl.utils.exceptions import VerifyException

from pycomp.compiler.formats.onnx import graphs
from pycomp.compiler.formats.onnx.custom import CustomOps
from pycomp.compiler.formats.onnx.importer import NEWEST_OPSET, opsets_of
from pycomp.compiler.formats.onnx.load import ImportOptions, import_model
from pycomp.compiler.formats.onnx.ports import misdeclared_outputs
from pycomp.compiler.formats.onnx.reader import Model, pb
from pycomp.compiler.formats.onnx.tensors import tensor_data
from pycomp.compiler.sizes import SOLE_INPUT
from pycomp.dialects.core import (
    CompileError,
    Diagnostic,
    Unsupported,
    dtypes,
)
from pycomp.dialects.core.errors import Node, collect_warnings

TOLERATED = frozenset(
    {
        "unnamed-graph",
        "duplicate-value-info",
        "duplicate-output",
        "output-type",
        "input-shape-given",
        "order",
    }
)
"""The codes of faults that leave the model one clear meaning, so that compiling only warns."""
_LONGEST_PATH = 24
_TENSOR_KINDS = (pb.AttributeProto.TENSOR, pb.AttributeProto.SPARSE_TENSOR)

Faults = Iterator[Diagnostic]


def structural_faults(model: Model, shaped: Collection[str] = ()) -> list[Diagnostic]:
    """The faults that show without inferring types. `shaped` are the inputs given a shape.

    Raises `CompileError` for names that are not text, with which nothing more can be said.
    """
    if garbled := next((t for t in _texts(model.proto) if type(t) is bytes), None):
        message = f"{model.name} is damaged: the name {garbled!r} is not UTF-8"
        raise CompileError(Diagnostic(message, hint="Export or copy it again.", code="unreadable"))
    graph, place = model.proto.graph, _Place(model)
    faults = [*_port_faults(graph, shaped), *place.graph_faults(graph)]
    for function in model.proto.functions:
        inside = replace(place, where=f" in the function {function.name!r}")
        given = dict.fromkeys(function.input, "an input")
        faults += inside.repeats(function.input, "input", "duplicate-input")
        faults += inside.flow_faults(function.node, given, function.output)
    return list(dict.fromkeys(faults))


def validate(model: Model, options: ImportOptions | None = None) -> list[Diagnostic]:
    """Every fault: those of structure, and those of types and shapes."""
    options = options or ImportOptions()
    faults = [*structural_faults(model, options.binding.shaped), *_schema_faults(model, options)]
    try:
        with collect_warnings():
            module, found = import_model(model, options)
        if not options.stop_at and not found:
            found += misdeclared_outputs(model.proto.graph, module, {})
    except CompileError as refusal:
        found = list(refusal.diagnostics)
    blamed = {fault.node for fault in faults if fault.node and fault.code not in TOLERATED}
    news = (f for f in found if f.code not in ("undefined", "tensor") and f.node not in blamed)
    return list(dict.fromkeys([*faults, *news]))


def _texts(model: pb.ModelProto) -> list[str | bytes]:
    """The strings that compiling reads. Protobuf gives bytes for one that is not UTF-8."""
    bodies: list[pb.GraphProto | pb.FunctionProto] = [model.graph, *model.functions]
    texts: list[str | bytes] = [each.domain for each in model.opset_import]
    for body in bodies:
        texts.append(body.name)
        if isinstance(body, pb.GraphProto):
            for info in (*body.input, *body.output):
                texts += info.name, *(dim.dim_param for dim in info.type.tensor_type.shape.dim)
            for tensor in (*body.initializer, *(each.values for each in body.sparse_initializer)):
                texts += tensor.name, *(entry.value for entry in tensor.external_data)
        else:
            texts += body.domain, *body.input, *body.output
        for node in body.node:
            texts += node.name, node.op_type, node.domain, *node.input[:], *node.output[:]
            for attribute in node.attribute or ():
                texts.append(attribute.name)
                if attribute.type == pb.AttributeProto.GRAPH:
                    bodies.append(attribute.g)
    return texts


def _port_faults(graph: pb.GraphProto, shaped: Collection[str]) -> Faults:
    inputs = graphs.real_inputs(graph)
    for info in inputs:
        if (lack := _lack(info)) is None:
            continue
        message = f"the input {info.name!r} has no {lack}"
        if lack != "shape":
            yield Diagnostic(message, code="input-type")
        elif info.name in shaped or SOLE_INPUT in shaped:
            yield Diagnostic(message, code="input-shape-given")
        else:
            hint = f"Give it one with --input-shape {info.name}=SIZE,SIZE,..."
            yield Diagnostic(message, hint=hint, code="input-shape")
    for info in graph.output:
        if lack := _lack(info):
            yield Diagnostic(f"the output {info.name!r} has no {lack}", code="output-type")


def _lack(info: pb.ValueInfoProto) -> str | None:
    match info.type.WhichOneof("value"):
        case None:
            return "type"
        case "tensor_type" if info.type.tensor_type.elem_type not in dtypes.BY_CODE:
            return "valid element type"
        case "tensor_type" if not info.type.tensor_type.HasField("shape"):
            return "shape"
    return None


@dataclass(frozen=True)
class _Place:
    """A graph, a subgraph or a function, and what it sees of the graphs around it."""

    model: Model
    where: str = ""
    is_outer: Callable[[str], bool] = lambda name: False
    """Whether a graph around it has this value."""
    is_taken: Callable[[str], bool] = lambda name: False
    """Whether an enclosing graph defines this value before the node that owns this subgraph."""

    def fault(self, message: str, code: str, node: Node | None = None) -> Diagnostic:
        return Diagnostic(message + self.where, node, code=code)

    def graph_faults(self, graph: pb.GraphProto) -> Faults:
        if not graph.name:
            yield self.fault("the graph has no name", "unnamed-graph")
        weights = graphs.initializers(graph)
        inputs, outputs = ([info.name for info in side] for side in (graph.input, graph.output))
        yield from self.repeats(inputs, "input", "duplicate-input")
        yield from self.repeats((n for n, _ in weights), "initializer", "duplicate-initializer")
        described = (info.name for info in graph.value_info)
        yield from self.repeats(described, "value_info", "duplicate-value-info")
        yield from self.repeats(outputs, "output", "duplicate-output")
        for name, weight in weights:
            yield from self.tensor_faults(weight, f"the initializer {name!r}")
        given = dict.fromkeys(inputs, "an input") | {name: "an initializer" for name, _ in weights}
        yield from self.flow_faults(graph.node, given, outputs)

    def repeats(self, names: Iterable[str], what: str, code: str) -> Faults:
        listed = list(names)
        for index, name in enumerate(listed):
            if not name:
                yield self.fault(f"the {what} at position {index} has no name", "unnamed-value")
        for name, count in Counter(listed).items():
            if name and count > 1:
                times = "twice" if count == 2 else f"{count} times"
                yield self.fault(f"the {what} {name!r} is listed {times}", code)

    def tensor_faults(
        self, tensor: pb.TensorProto | pb.SparseTensorProto, what: str, node: Node | None = None
    ) -> Faults:
        try:
            tensor_data(tensor, self.model)
        except Unsupported:
            return  # valid, though no target takes it
        except VerifyException as fault:
            yield Diagnostic(f"{what}{self.where} {fault}", node, code="tensor")

    def flow_faults(
        self, nodes: Sequence[pb.NodeProto], given: dict[str, str], outputs: Iterable[str]
    ) -> Faults:
        """Each value must be defined once, and before it is read."""
        producers: dict[str, int] = {}
        for index, node in enumerate(nodes):
            for name in filter(None, node.output[:]):
                if name in producers or name in given:
                    first = (
                        given.get(name) or f"the output of {graphs.label(nodes[producers[name]])}"
                    )
                    message = f"its output {name!r} is already {first}"
                    yield self.fault(message, "produced-twice", graphs.label(node))
                elif self.is_taken(name):
                    message = f"its output {name!r} is already a value of an enclosing graph"
                    yield self.fault(message, "produced-twice", graphs.label(node))
                else:
                    producers[name] = index

        def exists(name: str) -> bool:
            return name in producers or name in given or self.is_outer(name)

        def is_taken(name: str) -> bool:
            return producers.get(name, index) < index or name in given or self.is_taken(name)

        needs: list[list[tuple[int, str]]] = []
        for index, node in enumerate(nodes):  # noqa: B007 (`is_taken` reads it)
            read = node.input[:]
            for name in read:
                if name and name not in producers and not exists(name):
                    message = f"its input {name!r} is not defined"
                    yield self.fault(message, "undefined", graphs.label(node))
            if node.attribute:
                yield from self._attribute_faults(node, exists, is_taken)
                read += graphs.captured(node)
            needs.append([(producers[name], name) for name in read if name in producers])
        for name in outputs:
            if name and not exists(name):
                yield self.fault(f"nothing produces the output {name!r}", "undefined")
        yield from self._order_faults(nodes, needs)

    def _attribute_faults(
        self, node: pb.NodeProto, exists: Callable[[str], bool], is_taken: Callable[[str], bool]
    ) -> Faults:
        for attribute in node.attribute:
            if attribute.ref_attr_name:
                continue
            kind, name = attribute.type, attribute.name
            if kind in _TENSOR_KINDS:
                tensor = (
                    attribute.t if kind == pb.AttributeProto.TENSOR else attribute.sparse_tensor
                )
                yield from self.tensor_faults(tensor, f"its attribute {name!r}", graphs.label(node))
            elif kind in graphs.GRAPH_KINDS:
                inner = _Place(self.model, f" in {name} of {graphs.label(node)}", exists, is_taken)
                for graph in attribute.graphs if kind == attribute.GRAPHS else [attribute.g]:
                    yield from inner.graph_faults(graph)

    def _order_faults(
        self, nodes: Sequence[pb.NodeProto], needs: Sequence[Sequence[tuple[int, str]]]
    ) -> Faults:
        early = ((i, name) for i, each in enumerate(needs) for source, name in each if source >= i)
        if (first := next(early, None)) is None:
            return
        cycles = list(_cycles(needs))
        for cycle in cycles:
            steps = [_step(nodes[index], name) for index, name in cycle[:_LONGEST_PATH]]
            steps += ["..."] * (len(cycle) > _LONGEST_PATH)
            start = graphs.label(nodes[cycle[0][0]])
            path = " -> ".join([*steps, repr(start.name)])
            yield self.fault(f"it lies on a cycle, {path}", "cycle", start)
        if not cycles:
            message = f"the nodes are out of order: it reads {first[1]!r} before that is produced"
            yield self.fault(message, "order", graphs.label(nodes[first[0]]))


def _step(node: pb.NodeProto, value: str) -> str:
    name = graphs.label(node).name
    return repr(name) if name == value else f"{name!r} (gives {value!r})"


def _cycles(needs: Sequence[Sequence[tuple[int, str]]]) -> Iterator[list[tuple[int, str]]]:
    """Cycles that share no node, each as its nodes in the order of flow, with what they pass on."""
    done: set[int] = set()
    for root in range(len(needs)):
        path = [] if root in done else [(root, "", iter(needs[root]))]
        depths, reported = {root: 0}, 0  # the path up to `reported` may hold a known cycle's nodes
        while path:
            index, _, sources = path[-1]
            source, name = next(sources, (None, ""))
            if source is None:
                done.add(index)
                del depths[index], path[-1]
                reported = min(reported, len(path))
            elif source in depths:
                if depths[source] >= reported:
                    yield [(source, name), *(step[:2] for step in path[: depths[source] : -1])]
                    reported = len(path)
            elif source not in done:
                depths[source] = len(path)
                path.append((source, name, iter(needs[source])))


def _schema_faults(model: Model, options: ImportOptions) -> Faults:
    """Ops and attributes that ONNX does not define. The importer would call them unsupported."""
    from pycomp.compiler.formats.onnx.schemas import violations

    opset = opsets_of(model.proto.opset_import).get("", 0)
    local = {(graphs.canonical_domain(f.domain), f.name) for f in model.proto.functions}
    local |= CustomOps(options.ops).keys()
    pending = [model.proto.graph] if 0 < opset <= NEWEST_OPSET else []
    for graph in pending:
        for node in graph.node:
            pending += graphs.subgraphs(node)
            if graphs.canonical_domain(node.domain) or ("", node.op_type) in local:
                continue
            for message in violations(node, opset):
                yield Diagnostic(message, graphs.label(node), code="schema")
