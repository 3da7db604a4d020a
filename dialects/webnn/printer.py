"""A WebNN graph as an ES module, its type declarations and its weights file."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation

from pycomp.dialects.core import (
    INT4,
    INT64,
    UINT4,
    UINT64,
    Interface,
    Output,
    TensorData,
    Value,
    WeightFile,
    dtype,
    known,
    program,
    rank,
    shape,
)
from pycomp.dialects.core.names import UniqueNames
from pycomp.dialects.webnn.base import WebNNOp, camel_case
from pycomp.dialects.webnn.javascript import Code, call, literal
from pycomp.dialects.webnn.movement import Split
from pycomp.dialects.webnn.recurrent import Gru, Lstm, LstmCell
from pycomp.dialects.webnn.weights import is_weight, quantized_weight

_GIVE_ARRAYS = (Split, Gru, Lstm, LstmCell)
_NO_NUMBER_LITERAL = (INT4, UINT4, INT64, UINT64)

_MODULE = """\
// A WebNN model, compiled by pycomp. Use `load`, or `buildGraph` to manage tensors yourself.

const WEIGHTS_FILE = {weights_file};
const WEIGHTS_LENGTH = {weights_length};

/** The ports, in the model's order. An input whose `port` is null is never read. */
export const inputs = [
{inputs}];
export const outputs = [
{outputs}];

/** Build the MLGraph from an MLContext and the ArrayBuffer of the weights file. */
export async function buildGraph(context, weights) {{
  checkWeights(weights);
  const builder = new MLGraphBuilder(context);
  const stored = (offset, dataType, shape) => view(weights, offset, dataType, shape);
  const constant = ({{ bytes, ...descriptor }}) => builder.constant(descriptor, bytes);
  const weight = (...place) => constant(stored(...place));

{statements}}}

/** For each operand of each operator: its data types in this model, with their highest rank. */
const NEEDS = {{
{needs}}};
"""


def write_files(module: ModuleOp, output: Output) -> Interface:
    block, inputs, outputs = program.body(module), program.inputs(module), program.outputs(module)
    input_names = [
        name if port.value.uses else None
        for port, name in zip(inputs, _port_names(inputs), strict=True)
    ]
    output_names = _port_names(outputs)
    interface = program.describe_ports(module, input_names, output_names)
    with output.open(".weights") as file:
        weights = WeightFile(file)
        builder = _Statements(weights)
        statements = list(builder.of(block, input_names, output_names))
    source = _MODULE.format(
        weights_file=literal(f"{output.stem}.weights"),
        weights_length=weights.length,
        inputs=_indented(map(_port_entry, interface["inputs"])),
        outputs=_indented(map(_port_entry, interface["outputs"])),
        statements=_indented(statements),
        needs=_indented(f"{name}: {literal(needs)}," for name, needs in _needs(block).items()),
    )
    helpers = ["loader.js", *(["dequantize.js"] if builder.dequantizes else [])]
    with output.open(".mjs") as file:
        file.write("\n".join([source, *map(_text_of, helpers)]).encode())
    with output.open(".d.mts") as file:
        file.write(_declarations(interface).encode())
    return interface


class _Statements:
    """The calls to the builder. A variable is reused once its value has been read for good, which
    also keeps the function's stack frame small however long the graph is."""

    def __init__(self, weights: WeightFile) -> None:
        self.dequantizes = False
        self._weights = weights
        self._variables: dict[Value, int] = {}
        self._free: list[int] = []
        self._declared = 0
        self._last_reader: dict[Value, Operation] = {}

    def of(
        self, block: Block, inputs: Sequence[str | None], outputs: Sequence[str]
    ) -> Iterator[str]:
        self._last_reader = {value: op for op in block.ops for value in op.operands}
        for value, name in zip(block.args, inputs, strict=True):
            if name is not None:
                descriptor = {"dataType": dtype(value), "shape": shape(value)}
                yield from self._assign([value], call("builder.input", name, descriptor))
        commented = None
        for op in _calls(block):
            if (node := program.node_of(op)) and node != commented:
                commented = node
                yield f"// {literal(f'{node.op_type} {node.name}'.strip())[1:-1]}"
            yield from self._call(op)
        results = map(self._expression, program.returned(block))
        yield f"return {call('builder.build', dict(zip(outputs, results, strict=True)))};"

    def _call(self, op: WebNNOp) -> Iterator[str]:
        operands = dict.fromkeys(op.operands)
        for value in operands:
            is_shared = is_weight(value) and not value.has_one_use() and rank(value) > 0
            if is_shared and value not in self._variables:
                yield from self._assign([value], self._expression(value))
        arguments = list(map(self._expression, op.arguments()))
        if options := op.options():
            arguments.append({name: self._expression(each) for name, each in options.items()})
        for value in operands:
            if self._last_reader[value] is op and value in self._variables:
                heapq.heappush(self._free, self._variables.pop(value))
        expression = call(f"builder.{op.method}", *arguments)
        yield from self._assign(op.results, expression, isinstance(op, _GIVE_ARRAYS))

    def _assign(self, values: Sequence[Value], code: str, is_array: bool = False) -> Iterator[str]:
        fresh = []
        for value in values:
            if not self._free:
                fresh.append(_variable(self._declared))
                self._free.append(self._declared)
                self._declared += 1
            self._variables[value] = heapq.heappop(self._free)
        names = [self._expression(value) for value in values]
        if fresh and fresh != names:
            yield f"let {', '.join(fresh)};"
        yield f"{'let ' * (fresh == names)}{literal(names) if is_array else names[0]} = {code};"

    def _expression(self, argument: Any) -> Any:
        if isinstance(argument, tuple):
            return list(map(self._expression, argument))
        if not isinstance(argument, Value):
            return argument
        if argument in self._variables:
            return _variable(self._variables[argument])
        if op := quantized_weight(argument):
            self.dequantizes = True
            parts = (self._place(known(part, "a weight")) for part in op.operands)
            return call("constant", call("dequantize", *(call("stored", *p) for p in parts)))
        data = known(argument, "a weight")
        if not data.shape and data.dtype not in _NO_NUMBER_LITERAL:
            return call("builder.constant", data.dtype, data.array().item())
        return call("weight", *self._place(data))

    def _place(self, data: TensorData) -> tuple[object, ...]:
        return self._weights.add(data), data.dtype, data.shape


