"""From the `webnn` dialect to a webnn-graph."""

import math
import re
import sys
from itertools import takewhile
from typing import Any

from xdsl.dialects.builtin import ModuleOp, StringAttr

from pycomp.compiler.formats.webnn_graph.graph import Call, Const, Descriptor, Graph
from pycomp.compiler.formats.webnn_graph.weights import WeightsWriter
from pycomp.dialects import webnn
from pycomp.dialects.core import (
    FLOAT16,
    FLOAT32,
    CompileError,
    Diagnostic,
    DType,
    Output,
    TensorData,
    Unsupported,
    Value,
    dtype,
    program,
    static_shape,
    supported,
)
from pycomp.dialects.core.dims import symbols
from pycomp.dialects.core.names import UniqueNames
from pycomp.dialects.webnn.sizes import sizes_in


def export_graph(module: ModuleOp, weights: WeightsWriter, output: Output) -> Graph:
    title = module.attributes.get(program.NAME)
    graph = Graph(title.data if isinstance(title, StringAttr) else output.stem)
    inputs = [port for port in program.inputs(module) if port.value.uses]
    outputs = program.outputs(module)
    if names_left := symbols(d for op in program.body(module).ops for d in sizes_in(op)):
        message = "webnn-graph's formats have no open sizes"
        raise CompileError(Diagnostic(message, code="unsupported", open_sizes=names_left))
    identifiers = _Identifiers()
    ports = [(port, identifiers.claim(port.name)) for port in [*inputs, *outputs]]
    names = {port.value: name for port, name in reversed(ports)}
    for port, name in ports:
        if name != port.name:
            output.note(f"the port {port.name!r} is named {name} in the graph")
    for op in list(program.body(module).ops)[:-1]:
        node = program.node_of(op)
        try:
            supported(op.dialect_name() == "webnn", f"{op.name} is not lowered to WebNN")
            stem = "w" if isinstance(op, webnn.Constant) else node.name if node else "t"
            names |= {value: identifiers.claim(stem) for value in op.results if value not in names}
            if isinstance(op, webnn.Constant):
                graph.consts[names[op.result]] = _const(names[op.result], op.value, weights)
            elif isinstance(op, webnn.WebNNOp):
                graph.nodes.append(_call(op, names))
        except Unsupported as why:
            hint = "webnn-graph's formats hold what --pipeline onnx-to-webnn gives, but no NaN."
            raise CompileError(Diagnostic(str(why), node, hint, "unsupported")) from None
    for port, name in ports[: len(inputs)]:
        graph.inputs[name] = Descriptor(dtype(port.value), static_shape(port.value))
    for port, name in ports[len(inputs) :]:
        graph.outputs[name] = name
        if names[port.value] != name:  # in text, a port has the name of its value
            graph.nodes.append(Call([name], "identity", [names[port.value]], {}))
    return graph


class _Identifiers(UniqueNames):
    def spell(self, stem: str, suffix: str = "") -> str:
        stem = re.sub(r"[^A-Za-z0-9_./]", "_", stem)
        return re.sub(r"^(?=[0-9.]|true|false|null|$)", "_", stem) + suffix


def _const(name: str, data: TensorData, weights: WeightsWriter) -> Const:
    type = Descriptor(data.dtype, data.shape)
    is_scalar = not data.shape and data.dtype in (FLOAT32, FLOAT16)
    if is_scalar and math.isfinite(number := data.array().item()):
        return Const(type, number)
    weights.add(name, data)
    return Const(type, name)


def _call(op: webnn.WebNNOp, names: dict[Value, str]) -> Call:
    def spell(value: Any) -> Any:
        match value:
            case tuple():
                return [spell(item) for item in value]
            case Value():
                return names[value]
            case DType():
                return value.name
            case float() if not math.isfinite(value):
                supported(not math.isnan(value), f"an option of {op.method} is NaN")
                return math.copysign(sys.float_info.max, value)  # which WebNN rounds to infinity
        return value

    # Optional operands are positional too, as in its own graphs, up to the first that is left out.
    inputs = [spell(value) for value in takewhile(bool, op.slots)]
    positional = [field.name for field in op.operand_fields[: len(inputs)]]
    named = {
        "to" if isinstance(op, webnn.Cast) else webnn.camel_case(name): spell(getattr(op, name))
        for name, field in op.fields.items()
        if name not in positional and getattr(op, name) != field.default
    }
    return Call([names[value] for value in op.results], op.method, inputs, named)
