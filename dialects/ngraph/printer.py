"""Writing OpenVINO IR v11: the graph as XML, and its constants in a .bin file."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from itertools import count
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Block, Operation

from pycomp.dialects.core import (
    BFLOAT16,
    FLOAT16,
    FLOAT32,
    DType,
    Interface,
    Output,
    Shape,
    Sym,
    Target,
    Value,
    WeightFile,
    constant,
    dtype,
    producer,
    program,
    shape,
    users,
)
from pycomp.dialects.core.names import UniqueNames
from pycomp.dialects.core.releases import describe_needs
from pycomp.dialects.core.xdsl_internals import ops_in
from pycomp.dialects.ngraph.base import ELEMENT_TYPES, Layer, XmlName
from pycomp.dialects.ngraph.control_flow import If, Loop
from pycomp.dialects.ngraph.conversion import Const, Convert
from pycomp.dialects.ngraph.releases import RELEASES
from pycomp.dialects.ngraph.runtime_options import runtime_options
from pycomp.dialects.ngraph.tensor_names import TensorNames, writable
from pycomp.dialects.ngraph.verifier import verify_graph
from pycomp.dialects.ngraph.weight_layouts import WeightLayouts
from pycomp.dialects.ngraph.xml_writer import Xml, spell, spell_attributes

__all__ = ["OpenVINO"]


class OpenVINO(Target):
    """Writes STEM.xml and STEM.bin."""

    def verify(self, module: ModuleOp) -> None:
        verify_graph(module)

    def write(self, module: ModuleOp, output: Output) -> Interface:
        fixed, outputs = program.input_values(module), program.outputs(module)
        inputs = [port for port in program.inputs(module) if port.name not in fixed]
        names = TensorNames(inputs + outputs)
        title = module.attributes.get(program.NAME)
        xml = Xml()
        with output.open(".bin") as file:
            weights = WeightFile(file)
            name = title.data if isinstance(title, StringAttr) else output.stem
            with xml.element("net", name=writable(name), version=11):
                _Graph(xml, WeightLayouts(weights), names).write(
                    [(port.value, names[port]) for port in inputs],
                    program.body(module),
                    [(port.value, f"{names[port]}/result") for port in outputs],
                )
                with xml.element("rt_info"), xml.element("runtime_options"):
                    for option, value in runtime_options(module).items():
                        xml.leaf(option, value=value)
            if not weights.length:  # the reader cannot map an empty file
                file.write(b"\0")
        with output.open(".xml") as file:
            file.writelines(map(str.encode, xml.lines))
        fed = [None if port.name in fixed else names[port] for port in program.inputs(module)]
        ports = program.describe_ports(module, fed, [names[port] for port in outputs])
        return ports | describe_needs(module, RELEASES[0])


def _port(id: int, value: Value, names: str = "") -> str:
    named = spell_attributes({"names": names}) if names else ""
    return f'<port id="{id}"{named}{_port_type(dtype(value), shape(value))}</port>'


@lru_cache(maxsize=1024)
def _port_type(element: DType, dims: Shape) -> str:
    sizes = "".join(f"<dim>{-1 if isinstance(dim, Sym) else dim}</dim>" for dim in dims)
    return f' precision="{ELEMENT_TYPES[element].precision}">{sizes}'


class _Body(NamedTuple):
    """The ids of a written graph's Parameter and Result layers."""

    parameters: list[int]
    results: list[int]


