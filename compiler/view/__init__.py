"""Graphs as one HTML page that needs nothing else."""

import html
import json
from collections.abc import Sequence
from pathlib import Path
from string import Template

from pycomp.compiler.view.graph import Picture, mark_quantized, mark_refused, name_values, picture

__all__ = ["Picture", "mark_quantized", "mark_refused", "name_values", "page", "picture"]

_SCRIPTS = (
    "dagre.min.js",
    "layout.js",
    "gestures.js",
    "pane.js",
    "details.js",
    "search.js",
    "viewer.js",
)


def page(title: str, pictures: Sequence[Picture]) -> str:
    """The graphs side by side. Ops that share an ONNX node are linked."""
    data = json.dumps(pictures, separators=(",", ":")).replace("<", "\\u003c")
    return Template(_asset("page.html")).substitute(
        title=html.escape(title),
        style=_asset("page.css"),
        data=data,
        licence=_asset("dagre.LICENSE.txt"),
        scripts="\n".join(f"<script>\n{_asset(name)}</script>" for name in _SCRIPTS),
    )


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")
