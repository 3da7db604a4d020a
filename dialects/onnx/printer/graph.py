"""Turning a program into a model whose initializers are yet to be written."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import MutableMapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from onnx import GraphProto, ModelProto, defs, helper
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Block, Operation

from pycomp.dialects.core import (
    FLOAT32,
    INT64,
    CompileError,
    ConstantOp,
    Diagnostic,
    Dim,
    Sym,
    TensorData,
    Unsupported,
    Value,
    constant,
    product,
    program,
    shape,
)
from pycomp.dialects.core.dims import BILLION, at_least, symbols
from pycomp.dialects.core.names import UniqueNames
from pycomp.dialects.core.types import is_ranked
from pycomp.dialects.onnx.base import OnnxOp, Opaque
from pycomp.dialects.onnx.constants import Sizes
from pycomp.dialects.onnx.printer import nodes, opaque
from pycomp.dialects.onnx.printer.types import type_proto


def build_model(module: ModuleOp) -> tuple[ModelProto, dict[str, TensorData]]:
    """The model in the oldest opset that has all its ops, and its weights by name."""
    inputs, outputs = program.inputs(module), program.outputs(module)
    shared = _Shared(UniqueNames(port.name for port in (*inputs, *outputs)))
    shared.plan(program.body(module))
    shared.values = {port.value: port.name for port in (*reversed(outputs), *inputs)}
    model = ModelProto(producer_name="pycomp")
    name = module.attributes.get(program.NAME)
    model.graph.name = name.data if isinstance(name, StringAttr) else "main"
    graph = _Graph(shared, model.graph)
    for port in inputs:
        model.graph.input.add(name=port.name, type=type_proto(port.value.type))
        for axis, dim in enumerate(shape(port.value) if is_ranked(port.value) else ()):
            shared.axes.setdefault(dim, (port.value, axis))
    graph.add_ops(program.body(module))
    for name_of_output, value in {port.name: port.value for port in outputs}.items():
        if graph.name_of(value) != name_of_output:
            graph.node("Identity", [graph.name_of(value)], [name_of_output])
    for port in outputs:
        model.graph.output.add(name=port.name, type=type_proto(port.value.type))
    if shared.faults:
        raise CompileError(*shared.faults)
    model.opset_import.extend(helper.make_opsetid(*each) for each in sorted(shared.opsets.items()))
    known = min(shared.opsets[""], defs.onnx_opset_version())
    model.ir_version = helper.find_min_ir_version_for([helper.make_opsetid("", known)])
    return model, {name: data for data, name in shared.weights.items()}


@dataclass
class _Shared:
    """What a graph and its subgraphs have in common."""

    value_names: UniqueNames
    node_names: UniqueNames = field(default_factory=UniqueNames)
    values: dict[Value, str] = field(default_factory=dict)
    weights: dict[TensorData, str] = field(default_factory=dict)
    axes: dict[Dim, tuple[Value, int]] = field(default_factory=dict)
    """Where each symbolic size can be read."""
    drafts: dict[Operation, nodes.Draft] = field(default_factory=dict)
    opsets: dict[str, int] = field(default_factory=lambda: {"": nodes.OLDEST_OPSET})
    faults: list[Diagnostic] = field(default_factory=list)

    def plan(self, block: Block) -> None:
        """Find the opset first, since opaque nodes have to be brought to it."""
        for op in program.operations(block):
            if isinstance(op, Opaque):
                self.need(op.op_domain, op.opset)
            elif isinstance(op, OnnxOp):
                try:
                    self.drafts[op] = draft = nodes.draft(op)
                    self.need(draft.domain, 1 if draft.domain else draft.opset)
                except Unsupported as why:
                    self.refuse(op, why)
            elif isinstance(op, ConstantOp):
                self.need("", nodes.opset_with(op.value.dtype))

    def need(self, domain: str, opset: int) -> None:
        self.opsets[domain] = max(self.opsets.get(domain, 0), opset)

    def refuse(self, op: Operation, why: Unsupported) -> None:
        self.faults.append(Diagnostic(str(why), program.node_of(op), code="unsupported"))


@dataclass
class _Graph:
    shared: _Shared
    proto: GraphProto
    sizes: MutableMapping[Dim, str] = field(default_factory=dict)
    """The vectors of one element that have been computed for symbolic sizes."""
    stem: str = ""
    """What the current op's nodes and values are named after."""

    def add_ops(self, block: Block) -> None:
        for op in block.ops:
            origin = program.node_of(op)
            self.stem = origin.name if origin else op.name.partition(".")[2]
            try:
                if isinstance(op, Opaque):
                    self._add_opaque(op)
                elif isinstance(op, Sizes):
                    self._add_sizes(op)
                elif isinstance(op, OnnxOp) and op in self.shared.drafts:
                    self._add_drafted(op, self.shared.drafts[op])
            except Unsupported as why:
                self.shared.refuse(op, why)

    def name_of(self, operand: nodes.Operand) -> str:
        if operand is None:
            return ""
        if isinstance(operand, nodes.Expanded):
            if isinstance(data := operand.operand, TensorData) and not symbols(operand.dims):
                count = int(product(operand.dims))
                return self.name_of(data.reshape([1]).repeat(count, 0).reshape(operand.dims))
            return self.value("Expand", self.name_of(operand.operand), self._vector(operand.dims))
        if isinstance(operand, TensorData):
            if operand not in self.shared.weights:
                self.shared.weights[operand] = self._fresh("_constant")
            return self.shared.weights[operand]
        if (known := constant(operand)) is not None:
            return self.name_of(known)
        if operand not in self.shared.values:
            self.shared.values[operand] = self._fresh()
        return self.shared.values[operand]

    def node(self, op_type: str, inputs: Sequence[str], outputs: Sequence[str]) -> Any:
        name = self.shared.node_names.claim(self.stem)
        return self.proto.node.add(name=name, op_type=op_type, input=inputs, output=outputs)

    def value(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        node = self.node(op_type, inputs, [self._fresh()])
        node.attribute.extend(helper.make_attribute(*each) for each in attributes.items())
        return node.output[0]

    def _fresh(self, suffix: str = "") -> str:
        return self.shared.value_names.claim(self.stem + suffix)

    def _add_drafted(self, op: OnnxOp, draft: nodes.Draft) -> None:
        inputs, outputs = (list(map(self.name_of, side)) for side in (draft.inputs, op.results))
        node = self.node(draft.op_type, inputs, outputs)
        if draft.domain:
            node.domain = draft.domain
        node.attribute.extend(draft.attributes)
        for each, region in zip(op.region_fields, op.regions, strict=True):
            attribute = node.attribute.add(name=each.name, type="GRAPH")
            attribute.g.name = f"{node.name}_{each.name}"
            _Graph(self.shared, attribute.g, ChainMap({}, self.sizes), self.stem)._fill(
                region.block
            )

    def _fill(self, block: Block) -> None:
        for argument in block.args:
            self.proto.input.add(name=self.name_of(argument), type=type_proto(argument.type))
        self.add_ops(block)
        free = {name for node in self.proto.node for name in node.output}
        for value in program.returned(block):
            # a subgraph's outputs must be distinct, and produced inside it
            if (name := self.name_of(value)) not in free:
                name = self.value("Identity", name)
            free.discard(name)
            self.proto.output.add(name=name, type=type_proto(value.type))

    def _add_opaque(self, op: Opaque) -> None:
        graph, domains = opaque.restore(op, self.shared.opsets[""])
        for domain, opset in domains.items():
            self.shared.need(domain, opset)
        ports = zip((*graph.input, *graph.output), (*op.operands, *op.results), strict=True)
        given = {info.name: self.name_of(value) for info, value in ports}
        opaque.rename(graph, given, self.shared.value_names.claim)
        for node in graph.node:
            node.name = self.shared.node_names.claim(self.stem)
        self.proto.node.extend(graph.node)
        self.proto.initializer.extend(graph.initializer)
        for info in graph.output:  # nothing else tells the types that a custom op gives
            if op.op_domain and info.type.WhichOneof("value"):
                self.proto.value_info.append(info)

    def _add_sizes(self, op: Sizes) -> None:
        self.shared.axes.update(
            zip(op.unknowns, zip(op.witnesses, op.axes, strict=True), strict=True)
        )
        name = self._vector(op.values)
        if len(op.dims) != 1:
            name = self.value("Reshape", name, self.name_of(TensorData.of(op.dims, INT64)))
        if op.to is not INT64:
            name = self.value("Cast", name, to=op.to.code)
        self.shared.values[op.result] = name

    def _vector(self, dims: Sequence[Dim]) -> str:
        parts = list(map(self._size, dims))
        return parts[0] if len(parts) == 1 else self.value("Concat", *parts, axis=0)

    def _size(self, dim: Dim) -> str:
        if not isinstance(dim, Sym):
            return self.name_of(TensorData.of([dim], INT64))
        if dim not in self.sizes:
            self.sizes[dim] = self._compute_size(dim)
        return self.sizes[dim]

    def _compute_size(self, dim: Sym) -> str:
        if dim in self.shared.axes:
            value, axis = self.shared.axes[dim]
            return self.value("Shape", self.name_of(value), start=axis, end=axis + 1)
        if isinstance(call := dim.factor, str):
            raise Unsupported(f"no input has the size {dim}")
        if call is not None and call.function == "scaled":
            real = self.value("Cast", self._size(call.left), to=FLOAT32.code)
            factor = self.name_of(TensorData.of([int(call.right) / BILLION], FLOAT32))
            rounded = self.value("Floor", self.value("Mul", real, factor))
            return self.value("Cast", rounded, to=INT64.code)
        if call is not None:
            left, right = self._size(call.left), self._size(call.right)
            if call.function != "floordiv":
                return self.value(call.function.capitalize(), left, right)
            if not (at_least(call.left, 0) and at_least(call.right, 0)):  # Div rounds to zero
                left = self.value("Sub", left, self.value("Mod", left, right))
            return self.value("Div", left, right)
        terms = []
        for monomial, scale in dim.terms.items():
            factors: list[Dim] = [Sym({(factor,): 1}) for factor in monomial]
            factors += [scale] if scale != 1 or not factors else []
            terms.append(reduce(lambda a, b: self.value("Mul", a, b), map(self._size, factors)))
        return reduce(lambda a, b: self.value("Add", a, b), terms)
