"""How many of ONNX's own node tests come out right on each runtime."""

import multiprocessing
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from functools import cache
from io import BytesIO
from typing import Any

import numpy as np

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
        cells = _cells(Counter(_our_verdict(case, target) for case in cases))
        headlines[target, "Coverage"] = cells[0]
        rows.append([f"pycomp on {TARGETS[target]}", *cells])
        if target == "ngraph":
            rows.append([f"ovc on {TARGETS[target]}", *_cells(Counter(_ovc_verdicts(cases)))])
    heading = [f"{len(cases)} node tests", "Coverage", *map(str.capitalize, VERDICTS)]
    return Report(tables.table(heading, rows), headlines)


def _cells(counts: Counter[str]) -> list[str]:
    return [f"{counts['right'] / counts.total():.1%}", *(str(counts[each]) for each in VERDICTS)]


def _our_verdict(case: Case, target: str) -> str:
    try:
        return case.verdict(target)[0]
    except RuntimeFailure:
        return "does not run"


def _ovc_verdicts(cases: Sequence[Case]) -> Iterator[str]:
    """In a process of its own, which is started again whenever a model kills it."""
    waiting = iter(cases)
    while True:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
            try:
                yield from (worker.submit(_ovc_verdict, case).result() for case in waiting)
                return
            except BrokenProcessPool:
                yield "does not run"


def _ovc_verdict(case: Case) -> str:
    import openvino

    try:
        model = openvino.convert_model(BytesIO(case.model.SerializeToString()))
    except Exception:
        return "refused"
    try:
        compiled = _core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        results = compiled(list(map(np.array, case.inputs.values())))
    except RuntimeError:
        return "does not run"
    if not case.fault(results.to_tuple()):
        return "right"
    return "narrowed" if case.needs_wide_types() else "wrong"


@cache
def _core() -> Any:
    import openvino

    return openvino.Core()
