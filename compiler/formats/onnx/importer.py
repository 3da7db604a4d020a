"""Importing a graph node by node, inferring types and values as it goes."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from xdsl.ir import Attribute, SSAValue
from xdsl.utils.exceptions import VerifyException

from pycomp.compiler.formats.onnx import converters, functions, graphs
from pycomp.compiler.formats.onnx.custom import CustomOps
from pycomp.compiler.formats.onnx.node import Imported, OnnxNode, Tensors
from pycomp.compiler.formats.onnx.reader import Model, pb
from pycomp.compiler.formats.onnx.squeezes import Squeezes
from pycomp.compiler.formats.onnx.tensors import UNKNOWN, declared_type, embed_tensors, tensor_data
from pycomp.dialects import onnx
from pycomp.dialects.core import (
    CompileError,
    Diagnostic,
    TensorData,
    Unsupported,
    Value,
    dtype,
    require,
    supported,
)
from pycomp.dialects.core.attributes import OpaqueType
from pycomp.dialects.core.dims import unknown
from pycomp.dialects.core.errors import Node
from pycomp.dialects.core.locations import location_of, node_at
from pycomp.dialects.core.types import is_ranked, is_tensor

NEWEST_OPSET = 29
MAX_NESTING = 32
"""How deep subgraphs and function calls may lie within one another."""
MAX_NODES = 1_000_000
"""How many nodes a model may have once its functions and unrolled loops are expanded."""

_IMPORTED = (SSAValue, Tensors)
Entry = Imported | pb.TensorProto | pb.SparseTensorProto


@dataclass
class Session:
    """What all the graphs of one import share."""

    model: Model
    custom: CustomOps
    functions: Mapping[tuple[str, str, str], pb.FunctionProto]
    faults: list[Diagnostic] = field(default_factory=list)
    squeezes: Squeezes = field(default_factory=Squeezes)
    nodes: int = 0
    _sizes: dict[tuple[str, str, str], int] = field(default_factory=dict)

    @cached_property
    def read_names(self) -> set[str]:
        """The names that a node reads or a graph gives, anywhere in the model."""
        names = {name for function in self.functions.values() for name in function.output}
        bodies: list[pb.GraphProto | pb.FunctionProto] = [*self.functions.values()]
        bodies.append(self.model.proto.graph)
        for body in bodies:
            if isinstance(body, pb.GraphProto):
                names.update(info.name for info in body.output)
            for node in body.node:
                names.update(filter(None, node.input))
                bodies += graphs.subgraphs(node)
        return names

    def expanded_size(self, call: pb.NodeProto, depth: int = 0) -> int:
        """How many nodes a node becomes, at least, once the model's functions are expanded."""
        key = graphs.canonical_domain(call.domain), call.op_type, call.overload
        if key not in self.functions or key[:2] in self.custom or depth > MAX_NESTING:
            return 1
        if key not in self._sizes:
            body = self.functions[key].node
            self._sizes[key] = 1 + sum(self.expanded_size(node, depth + 1) for node in body)
        return self._sizes[key]


