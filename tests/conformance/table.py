"""Writes the generated part of docs/ops.md: `python -m tests.conformance.table`."""

import textwrap
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import onnx

from pycomp.compiler.formats.onnx import converters
from tests.conformance.cases import cases_by_op

PAGE = Path(__file__).parents[2] / "docs" / "ops.md"
MARK = "<!-- The rest is written by `python -m tests.conformance.table`. -->\n"
SOURCE = f"The node tests of onnx {onnx.__version__}"
COLUMNS = {"numpy": "interpreter", "webnn": "WebNN", "ngraph": "OpenVINO", "ncnn": "ncnn"}
_RANDOM = ("Random", "Multinomial")


@cache
def compiling(target: str) -> dict[str, int]:
    """How many of each op's cases compile."""
    return {
        op: sum(case.compile(target)[0] is not None for case in cases)
        for op, cases in cases_by_op().items()
    }


def share(target: str) -> float:
    return sum(compiling(target).values()) / sum(map(len, cases_by_op().values()))


def page() -> str:
    """The page as it should be."""
    rows = [["op", "tests", *COLUMNS.values()], ["---"] * (len(COLUMNS) + 2)]
    total = sum(map(len, cases_by_op().values()))
    rows.append(["**all ops**", str(total), *(f"{share(target):.1%}" for target in COLUMNS)])
    for op, cases in cases_by_op().items():
        words = {len(cases): "all", 0: "none"}
        counts = (compiling(target)[op] for target in COLUMNS)
        rows.append([op, str(len(cases)), *(words.get(count, str(count)) for count in counts)])
    untested = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    untested -= cases_by_op().keys()
    known = {op for op in untested if converters.find("", op) and not op.startswith(_RANDOM)}
    converters.find("com.microsoft", "")  # loads every family
    microsoft = (op for domain, op in converters._converters if domain == "com.microsoft")
    parts = [
        "## Standard ops",
        f"{SOURCE}, and how many of them compile:",
        "\n".join(f"| {' | '.join(row)} |" for row in rows),
        _listed("Supported, with no such test:", known),
        _listed("Refused:", untested - known),
        "## com.microsoft",
        _listed("These become standard ops on import, and compile where those do:", microsoft),
    ]
    return PAGE.read_text().partition(MARK)[0] + MARK + "\n" + "\n\n".join(parts) + "\n"


def _listed(lead: str, names: Iterable[str]) -> str:
    return textwrap.fill(f"{lead} {', '.join(sorted(names))}.", 100)


if __name__ == "__main__":
    PAGE.write_text(page())
