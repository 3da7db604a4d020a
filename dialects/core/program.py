"""A program is a module with one function, `@main`, whose arguments and results are its ports."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from xdsl.dialects import builtin, func
from xdsl.ir import Attribute, Block, Region

from pycomp.dialects.core.data import Recipe, Span, TensorData
from pycomp.dialects.core.data_attr import DataAttr
from pycomp.dialects.core.dims import Dim, Sym, is_unknown, substitute, symbol, symbols
from pycomp.dialects.core.errors import CompileError, Diagnostic
from pycomp.dialects.core.locations import node_of, nodes_of
from pycomp.dialects.core.types import Value, dtype, is_ranked, shape
from pycomp.dialects.core.xdsl_internals import operations

__all__ = [
    "Port",
    "body",
    "describe_ports",
    "inputs",
    "node_of",
    "nodes_of",
    "operations",
    "outputs",
    "returned",
]

NAME = "pycomp.name"
"""On a port, its ONNX name; on the module, the graph's."""
ONNX_TYPE = "pycomp.onnx_type"
"""On a port, its type in the ONNX model, if lowering has changed it."""
TARGET = "pycomp.target"
"""On the module, the dialect that it was lowered to."""
LEAST_SIZES = "pycomp.least_sizes"
"""On the module, the minimum of each named size. Below it the program may be wrong."""
INPUT_VALUES = "pycomp.input_values"
"""On the module, the constant that has taken the place of each input that the user fixed."""
EMPTY_OUTPUTS = "pycomp.empty_outputs"
"""On a lowered module, the outputs that it leaves out because they never have an element."""


class Port(NamedTuple):
    name: str
    value: Value
    onnx_type: Attribute


class EmptyOutput(NamedTuple):
    position: int
    """Among all of the model's outputs."""
    name: str
    type: Attribute


def make_program(block: Block, inputs: Sequence[str], outputs: Sequence[str]) -> builtin.ModuleOp:
    """Wrap a block that ends in `func.return`, and name its ports."""
    function = func.FuncOp("main", ((), ()), Region(block))
    assert block.last_op is not None
    module = builtin.ModuleOp([function])
    set_ports(
        module,
        [Port(name, v, v.type) for name, v in zip(inputs, block.args, strict=True)],
        [Port(name, v, v.type) for name, v in zip(outputs, block.last_op.operands, strict=True)],
    )
    return module


def main(module: builtin.ModuleOp) -> func.FuncOp:
    functions = [op for op in module.ops if isinstance(op, func.FuncOp)]
    if len(functions) != 1 or len(functions[0].body.blocks) != 1:
        raise CompileError("a program must have one function, of one block")
    return functions[0]


def body(module: builtin.ModuleOp) -> Block:
    return main(module).body.block


def returned(block: Block) -> Sequence[Value]:
    """The operands of the block's terminator."""
    assert block.last_op is not None
    return tuple(block.last_op.operands)


def inputs(module: builtin.ModuleOp) -> list[Port]:
    return _ports(body(module).args, main(module).arg_attrs, "input")


def outputs(module: builtin.ModuleOp) -> list[Port]:
    return _ports(returned(body(module)), main(module).res_attrs, "output")


def _ports(values: Sequence[Value], attributes: Any, side: str) -> list[Port]:
    ports = []
    for index, value in enumerate(values):
        entries = attributes.data[index].data if attributes else {}
        name = entries[NAME].data if NAME in entries else f"{side}{index}"
        ports.append(Port(name, value, entries.get(ONNX_TYPE, value.type)))
    return ports


def set_ports(module: builtin.ModuleOp, inputs: Sequence[Port], outputs: Sequence[Port]) -> None:
    """Make the function's signature say what its block now takes and returns."""

    def entries(port: Port) -> builtin.DictionaryAttr:
        changed = {} if port.onnx_type == port.value.type else {ONNX_TYPE: port.onnx_type}
        return builtin.DictionaryAttr({NAME: builtin.StringAttr(port.name), **changed})

    function = main(module)
    function.arg_attrs = builtin.ArrayAttr(map(entries, inputs)) if inputs else None
    function.res_attrs = builtin.ArrayAttr(map(entries, outputs)) if outputs else None
    types = ([port.value.type for port in side] for side in (inputs, outputs))
    function.function_type = builtin.FunctionType.from_lists(*types)


def least_sizes(module: builtin.ModuleOp) -> dict[str, int]:
    """The program is right only where the inputs' named sizes are at least these."""
    stated = module.attributes.get(LEAST_SIZES, builtin.DictionaryAttr({}))
    entries = stated.data if isinstance(stated, builtin.DictionaryAttr) else {"": stated}
    sizes = {n: v.value.data for n, v in entries.items() if isinstance(v, builtin.IntegerAttr)}
    if "" in sizes or len(sizes) < len(entries):
        message = f"{LEAST_SIZES} must give an integer for each name, as in {{t = 2}}"
        raise CompileError(Diagnostic(message, code="invalid-ir"))
    return sizes


