"""Writes the generated part of docs/ops.md: `python -m tests.conformance.table`."""

import textwrap
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import onnx

from pycomp.compiler.formats.onnx import converters
from pycomp.dialects.onnx import DIALECT, OnnxOp
from tests.conformance.cases import Case, cases_by_op

PAGE = Path(__file__).parents[2] / "docs" / "ops.md"
MARK = "<!-- The rest is written by `python -m tests.conformance.table`. -->\n"
SOURCE = f"The node tests of onnx {onnx.__version__}"
COLUMNS = {"numpy": "interpreter", "webnn": "WebNN", "ngraph": "OpenVINO", "ncnn": "ncnn"}
_CLASSLESS = """\
Any other op is the class of its name in `pycomp.dialects.onnx`. The ops below are expanded on
import, so a pattern must match their components, and a rule creates one with
[`emit_node`](writing-passes.md#any-onnx-op-by-name). The table lists the components that appear in
all, or some, of the op's node tests. `pycomp model.onnx` prints those of your own model."""


@cache
def compiling(target: str) -> dict[str, int]:
    """How many of each op's cases compile."""
    return {
        op: sum(case.compile(target)[0] is not None for case in cases)
        for op, cases in cases_by_op().items()
    }


def share(target: str) -> float:
    return sum(compiling(target).values()) / sum(map(len, cases_by_op().values()))


def classless() -> list[str]:
    """The standard ops that are imported, but have no class."""
    names = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    names -= {op.name.partition(".")[2] for op in DIALECT.operations}
    return sorted(op for op in names if converters.find("", op) or _imports(op))


@cache
def _imports(op: str) -> list[set[str]]:
    """The classes of the ops that each of its cases is imported as."""
    cases = cases_by_op().get(op, ())
    forms = _forms(cases)
    return forms if any(forms) else _forms(map(_with_inputs_for_constants, cases)) or forms


def _forms(cases: Iterable[Case]) -> list[set[str]]:
    modules = (case.compile("numpy")[0] for case in cases)
    return [
        {type(each).__name__ for each in module.walk() if isinstance(each, OnnxOp)} - {"Constant"}
        for module in modules
        if module
    ]


def _with_inputs_for_constants(case: Case) -> Case:
    """So that the node does not fold away."""
    (model := onnx.ModelProto()).CopyFrom(case.model)
    for each in model.graph.initializer:
        port = onnx.helper.make_tensor_value_info(each.name, each.data_type, each.dims)
        model.graph.input.append(port)
    del model.graph.initializer[:]
    return case._replace(model=model)


def _becomes(op: str) -> str:
    if not (forms := _imports(op)):
        return ""
    always = set.intersection(*forms)
    parts = [", ".join(sorted(always))] if always else []
    if others := set.union(*forms) - always:
        parts.append(f"some: {', '.join(sorted(others))}")
    return "; ".join(parts) or "no op: an input or a constant"


def _without_a_class() -> list[str]:
    return [
        "## Ops without a class",
        _CLASSLESS,
        "\n".join(
            ["| op | becomes |", "| --- | --- |"]
            + [f"| {op} | {_becomes(op)} |" for op in classless() if _becomes(op)]
        ),
        _listed(
            "With no such test:",
            (op for op in classless() if not _becomes(op)),
        ),
    ]


def page() -> str:
    """The page as it should be."""
    rows = [["op", "tests", *COLUMNS.values()], ["---"] * (len(COLUMNS) + 2)]
    for op, cases in cases_by_op().items():
        words = {len(cases): "all", 0: "none"}
        counts = (compiling(target)[op] for target in COLUMNS)
        rows.append([op, str(len(cases)), *(words.get(count, str(count)) for count in counts)])
    untested = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    untested -= cases_by_op().keys()
    known = {op for op in untested if converters.find("", op)}
    converters.find("com.microsoft", "")  # loads every family
    microsoft = (op for domain, op in converters._converters if domain == "com.microsoft")
    parts = [
        "## Standard ops",
        f"{SOURCE}, and how many of them compile:",
        "\n".join(f"| {' | '.join(row)} |" for row in rows),
        _listed("Supported, with no such test:", known),
        _listed("Refused:", untested - known),
        *_without_a_class(),
        "## com.microsoft",
        _listed("These become standard ops on import, and compile where those do:", microsoft),
    ]
    return PAGE.read_text().partition(MARK)[0] + MARK + "\n" + "\n\n".join(parts) + "\n"


def _listed(lead: str, names: Iterable[str]) -> str:
    return textwrap.fill(f"{lead} {', '.join(sorted(names))}.", 100)


if __name__ == "__main__":
    PAGE.write_text(page())