def _calls(block: Block) -> Iterator[WebNNOp]:
    return (op for op in block.ops if isinstance(op, WebNNOp) and not is_weight(op.result))


def _variable(number: int) -> Code:
    return Code("xyz"[number] if number < 3 else f"t{number - 2}")


def _port_names(ports: Sequence[program.Port]) -> list[str]:
    """The ONNX names, but for an empty or a repeated one."""
    owners = {port.name: index for index, port in reversed(list(enumerate(ports))) if port.name}
    others = UniqueNames(owners)
    return [
        port.name if owners.get(port.name) == index else others.claim(port.name)
        for index, port in enumerate(ports)
    ]


def _port_entry(port: dict[str, Any]) -> str:
    entry = {"name": port["name"], "port": port["port"], "dataType": port["dtype"]}
    return literal(entry | {"shape": port["shape"]}) + ","


def _needs(block: Block) -> dict[str, dict[str, dict[str, int]]]:
    needs: dict[str, dict[str, dict[str, int]]] = {}
    for op in _calls(block):
        for position, value in enumerate(op.slots):
            if value is not None:
                field = op.operand_fields[min(position, len(op.operand_fields) - 1)]
                ranks = needs.setdefault(op.method, {}).setdefault(camel_case(field.name), {})
                ranks[dtype(value).name] = max(ranks.get(dtype(value).name, 0), rank(value))
    return dict(sorted(needs.items()))


def _declarations(interface: Interface) -> str:
    def members(ports: Sequence[dict[str, Any]], type_format: str) -> Iterator[str]:
        for port in {port["name"]: port for port in ports}.values():
            yield f"// {port['dtype']}{literal(port['shape'])}"
            if port["port"] is None:
                yield f"{literal(port['name'])}?: unknown;"
            else:
                yield f"{literal(port['name'])}: {type_format.format(port['dtype'])};"

    inputs = _indented(members(interface["inputs"], 'Arrays["{}"] | Numbers'))
    outputs = _indented(members(interface["outputs"], 'Arrays["{}"]'))
    return (
        f"export interface Inputs {{\n{inputs}}}\n\nexport interface Outputs {{\n{outputs}}}\n\n"
        + _text_of("declarations.txt")
    )


def _indented(lines: Iterable[str]) -> str:
    return "".join(f"  {line}\n" for line in lines)


def _text_of(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")
