"""Writing the figures into the docs, between the comments that mark their places."""

import os
import platform
import re
from collections.abc import Callable, Mapping
from importlib.metadata import distributions
from pathlib import Path

from benchmarks import ort_web, tables
from benchmarks.case import Failure
from benchmarks.part import TARGETS, Report

README = Path(__file__).parents[1] / "README.md"
PAGE = README.parent / "docs" / "benchmark.md"
_PACKAGES = ("pycomp", "onnxruntime", "openvino", "ncnn", "pnnx", "nncf")


def machine() -> str:
    import openvino

    processor = openvino.Core().get_property("CPU", "FULL_DEVICE_NAME").strip()
    return f"Measured on {processor}, {os.cpu_count()} cores, {platform.system()}."


def versions() -> str:
    found = [f"{name} {d.version}" for name in _PACKAGES for d in [*distributions(name=name)][:1]]
    python, web = platform.python_version(), ort_web.VERSION
    return f"Python {python}, {', '.join(found)}, onnxruntime-web {web}."


def write(part: str, report: Report) -> None:
    _edit(PAGE, part, lambda _: f"{report.markdown}\n\n{machine()}")
    _edit(PAGE, "versions", lambda _: versions())
    _edit(README, "summary", lambda table: _with_cells(table, report.headlines))


def section(text: str, name: str) -> re.Match[str] | None:
    return re.search(rf"<!-- benchmark: {name} -->\n(.*?)<!-- end -->", text, re.DOTALL)


def _edit(page: Path, name: str, change: Callable[[str], str]) -> None:
    text = page.read_text(encoding="utf-8")
    if (found := section(text, name)) is None:
        raise Failure(f"{page} needs the lines <!-- benchmark: {name} --> and <!-- end -->")
    new = f"\n{change(found[1].strip())}\n\n"
    page.write_text(text[: found.start(1)] + new + text[found.end(1) :], encoding="utf-8")


def _with_cells(table: str, cells: Mapping[tuple[str, str], str]) -> str:
    """The first cell of each row is a target's title."""
    lines = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
    heading, _, *rows = lines
    by_title = {row[0]: row for row in rows}
    for (target, column), text in cells.items():
        by_title[TARGETS[target]][heading.index(column)] = text
    return tables.table(heading, rows)
