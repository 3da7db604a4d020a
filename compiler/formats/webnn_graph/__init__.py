"""The text and JSON graphs of webnn-graph (https://github.com/rustnn/webnn-graph), both ways."""

from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from pycomp.compiler.formats.webnn_graph import json_format, text_format
from pycomp.compiler.formats.webnn_graph.exporter import export_graph
from pycomp.compiler.formats.webnn_graph.importer import import_graph
from pycomp.compiler.formats.webnn_graph.weights import WeightsReader, WeightsWriter
from pycomp.dialects.core import Output

__all__ = ["read", "write"]

INFIX = ".graph"
"""webnn-graph pairs files by their stem, and `STEM.weights` is the JavaScript module's."""


def read(path: Path) -> ModuleOp:
    """A `.webnn` or `.json` graph as a program in the `webnn` dialect."""
    form = json_format if path.suffix.lower() == ".json" else text_format
    return import_graph(form.read(path), WeightsReader(path))


def write(module: ModuleOp, output: Output, *, as_json: bool) -> None:
    """Write `STEM.graph.webnn` or `STEM.graph.json`, with the weights and their manifest."""
    infix = "" if output.stem.endswith(INFIX) else INFIX
    weights = WeightsWriter(output, infix)
    graph = export_graph(module, weights, output)
    weights.finish()
    form, suffix = (json_format, ".json") if as_json else (text_format, ".webnn")
    output.open(infix + suffix).write(form.spell(graph).encode())
