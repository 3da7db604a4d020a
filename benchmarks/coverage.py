"""How many of ONNX's own node tests come out right on each runtime."""

import sys
from collections import Counter

from benchmarks import tables
from benchmarks.case import Failure
from benchmarks.part import TARGETS, Report, Selection
from pycomp.compiler.run.runtimes import RuntimeFailure, require_runtime
from tests import chromium
from tests.conformance.cases import Case, cases_by_op

VERDICTS = ("right", "refused", "narrowed", "wrong", "does not run")


def measure(selection: Selection) -> Report:
    by_op = cases_by_op()
    cases = [case for each in by_op.values() for case in each if selection.only.search(case.name)]
    if not cases:
        raise Failure(f"no node test matches {selection.only.pattern!r}")
    rows, headlines = [], {}
    for target in selection.targets:
        print(f"coverage: {target}", file=sys.stderr)
        require_runtime(target)
        if target == "webnn":
            chromium.provide()
        counts = Counter(_verdict(case, target) for case in cases)
        headlines[target, "Coverage"] = share = f"{counts['right'] / len(cases):.1%}"
        rows.append([f"pycomp on {TARGETS[target]}", share, *(str(counts[v]) for v in VERDICTS)])
    heading = [f"{len(cases)} node tests", "Coverage", *map(str.capitalize, VERDICTS)]
    return Report(tables.table(heading, rows), headlines)


def _verdict(case: Case, target: str) -> str:
    try:
        return case.verdict(target)[0]
    except RuntimeFailure:
        return "does not run"