class _Graph:
    """Writes the layers and edges of the model, or of the body of an `If` or a `Loop`."""

    def __init__(self, xml: Xml, weights: WeightLayouts, names: TensorNames) -> None:
        self.xml, self.weights, self.names = xml, weights, names
        self.layer_names = UniqueNames()
        self.layer_count = 0
        self.sources: dict[Value, tuple[int, int]] = {}
        """The layer and port that give each value."""
        self.edges: list[str] = []

    def write(
        self,
        inputs: Sequence[tuple[Value, str]],
        block: Block,
        outputs: Sequence[tuple[Value, str]],
    ) -> _Body:
        """Inputs and outputs come with the names of their layers."""
        with self.xml.element("layers"):
            parameters = [self._parameter(*each) for each in inputs]
            for op in ops_in(block):
                if isinstance(op, Const):
                    continue
                operands, copies = self.weights.operands(op)
                for copy in copies:
                    self._operation(copy, copy.operands)
                self._operation(op, operands)
            results = [self._result(*each) for each in outputs]
        with self.xml.element("edges"):
            for edge in self.edges:
                self.xml.line(edge)
        return _Body(parameters, results)

    def _layer(
        self,
        kind: tuple[str, str],
        name: str,
        data: dict[str, object],
        inputs: Sequence[Value],
        outputs: Sequence[Value],
        write_rest: Callable[[], None] | None = None,
    ) -> int:
        for value in inputs:
            if value not in self.sources:
                self._constant(value, name)
        id, self.layer_count = self.layer_count, self.layer_count + 1
        name, line = spell(self.layer_names.claim(writable(name))), self.xml.line
        line(f'<layer id="{id}" name="{name}" type="{kind[0]}" version="{kind[1]}">')
        if data:
            line(f"\t<data{spell_attributes(data)}/>")
        if inputs:
            line(f"\t<input>{''.join(map(_port, count(), inputs))}</input>")
        if outputs:
            ports = map(_port, count(len(inputs)), outputs, map(self.names.listed, outputs))
            line(f"\t<output>{''.join(ports)}</output>")
        for port, value in enumerate(inputs):
            self.edges.append(_EDGE.format(*self.sources[value], id, port))
        for port, value in enumerate(outputs, len(inputs)):
            self.sources[value] = id, port
        if write_rest:
            write_rest()
        line("</layer>")
        return id

    def _parameter(self, value: Value, name: str) -> int:
        data = {"shape": shape(value), "element_type": dtype(value)}
        return self._layer(("Parameter", "opset1"), name, data, [], [value])

    def _result(self, value: Value, name: str) -> int:
        return self._layer(("Result", "opset1"), name, {}, [value], [])

    def _constant(self, value: Value, user: str) -> None:
        """A constant is written where it is first used, in each body that uses it."""
        held = constant(value)
        assert held is not None
        data = {"element_type": held.dtype, "shape": held.shape}
        data |= {"offset": self.weights.offset(value), "size": held.nbytes}
        is_precise = held.dtype is FLOAT32 and any(map(_is_precise, users(value)))
        rest = partial(self._flag, "precise") if is_precise else None
        self._layer(("Const", Const.version), f"{user}/const", data, [], [value], rest)

    def _operation(self, op: Operation, operands: Sequence[Value]) -> None:
        if not isinstance(op, Layer) or isinstance(op, Const):
            return
        kind, node = op.name.removeprefix("ngraph."), program.node_of(op)
        data = {spelled: getattr(op, name) for name, spelled in _xml_names(type(op)).items()}
        captured = _captured(op) if op.regions else []
        name = node.name if node else kind
        rest = partial(self._bodies_and_flags, op, captured)
        version = f"opset{op.least_opset()}"
        self._layer((kind, version), name, data, [*operands, *captured], op.results, rest)

    def _bodies_and_flags(self, op: Layer, captured: Sequence[Value]) -> None:
        if isinstance(op, If):
            self._branches(op, captured)
        elif isinstance(op, Loop):
            self._loop(op, captured)
        if _decompresses(op):
            self._flag("decompression")
        elif op.full_precision:
            self._flag("precise")

    def _flag(self, name: str) -> None:
        self.xml.line(f'\t<rt_info><attribute name="{name}" version="0"/></rt_info>')

    def _body(self, tag: str, block: Block, captured: Sequence[Value]) -> _Body:
        inputs = [(value, "parameter") for value in (*block.args, *captured)]
        outputs = [(value, "result") for value in program.returned(block)]
        with self.xml.element(tag):
            return _Graph(self.xml, self.weights, TensorNames([])).write(inputs, block, outputs)

    def _map(self, side: str, port: int, layer: int, **more: object) -> None:
        self.xml.leaf(side, external_port_id=port, internal_layer_id=layer, **more)

    def _branches(self, op: If, captured: Sequence[Value]) -> None:
        for side, region in (("then", op.then_body), ("else", op.else_body)):
            body = self._body(f"{side}_body", region.block, captured)
            with self.xml.element(f"{side}_port_map"):
                for port, layer in enumerate(body.parameters, 1):
                    self._map("input", port, layer)
                for port, layer in enumerate(body.results, 1 + len(captured)):
                    self._map("output", port, layer)

    def _loop(self, op: Loop, captured: Sequence[Value]) -> None:
        (counter, *parameters), (condition, *results) = self._body("body", op.body.block, captured)
        carried = len(op.initial)
        with self.xml.element("port_map"):
            self._map("input", -1, counter, purpose="current_iteration")
            for port, layer in enumerate(parameters, 2):
                self._map("input", port, layer)
            self._map("output", -1, condition, purpose="execution_condition")
            for index, layer in enumerate(results):
                port = 2 + len(parameters) + index
                self._map("output", port, layer, **{} if index < carried else _JOINED)
        with self.xml.element("back_edges"):
            for result, parameter in zip(results[:carried], parameters, strict=False):
                self.xml.leaf("edge", **{"from-layer": result, "to-layer": parameter})


_EDGE = '<edge from-layer="{}" from-port="{}" to-layer="{}" to-port="{}"/>'
_JOINED = {"axis": 0, "start": 0, "end": -1, "stride": 1, "part_size": 1}


@cache
def _xml_names(kind: type[Layer]) -> dict[str, str]:
    """What the file calls each attribute."""
    return {
        name: next((extra for extra in field.metadata if isinstance(extra, XmlName)), name)
        for name, field in kind.attribute_fields.items()
    }


def _captured(op: Operation) -> list[Value]:
    """The values from outside that an op's regions use, constants apart."""
    inner = [each for region in op.regions for each in program.operations(region.block)]
    used = dict.fromkeys(value for each in inner for value in each.operands)
    return [v for v in used if not producer(v, Const) and not op.is_ancestor(v.owner)]


def _is_precise(op: Operation) -> bool:
    return isinstance(op, Layer) and op.full_precision


def _decompresses(op: Layer) -> bool:
    """Whether an op widens 16-bit weights, which OpenVINO otherwise does once, while loading."""
    return (
        isinstance(op, Convert)
        and op.destination_type is FLOAT32
        and dtype(op.data) in (FLOAT16, BFLOAT16)
        and constant(op.data) is not None
    )
