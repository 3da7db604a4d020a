"""webnn-graph's weights file, and the manifest that says where each tensor is in it."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

from pycomp.compiler.formats.webnn_graph.graph import Descriptor
from pycomp.compiler.formats.webnn_graph.json_format import (
    Malformed,
    descriptor,
    load,
    spell_descriptor,
)
from pycomp.dialects.core import CompileError, Output, TensorData, require
from pycomp.dialects.core.data import Span
from pycomp.dialects.core.stamps import Stamp, stamp_now

HEADER = b"WGWT" + (1).to_bytes(4, "little")
FORMAT = "wg-weights-manifest"


class WeightsReader:
    """The weights beside a graph's file. Offsets count from the start, header or no header."""

    def __init__(self, graph: Path) -> None:
        self._graph = graph

    def get(self, ref: str, type: Descriptor) -> TensorData:
        manifest, tensors = self._manifest
        require(ref in tensors, f"{manifest} has no tensor {ref!r}")
        match entry := tensors[ref]:
            case {"byteOffset": int(offset), "byteLength": int(length)} if offset >= 0:
                pass
            case _:
                raise CompileError(f'{manifest}: {ref!r} needs a "byteOffset" and a "byteLength"')
        try:
            stored = descriptor(ref, entry)
        except Malformed as error:
            raise CompileError(f"{manifest}: {error}") from None
        path, stamp = self._file
        data = TensorData(*type, Span(path, offset, stamp))
        require(stored == type, f"{manifest} has {ref!r} as {stored.dtype}{list(stored.shape)}")
        require(entry.get("layout") in (None, "row-major"), f"{ref!r} must be row-major")
        require(
            length == data.nbytes, f"{manifest} gives {ref!r} {length} bytes, not {data.nbytes}"
        )
        require(offset + length <= stamp.size, f"{path} ends before {ref!r}")
        return data

    @cached_property
    def _file(self) -> tuple[Path, Stamp]:
        path = self._find(f"{self._graph.stem}.weights", "model.weights").absolute()
        return path, stamp_now(path)

    @cached_property
    def _manifest(self) -> tuple[Path, dict[str, Any]]:
        path = self._find(f"{self._graph.stem}.manifest.json", "manifest.json")
        match document := load(path):
            case {"tensors": dict(tensors)} if document.get("endianness", "little") == "little":
                # Its converter keeps ONNX's names here, and spells them otherwise in the graph.
                aliases = {name.replace(":", "_").replace(".", "_"): name for name in tensors}
                unique = aliases if len(aliases) == len(tensors) else {}
                return path, {alias: tensors[name] for alias, name in unique.items()} | tensors
        raise CompileError(f'{path} is not a manifest of little-endian "tensors"')

    def _find(self, *names: str) -> Path:
        """The first of the places where webnn-graph looks."""
        paths = [path for path in map(self._graph.with_name, names) if path.is_file()]
        require(paths, f"needs the file {names[0]} beside the graph")
        return paths[0]


class WeightsWriter:
    """Tensors follow the header without gaps, as `webnn-graph pack-weights` demands."""

    def __init__(self, output: Output, infix: str) -> None:
        self._output = output
        self._infix = infix
        self._file = output.open(f"{infix}.weights")
        self._file.write(HEADER)
        self._tensors: dict[str, Any] = {}
        self._packs = False

    def add(self, ref: str, data: TensorData) -> None:
        self._tensors[ref] = spell_descriptor(Descriptor(data.dtype, data.shape)) | {
            "byteOffset": self._file.tell(),
            "byteLength": data.nbytes,
            "layout": "row-major",
        }
        self._file.writelines(data.chunks())
        self._packs |= data.dtype.bits < 8

    def finish(self) -> None:
        manifest = {
            "format": FORMAT,
            "version": 1,
            "endianness": "little",
            "tensors": self._tensors,
        }
        text = json.dumps(manifest, indent=2) + "\n"
        self._output.open(f"{self._infix}.manifest.json").write(text.encode())
        if self._packs:
            self._output.note(
                "4-bit weights are packed two to a byte, as WebNN takes them;"
                " `webnn-graph validate` expects a byte for each"
            )
