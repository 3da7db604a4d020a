"""webnn-graph's JSON format."""

import json
from pathlib import Path
from typing import Any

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

FORMAT = "webnn-graph-json"


class Malformed(Exception):
    """An entry of a JSON file lacks the form that it should have."""


def load(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise CompileError(f"{path} is not JSON: {error}") from None


def read(path: Path) -> Graph:
    match document := load(path):
        case {"format": "webnn-graph-json", "version": version} if version in VERSIONS:
            try:
                return _graph(document, path)
            except Malformed as error:
                raise CompileError(f"{path}: {error}") from None
    raise CompileError(
        f'{path} is not a graph: it needs "format": "{FORMAT}" and "version": 1 or 2'
    )


def _graph(document: dict[str, Any], path: Path) -> Graph:
    match {"consts": {}, "name": None} | document:
        case {
            "name": str() | None as name,
            "inputs": dict(inputs),
            "consts": dict(consts),
            "nodes": list(nodes),
            "outputs": dict(outputs),
        } if _are(str, outputs.values()):
            return Graph(
                name or "",
                lambda at, why: CompileError(f"{path}: {repr(at) + ': ' if at else ''}{why}"),
                {name: descriptor(name, entry) for name, entry in inputs.items()},
                {name: _const(name, entry) for name, entry in consts.items()},
                [_call(index, entry) for index, entry in enumerate(nodes)],
                outputs,
            )
    raise Malformed('a graph needs "inputs", a list of "nodes", and "outputs" that name values')


def descriptor(name: str, entry: Any) -> Descriptor:
    match entry:
        case {"shape": list(shape)} if any(isinstance(size, dict) for size in shape):
            raise Malformed(f"{name!r}: {FIXED_SIZES_ONLY}")
        case {"dataType": str(type), "shape": list(shape)} if (
            type in TYPES and _are(int, shape) and all(0 <= size < 2**32 for size in shape)
        ):
            return Descriptor(TYPES[type], tuple(shape))
    raise Malformed(f'{name!r} needs a "shape" of sizes and a "dataType" of {", ".join(TYPES)}')


def _const(name: str, entry: Any) -> Const:
    type = descriptor(name, entry)
    match entry.get("init"):
        case {"kind": "weights", "ref": str(ref)}:
            return Const(type, ref)
        case {"kind": "scalar", "value": int() | float() as value}:
            return Const(type, value)
        case {"kind": "inlineBytes", "bytes": list(raw)} if _are(int, raw) and all(
            0 <= byte < 256 for byte in raw
        ):
            return Const(type, bytes(raw))
    raise Malformed(f'{name!r} needs an "init": a weights ref, a scalar value or inlineBytes')


def _call(index: int, entry: Any) -> Call:
    match {"options": {}, "outputs": None} | entry if isinstance(entry, dict) else None:
        case {
            "id": str(id),
            "op": str(op),
            "inputs": list(inputs),
            "options": dict(options),
            "outputs": list() | None as results,
        } if _are(str, [*inputs, *(results or ())]):
            return Call(results or [id], op, inputs, options)
    raise Malformed(f'node {index} needs an "id", an "op" and a list of names as its "inputs"')


def _are(kind: type, items: Any) -> bool:
    return all(type(item) is kind for item in items)


def spell_descriptor(type: Descriptor) -> dict[str, Any]:
    return {"dataType": type.dtype.name, "shape": type.shape}


def spell(graph: Graph) -> str:
    def const(entry: Const) -> dict[str, Any]:
        kind, key = ("weights", "ref") if isinstance(entry.init, str) else ("scalar", "value")
        return spell_descriptor(entry.type) | {"init": {"kind": kind, key: entry.init}}

    def node(call: Call) -> dict[str, Any]:
        entry = {"id": call.results[0], "op": call.op, "inputs": call.inputs}
        return entry | {
            "options": call.options,
            "outputs": call.results if call.gives_list else None,
        }

    document = {
        "format": FORMAT,
        "version": VERSIONS[-1],
        "name": graph.name,
        "quantized": graph.is_quantized,
        "inputs": {name: spell_descriptor(type) for name, type in graph.inputs.items()},
        "consts": {name: const(entry) for name, entry in graph.consts.items()},
        "nodes": [node(call) for call in graph.nodes],
        "outputs": graph.outputs,
    }
    return json.dumps(document, indent=2) + "\n"