def require_sizes(module: builtin.ModuleOp, least: Mapping[str, int]) -> None:
    """Record minimum sizes for the program, keeping any higher ones that it already has."""
    before = least_sizes(module)
    names = symbols(d for p in inputs(module) if is_ranked(p.onnx_type) for d in shape(p.onnx_type))
    sizes = {name: max(least.get(name, 0), before.get(name, 0)) for name in sorted(names)}
    module.attributes.pop(LEAST_SIZES, None)
    if entries := {name: builtin.IntegerAttr(size, 64) for name, size in sizes.items() if size}:
        module.attributes[LEAST_SIZES] = builtin.DictionaryAttr(entries)


def input_values(module: builtin.ModuleOp) -> dict[str, TensorData]:
    """The inputs fixed by `--input-value`, by name. They stay in the signature, unused."""
    stated = module.attributes.get(INPUT_VALUES, builtin.DictionaryAttr({}))
    entries = stated.data if isinstance(stated, builtin.DictionaryAttr) else {"": stated}
    values = {name: each.data for name, each in entries.items() if isinstance(each, DataAttr)}
    if len(values) < len(entries) or any(p.name in values and p.value.uses for p in inputs(module)):
        message = f"{INPUT_VALUES} must give a constant for each name, of an input without readers"
        raise CompileError(Diagnostic(message, code="invalid-ir"))
    return values


def set_input_values(module: builtin.ModuleOp, values: Mapping[str, TensorData]) -> None:
    if values:
        entries = {name: DataAttr(data) for name, data in values.items()}
        module.attributes[INPUT_VALUES] = builtin.DictionaryAttr(entries)


def empty_outputs(module: builtin.ModuleOp) -> list[EmptyOutput]:
    """In ascending order, so each can be inserted in turn among the program's outputs."""
    found = []
    stated = module.attributes.get(EMPTY_OUTPUTS, builtin.ArrayAttr([]))
    for entry in stated.data if isinstance(stated, builtin.ArrayAttr) else [stated]:
        match entry.data if isinstance(entry, builtin.ArrayAttr) else ():
            case (builtin.IntegerAttr() as at, builtin.StringAttr() as name, type) if is_ranked(
                type
            ):
                found.append(EmptyOutput(at.value.data, name.data, type))
            case _:
                message = f"{EMPTY_OUTPUTS} must list a position, a name and a type for each"
                raise CompileError(Diagnostic(message, code="invalid-ir"))
    return found


def set_empty_outputs(module: builtin.ModuleOp, empty: Sequence[EmptyOutput]) -> None:
    module.attributes.pop(EMPTY_OUTPUTS, None)
    if empty:
        module.attributes[EMPTY_OUTPUTS] = builtin.ArrayAttr(
            builtin.ArrayAttr([builtin.IntegerAttr(position, 64), builtin.StringAttr(name), type])
            for position, name, type in empty
        )


def output_names(module: builtin.ModuleOp) -> list[str]:
    """The model's output names, including the always-empty outputs that a lowering removed."""
    names = [port.name for port in outputs(module)]
    for position, name, _ in empty_outputs(module):
        names.insert(position, name)
    return names


def describe_ports(
    module: builtin.ModuleOp,
    input_names: Sequence[str | None],
    output_names: Sequence[str],
) -> dict[str, Any]:
    """The interface file's `inputs`, `outputs` and `least_sizes`, given the ports' own names."""
    numbered: dict[str, Dim] = {}

    def spell(dim: Dim) -> int | str:
        for name in sorted(filter(is_unknown, symbols([dim])), key=lambda name: (len(name), name)):
            numbered.setdefault(name, symbol(f"?{len(numbered) + 1}"))
        dim = substitute(dim, numbered)
        if isinstance(dim, Sym):
            return dim.factor if isinstance(dim.factor, str) else str(dim)
        return dim

    def describe(name: str, port: str | None, type: Attribute, onnx: Attribute) -> dict[str, Any]:
        return {
            "name": name,
            "port": port,
            "dtype": dtype(type).name,
            "shape": list(map(spell, shape(type))),
            "onnx_dtype": dtype(onnx).name,
            "onnx_shape": list(map(spell, shape(onnx))),
        }

    def side(ports: Sequence[Port], names: Sequence[str | None]) -> list[dict[str, Any]]:
        pairs = zip(ports, names, strict=True)
        return [describe(port.name, name, port.value.type, port.onnx_type) for port, name in pairs]

    fed, read = side(inputs(module), input_names), side(outputs(module), output_names)
    for position, name, type in empty_outputs(module):
        read.insert(position, describe(name, None, type, type))
    return {
        "inputs": fed,
        "outputs": read,
        **({"least_sizes": least} if (least := least_sizes(module)) else {}),
    }


def weight_files(module: builtin.ModuleOp) -> set[Path]:
    """The files that the program's constants are read from."""
    properties = (each for op in operations(body(module)) for each in op.properties.values())
    waiting = [each.data for each in properties if type(each) is DataAttr]
    files = set()
    while waiting:
        match waiting.pop().source:
            case Span(path=path):
                files.add(path)
            case Recipe(operands=operands):
                waiting += operands
    return files
