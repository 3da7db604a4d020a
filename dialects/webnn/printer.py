"""A WebNN graph as an ES module, its type declarations and its weights file."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block

from pycomp.dialects.core import (
    Interface,
    Output,
    Sym,
    Value,
    WeightFile,
    dtype,
    is_static,
    program,
    rank,
    shape,
    size,
)
from pycomp.dialects.core.dims import symbols
from pycomp.dialects.core.names import UniqueNames
from pycomp.dialects.webnn.base import camel_case
from pycomp.dialects.webnn.decoder_statements import DecoderStatements
from pycomp.dialects.webnn.empties import ALWAYS, Condition, Empties
from pycomp.dialects.webnn.javascript import Code, all_positive, literal
from pycomp.dialects.webnn.sizes import sizes_in
from pycomp.dialects.webnn.state import Decoding, Keep
from pycomp.dialects.webnn.statements import Statements, calls

_MODULE = """\
// A WebNN model, compiled by pycomp. {usage}

const WEIGHTS_FILE = {weights_file};
const WEIGHTS_LENGTH = {weights_length};

/** The ports, in the model's order. `port` is null for one that is never read, or always empty. */
export const inputs = [
{inputs}];
export const outputs = [
{outputs}];
{graph}
/** For each operand of each operator: its data types in this model, with their highest rank. */
const NEEDS = {{
{needs}}};
"""

_BUILD_GRAPH = """
/** Build the MLGraph from an MLContext and the ArrayBuffer of the weights file. */
export async function buildGraph(context, weights{sizes}) {{
  checkWeights(weights);
{check}  const builder = new MLGraphBuilder(context);
  const stored = (offset, dataType, shape) => view(weights, offset, dataType, shape);
  const constant = ({{ bytes, ...descriptor }}) => builder.constant(descriptor, bytes);
  const weight = (...place) => constant(stored(...place));

{statements}}}
"""

_LEAST_SIZES = """
/** The sizes that the graph depends on, each with its least value. */
export const leastSizes = {least};

/** What else must hold of the sizes, by the node that needs it. */
const demands = (sizes) => [
{demands}];
"""

_PORTS_FOR = """
/** The ports at these sizes. That of an empty tensor, or of an input that is not read, is null. */
export function portsFor(sizes) {{
  checkSizes(sizes);
  const inputs = [
{inputs}  ];
  const outputs = [
{outputs}  ];
  return {{ inputs, outputs }};
}}
"""

_DECODER = """
/** The inputs that `step` makes, the sizes that count the new and all tokens, and the limits. */
const DECODING = {decoding};
export const maxTokens = {max_tokens};

/** One step. `sizes` count the padding too. */
const operators = {operators};

/** What is computed once for a text, if anything. */
const keptOperators = {kept};