@dataclass
class Scope:
    """The names of one graph or function call, and the place where its ops go."""

    session: Session
    emit: onnx.Builder
    opsets: Mapping[str, int]
    names: MutableMapping[str, Entry] = field(default_factory=dict)
    hints: Mapping[str, pb.TypeProto] = field(default_factory=dict)
    depth: int = 0
    in_function: bool = False
    """Inside a function body, ops take their location from the calling node, which the user knows.
    """

    @property
    def model(self) -> Model:
        return self.session.model

    def lookup(self, name: str) -> Imported:
        entry = self.names.get(name)
        if not isinstance(entry, _IMPORTED):  # weights become ops when first used
            entry = self.names[name] = self._constant(name, entry)
        return entry

    def value(self, name: str) -> Value:
        return self.as_value(self.lookup(name))

    def as_value(self, imported: Imported, why: Unsupported | None = None) -> Value:
        if not isinstance(imported, Tensors):
            return imported
        items = imported.items
        element = pb.TensorProto.DataType.Name(dtype(items[0]).code if items else 1).lower()
        proto = pb.NodeProto(op_type="SequenceConstruct" if items else "SequenceEmpty")
        why = why or Unsupported("its sequence does not fold away, and targets have no sequences")
        return self._opaque(proto, items, [OpaqueType(f"seq(tensor({element}))")], why)[0]

    def declare(self, graph: pb.GraphProto) -> None:
        self.names.update(graphs.initializers(graph))
        self.hints = {info.name: info.type for info in (*graph.value_info, *graph.output)}

    def inline(self, graph: pb.GraphProto, arguments: Sequence[Imported]) -> list[Imported]:
        inputs = graphs.real_inputs(graph)
        require(len(inputs) == len(arguments), f"its subgraph must take {len(arguments)} inputs")
        inner, location = self._nested(names=ChainMap({}, self.names)), self.emit.location
        inner.declare(graph)
        inner.names.update(zip((info.name for info in inputs), arguments, strict=True))
        for node in graphs.in_order(graph.node):
            inner.import_node(node)
        self.emit.location = location
        return [inner.lookup(info.name) for info in graph.output]

    def import_node(self, proto: pb.NodeProto) -> None:
        if not self.in_function:
            self.emit.location = location_of(graphs.label(proto))
        coming = self.session.expanded_size(proto) if self.session.functions else 1
        if self.session.nodes + coming > MAX_NODES:
            raise self._past_limit(f"the model has more than {MAX_NODES} nodes, the limit")
        self.session.nodes += 1
        self.emit.emitted.clear()
        outputs: Sequence[Imported | None]
        try:
            outputs = self._convert_or_blame(proto)
        except Unsupported as why:
            outputs = self._keep_opaque(proto, why)
        except VerifyException as fault:
            self._report(str(fault))
            self.session.squeezes.note_fault(graphs.label(proto), self.emit.anchor)
            outputs = self._opaque(
                proto, [], [UNKNOWN] * len(proto.output), Unsupported(str(fault))
            )
        for name, output in zip(proto.output[:], outputs, strict=False):
            if name and output is not None:
                self.names[name] = output

    def _convert_or_blame(self, proto: pb.NodeProto) -> Sequence[Imported | None]:
        """Converters assume a valid node. If one fails, check the schema for a better error."""
        try:
            return self._convert(proto)
        except (VerifyException, CompileError):
            raise
        except (MemoryError, OverflowError):
            raise Unsupported("its sizes are too large to compute with") from None
        except Exception:
            from pycomp.compiler.formats.onnx import schemas

            inputs = [self.value(name) if name else None for name in proto.input]
            if fault := schemas.fault(proto, self.opsets.get("", 0), inputs):
                raise VerifyException(fault) from None
            raise

    def _convert(self, proto: pb.NodeProto) -> Sequence[Imported | None]:
        domain, op_type = key = graphs.canonical_domain(proto.domain), proto.op_type
        if key not in self.session.custom and (
            local := self.session.functions.get((*key, proto.overload))
        ):
            return self._call(local, proto)
        require(domain in self.opsets, f"the model imports no opset of the domain {domain!r}")
        node = OnnxNode(proto, self.opsets[domain], self)
        if not domain:
            _check_opset(op_type, node.opset)
        converter = self.session.custom.get(key) or converters.find(*key)
        reason = None
        try:
            if converter and (outputs := converter(node, self.emit)) is not None:
                return _checked(node, outputs)
        except Unsupported as why:
            reason = why
        known = all(is_ranked(value) for value in node.inputs if value is not None)
        body = (
            None if domain or not known else functions.standard_body(proto, node.opset, node.inputs)
        )
        if body is None:
            raise reason or self.session.custom.unknown(domain, op_type)
        return self._call(body, proto)

    def _call(self, function: pb.FunctionProto, call: pb.NodeProto) -> list[Imported | None]:
        passed = zip(function.input, call.input, strict=False)
        inner = self._nested(
            names={formal: self.lookup(actual) for formal, actual in passed if actual},
            opsets={**self.opsets, **opsets_of(function.opset_import)},
            hints={},
            in_function=True,
        )
        for node in graphs.in_order(functions.instantiate(function, call)):
            inner.import_node(node)
        wanted = zip(function.output, call.output, strict=False)
        return [inner.lookup(formal) if actual else None for formal, actual in wanted]

    def _nested(self, **changes: Any) -> Scope:
        if self.depth >= MAX_NESTING:
            raise self._past_limit(
                f"subgraphs and functions nest over {MAX_NESTING} deep, the limit"
            )
        return replace(self, depth=self.depth + 1, **changes)

    def _constant(self, name: str, proto: pb.TensorProto | pb.SparseTensorProto | None) -> Value:
        carrier = pb.NodeProto(op_type="Constant")
        try:
            if proto is None:
                raise VerifyException("is not defined")
            return self.emit.constant(tensor_data(proto, self.model))
        except Unsupported as why:
            if isinstance(proto, pb.TensorProto):
                carrier.attribute.add(name="value", type=pb.AttributeProto.TENSOR, t=proto)
            reason = why
        except VerifyException as fault:
            self._report(f"the value {name!r} {fault}", "undefined" if proto is None else "tensor")
            reason = Unsupported(str(fault))
        return self._opaque(carrier, [], [UNKNOWN], reason)[0]

    def _keep_opaque(self, proto: pb.NodeProto, why: Unsupported) -> Sequence[Value]:
        names = (*proto.input, *graphs.captured(proto))
        inputs = [self.as_value(self.lookup(name), why) if name else None for name in names]
        types = [
            declared_type(self.hints[name], lambda *_: unknown()) if name in self.hints else UNKNOWN
            for name in proto.output
        ]
        if not all(is_tensor(value) for value in inputs if value is not None) and not any(
            isinstance(self.names.get(name), Tensors) for name in proto.input
        ):
            why = Unsupported("one of its inputs is not a tensor of a known type")
        return self._opaque(proto, inputs, types, why)

    def _opaque(
        self,
        proto: pb.NodeProto,
        inputs: Sequence[Any],
        types: Sequence[Attribute],
        why: Unsupported,
    ) -> Sequence[Value]:
        kept = pb.NodeProto(attribute=proto.attribute, output=proto.output)
        try:
            embed_tensors(kept, self.model)
        except VerifyException as fault:
            self._report(f"a tensor among its attributes {fault}", "tensor")
        domain = graphs.canonical_domain(proto.domain)
        op = onnx.Opaque(
            inputs,
            op_type=proto.op_type,
            op_domain=domain,
            opset=self.opsets.get(domain, 1),
            node=TensorData.of(np.frombuffer(kept.SerializeToString(), np.uint8)),
            captured=tuple(graphs.captured(proto)),
            reason=str(why),
            open_sizes=tuple(sorted(why.open_sizes)),
        )
        return self.emit.results(op.giving(types))

    def _report(self, message: str, code: str = "type") -> None:
        self.session.faults.append(Diagnostic(message, self._node(), code=code))

    def _past_limit(self, message: str) -> CompileError:
        return CompileError(Diagnostic(message, self._node(), code="limit"))

    def _node(self) -> Node | None:
        return node_at(self.emit.location)


def opsets_of(imports: Sequence[pb.OperatorSetIdProto]) -> dict[str, int]:
    return {graphs.canonical_domain(each.domain): each.version for each in imports}


def _check_opset(op_type: str, opset: int) -> None:
    if not 7 <= opset <= NEWEST_OPSET:
        supported(
            0 < opset < 7 and functions.same_since_opset_7(op_type, opset),
            f"pycomp reads opsets 7 to {NEWEST_OPSET}, not {opset}; use onnx.version_converter",
        )


def _checked(node: OnnxNode, outputs: converters.Outputs) -> Sequence[Imported | None]:
    listed = [outputs] if isinstance(outputs, _IMPORTED) else list(outputs or ())
    if node.unread:
        raise Unsupported(f"its attribute {min(node.unread)!r} is not supported")
    for index, name in enumerate(node.proto.output[:]):
        if name and (index >= len(listed) or listed[index] is None):
            raise Unsupported(f"its output {index} is not supported")
    return listed
