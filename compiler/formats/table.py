"""The formats that hold IR. Any file of another suffix is taken for ONNX.

The command line reads this table before its arguments, so each format is imported on first use.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from pycomp.compiler.plugins.extensions import Extensions
    from pycomp.dialects.core import Output


class Format(NamedTuple):
    suffix: str
    read: Callable[[Path, Extensions], ModuleOp]
    write: Callable[[ModuleOp, Output], None]
    dialect: str | None = None
    """The only dialect that it holds, if it cannot hold all."""
    adaptation: str = ""
    """The pipeline that a graph of this format needs before it becomes its target's files."""


def _read_mlir(path: Path, extensions: Extensions) -> ModuleOp:
    from pycomp.compiler.formats import mlir

    text = path.read_text(encoding="utf-8")
    return mlir.parse_with_plugins(text, str(path), path.parent, extensions)


def _write_mlir(module: ModuleOp, output: Output, *, generic: bool = False) -> None:
    from pycomp.compiler.formats import mlir

    mlir.save(module, output, generic=generic)


def _read_webnn_graph(path: Path, extensions: Extensions) -> ModuleOp:
    from pycomp.compiler.formats import webnn_graph

    return webnn_graph.read(path)


def _write_webnn_graph(module: ModuleOp, output: Output, *, as_json: bool) -> None:
    from pycomp.compiler.formats import webnn_graph

    webnn_graph.write(module, output, as_json=as_json)


def _webnn_graph(suffix: str) -> Format:
    write = partial(_write_webnn_graph, as_json=suffix == ".json")
    return Format(suffix, _read_webnn_graph, write, "webnn", "adapt-to-browser")


FORMATS = {
    "mlir": Format(".mlir", _read_mlir, _write_mlir),
    "mlir-generic": Format(".mlir", _read_mlir, partial(_write_mlir, generic=True)),
    "webnn": _webnn_graph(".webnn"),
    "webnn-json": _webnn_graph(".json"),
}
"""By their names for `--emit`."""


def format_of(path: Path) -> Format | None:
    return next((each for each in FORMATS.values() if each.suffix == path.suffix.lower()), None)