/** Where each weight is in the file. Three parts are codes, scales and zero points. */
const WEIGHTS = [
{weights}];
"""

_OPERATORS = """(builder, sizes, ports) => {{
  const constant = ({{ bytes, ...descriptor }}) => builder.constant(descriptor, bytes);

{statements}}}"""


class _Kind(NamedTuple):
    """What a module has besides its graph."""

    usage: str
    helpers: tuple[str, ...]
    declarations: tuple[str, ...]


_LOAD = "Use `load`, or `buildGraph` to manage tensors yourself."
_OF_FIXED_SIZES = _Kind(_LOAD, ("fixed_sizes.js", "session.js"), ("model.txt",))
_OF_OPEN_SIZES = _Kind(
    _LOAD,
    ("open_sizes.js", "sizes.js", "session.js"),
    ("model.txt", "tensors.txt", "open_sizes.txt"),
)
_OF_A_DECODER = _Kind(
    "Use `loadDecoder`.",
    ("decoder.js", "steps.js", "device.js", "sizes.js"),
    ("tensors.txt", "decoder.txt"),
)


def write_files(module: ModuleOp, output: Output) -> Interface:
    block, inputs, outputs = program.body(module), program.inputs(module), program.outputs(module)
    input_names = [
        name if port.value.uses else None
        for port, name in zip(inputs, _port_names(inputs), strict=True)
    ]
    output_names = _port_names(outputs)
    interface = program.describe_ports(module, input_names, output_names)
    empties = None if all(is_static(port.value) for port in inputs) else Empties(module)
    graph = _least_sizes(module, empties) if empties else ""
    with output.open(".weights") as file:
        weights = WeightFile(file)
        builder: Statements
        if empties and (decoding := Decoding.of(module)):
            kind, builder = _OF_A_DECODER, DecoderStatements(module, weights, empties)
            graph += _decoder(module, decoding, builder)
            _add_roles(interface, decoding)
        else:
            kind = _OF_OPEN_SIZES if empties else _OF_FIXED_SIZES
            builder = Statements(weights, empties)
            graph += _ports_for(module, interface, empties) if empties else ""
            graph += _BUILD_GRAPH.format(
                sizes=", sizes" if empties else "",
                check="  checkSizes(sizes);\n" if empties else "",
                statements=_indented(builder.of(block, input_names, output_names)),
            )
    source = _MODULE.format(
        usage=kind.usage,
        weights_file=literal(f"{output.stem}.weights"),
        weights_length=weights.length,
        inputs=_indented(f"{literal(_port_entry(port))}," for port in interface["inputs"]),
        outputs=_indented(f"{literal(_port_entry(port))}," for port in interface["outputs"]),
        graph=graph,
        needs=_indented(f"{name}: {literal(needs)}," for name, needs in _needs(block).items()),
    )
    helpers = [*kind.helpers, "loader.js", *(["dequantize.js"] if builder.dequantizes else [])]
    with output.open(".mjs") as file:
        file.write("\n".join([source, *map(_text_of, helpers)]).encode())
    with output.open(".d.mts") as file:
        file.write(_declarations(interface, kind).encode())
    return interface


def _decoder(module: ModuleOp, decoding: Decoding, builder: DecoderStatements) -> str:
    def function(results: Mapping[str, Value]) -> str:
        return _OPERATORS.format(statements=_indented(builder.computing(results)))

    (ids,) = (port.value for port in program.inputs(module) if port.name == decoding.ids)
    count = size(ids)
    facts = decoding._asdict() | {
        "count": count.factor if isinstance(count, Sym) else count,
        "causal": bool(decoding.causal),
    }
    max_tokens = facts.pop("max_tokens")
    kept = {op.cache: op.input for op in program.body(module).ops if isinstance(op, Keep)}
    return _DECODER.format(
        decoding=literal(facts),
        max_tokens=literal(math.inf if max_tokens is None else max_tokens),
        operators=function({port.name: port.value for port in program.outputs(module)}),
        kept=function(kept) if kept else "null",
        weights=_indented(f"{literal(each)}," for each in builder.weight_table()),
    )


def _add_roles(interface: Interface, decoding: Decoding) -> None:
    roles = {decoding.ids: "ids", decoding.mask: "mask", decoding.positions: "positions"}
    for port in interface["inputs"]:
        if port["name"] in roles:
            port["role"] = roles[port["name"]]


def _least_sizes(module: ModuleOp, empties: Empties) -> str:
    least = program.least_sizes(module)
    used = symbols(dim for op in program.body(module).ops for dim in sizes_in(op))
    demands = (
        [str(program.node_of(op) or op.name), all_positive([dim])]
        for dim, op in empties.unproven.items()
    )
    return _LEAST_SIZES.format(
        least=literal({name: least.get(name, 0) for name in sorted(used | least.keys())}),
        demands=_indented(f"{literal(each)}," for each in demands),
    )


def _ports_for(module: ModuleOp, interface: Interface, empties: Empties) -> str:
    def entries(side: str, ports: Sequence[tuple[Attribute, Attribute, Condition]]) -> str:
        lines = []
        for described, (type, onnx_type, condition) in zip(interface[side], ports, strict=True):
            entry = _port_entry(described) | {"shape": shape(type)}
            if "onnxShape" in entry:
                entry["onnxShape"] = shape(onnx_type)
            if condition and condition != ALWAYS:
                test = " || ".join(map(all_positive, condition))
                entry["port"] = Code(f"{test} ? {literal(entry['port'])} : null")
            lines.append(f"  {literal(entry)},")
        return _indented(lines)

    fed = zip(program.inputs(module), empties.when_read(), strict=True)
    inputs = [(port.value.type, port.onnx_type, condition) for port, condition in fed]
    outputs = [
        (port.value.type, port.onnx_type, [empties.may_be_zero(port.value)])
        for port in program.outputs(module)
    ]
    for position, _, type in program.empty_outputs(module):
        outputs.insert(position, (type, type, []))
    return _PORTS_FOR.format(inputs=entries("inputs", inputs), outputs=entries("outputs", outputs))


def _port_names(ports: Sequence[program.Port]) -> list[str]:
    """The ONNX names, but for an empty or a repeated one."""
    owners = {port.name: index for index, port in reversed(list(enumerate(ports))) if port.name}
    others = UniqueNames(owners)
    return [
        port.name if owners.get(port.name) == index else others.claim(port.name)
        for index, port in enumerate(ports)
    ]


def _port_entry(port: dict[str, Any]) -> dict[str, object]:
    entry = {"name": port["name"], "port": port["port"], "dataType": port["dtype"]}
    reshaped = {} if port["onnx_shape"] == port["shape"] else {"onnxShape": port["onnx_shape"]}
    role = {"role": port["role"]} if "role" in port else {}
    return entry | {"shape": port["shape"]} | reshaped | role


def _needs(block: Block) -> dict[str, dict[str, dict[str, int]]]:
    needs: dict[str, dict[str, dict[str, int]]] = {}
    for op in calls(block):
        for position, value in enumerate(op.slots):
            if value is not None:
                field = op.operand_fields[min(position, len(op.operand_fields) - 1)]
                ranks = needs.setdefault(op.method, {}).setdefault(camel_case(field.name), {})
                ranks[dtype(value).name] = max(ranks.get(dtype(value).name, 0), rank(value))
    return dict(sorted(needs.items()))


def _declarations(interface: Interface, kind: _Kind) -> str:
    def members(ports: Sequence[dict[str, Any]], type_format: str) -> Iterator[str]:
        for port in {port["name"]: port for port in ports}.values():
            yield f"// {port['dtype']}{literal(port['shape'])}"
            if port["port"] is None:
                yield f"{literal(port['name'])}?: unknown;"
            else:
                yield f"{literal(port['name'])}: {type_format.format(port['dtype'])};"

    given, taken = 'Arrays["{}"]', 'Arrays["{}"] | Numbers'
    if kind is not _OF_FIXED_SIZES:
        given, taken = f"Tensor<{given}>", f"Input<{taken}>"
    others = [port for port in interface["inputs"] if port.get("role") != "ids"]
    inputs = _indented(members(others, taken))
    outputs = _indented(members(interface["outputs"], given))
    return (
        f"export interface Inputs {{\n{inputs}}}\n\nexport interface Outputs {{\n{outputs}}}\n\n"
        + "\n".join(_text_of(name).lstrip() for name in ("declarations.txt", *kind.declarations))
    )


def _indented(lines: Iterable[str]) -> str:
    return "".join(f"  {line}\n" for line in lines)


def _text_of(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")
