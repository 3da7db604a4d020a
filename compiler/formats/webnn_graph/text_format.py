"""webnn-graph's text format, `.webnn`."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lark import Token

from pycomp.compiler.formats.mlir.source import Grammar, Source, Syntax
from pycomp.compiler.formats.webnn_graph.graph import (
    FIXED_SIZES_ONLY,
    TYPES,
    VERSIONS,
    Call,
    Const,
    Descriptor,
    Graph,
)
from pycomp.dialects.core import CompileError

GRAMMAR = Grammar(
    Path(__file__).with_name("webnn.lark"),
    {"NAME": "a name", "NUMBER": "a number", "STRING": "a string"},
)
_SPELLINGS = {element: f"{element.name[0]}{element.bits}" for element in TYPES.values()}
_BY_SPELLING = {spelling: element for element, spelling in _SPELLINGS.items()}
_WORDS = {"true": True, "false": False, "null": None}


def read(path: Path) -> Graph:
    source = Source(path.read_text("utf-8", errors="replace"), str(path))
    try:
        return _Reader(source).graph(source.parse(GRAMMAR))
    except RecursionError:
        raise CompileError(f"{path}: brackets are nested too deeply") from None


class _Reader:
    def __init__(self, source: Source) -> None:
        self.error = source.error
        self.definitions: dict[str, Token] = {}

    def graph(self, tree: Syntax) -> Graph:
        name, version, *items = tree.children
        if version not in map(str, VERSIONS):
            raise self.error(version, f"pycomp reads the versions {VERSIONS} of this format")
        places: dict[str, Token] = {}
        graph = Graph(_string(name), lambda at, why: self.error(places.get(at, 0), why))
        for item in items:
            match item.data, item.children:
                case "input", [name, type]:
                    graph.inputs[self._define(name)] = self._type(type)
                case "const", [name, type, init]:
                    value = str(name) if init is None else self._init(init)
                    graph.consts[self._define(name)] = Const(self._type(type), value)
                case "alias", [results, operand]:
                    names = [*map(self._define, results.children)]
                    graph.nodes.append(Call(names, "", [str(operand)], {}))
                case "call", [results, op, *arguments]:
                    graph.nodes.append(self._call(results, op, arguments))
                case "outputs", names:
                    graph.outputs |= {str(name): str(name) for name in names}
                    places |= {str(name): name for name in names}
        places |= self.definitions
        return graph

    def _define(self, name: Token) -> str:
        if self.definitions.setdefault(str(name), name) is not name:
            raise self.error(name, f"{name} is defined twice")
        return str(name)

    def _type(self, tree: Syntax) -> Descriptor:
        name, *sizes = tree.children
        if name not in _BY_SPELLING:
            raise self.error(name, f"expected one of {', '.join(_BY_SPELLING)}")
        for size in sizes:
            if not isinstance(size, Token):
                raise self.error(size.children[0], FIXED_SIZES_ONLY)
        return Descriptor(_BY_SPELLING[name], tuple(self._below(2**32, size) for size in sizes))

    def _init(self, tree: Syntax) -> str | bytes | float:
        if tree.data == "bytes":
            return bytes(self._below(256, token) for token in tree.children)
        return self._value(tree.children[0])

    def _call(self, results: Syntax, op: Token, arguments: list[Syntax]) -> Call:
        call = Call([*map(self._define, results.children)], str(op), [], {})
        for key, given in (argument.children for argument in arguments):
            value = self._value(given)
            if key in call.options:
                raise self.error(key, f"{key} is given twice")
            if key is not None:
                call.options[str(key)] = value
            elif isinstance(value, str):
                call.inputs.append(value)
            else:  # webnn-graph would drop it without a word
                hint = "As in `reshape(x, newShape=[2, 3])` and `concat(a, b, axis=0)`."
                raise self.error(op, "an argument that is not an operand needs its name", hint)
        return call

    def _value(self, node: Token | Syntax) -> Any:
        if not isinstance(node, Token):
            if node.data == "list":
                return [self._value(item) for item in node.children]
            members = (member.children for member in node.children)
            return {_string(key): self._value(value) for key, value in members}
        if node.type == "NUMBER":
            return self._number(node)
        return _WORDS[node] if node in _WORDS else _string(node)

    def _number(self, token: Token) -> float:
        return int(token) if token.lstrip("-").isdecimal() and len(token) < 30 else float(token)

    def _below(self, limit: int, token: Token) -> int:
        if not (isinstance(number := self._number(token), int) and 0 <= number < limit):
            raise self.error(token, f"expected an integer from 0 to {limit - 1}")
        return number


def _string(token: Token) -> str:
    return re.sub(r'\\(["\\])', r"\1", token[1:-1]) if token.type == "STRING" else str(token)


def spell(graph: Graph) -> str:
    blocks = {
        "inputs": [f"{name}: {_spell_type(type)};" for name, type in graph.inputs.items()],
        "consts": [f"{name}: {_spell_const(const)};" for name, const in graph.consts.items()],
        "nodes": [f"{_spell_call(node)};" for node in graph.nodes],
        "outputs": [f"{name};" for name in graph.outputs],
    }
    name = graph.name.replace("\\", "\\\\").replace('"', '\\"')
    header = f'webnn_graph "{name}" v{VERSIONS[-1]}{" @quantized" * graph.is_quantized}'
    body = "\n".join("".join(_block(*block)) for block in blocks.items() if block[1])
    return f"{header} {{\n{body}}}\n"


def _block(keyword: str, lines: list[str]) -> Iterator[str]:
    yield f"  {keyword} {{\n"
    yield from (f"    {line}\n" for line in lines)
    yield "  }\n"


def _spell_type(type: Descriptor) -> str:
    return f"{_SPELLINGS[type.dtype]}{list(type.shape)}"


def _spell_const(const: Const) -> str:
    kind = "weights" if isinstance(const.init, str) else "scalar"
    return f"{_spell_type(const.type)} @{kind}({json.dumps(const.init)})"


def _spell_call(node: Call) -> str:
    options = (f"{key}={json.dumps(value)}" for key, value in node.options.items())
    results = ", ".join(node.results)
    call = f"{node.op}({', '.join([*node.inputs, *options])})"
    return f"[{results}] = {call}" if node.gives_list else f"{results} = {call}"
