"""The time that a converted model takes to run."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from benchmarks import tables
from benchmarks.contest import Figures, Outcome, contest
from benchmarks.converters import Contender, Ovc, Pnnx, Pycomp
from benchmarks.ort_web import OrtWeb
from benchmarks.part import TARGETS, Report, Selection
from tests import chromium

PEERS: dict[str, type[Contender]] = {"webnn": OrtWeb, "ngraph": Ovc, "ncnn": Pnnx}
SECONDS_A_TURN = 0.4
FEWEST_RUNS, MOST_RUNS = 2, 200


def measure(selection: Selection) -> Report:
    sections, headlines = [], {}
    for target in selection.targets:
        if target == "webnn":
            chromium.provide()
        peer = PEERS[target]
        groups: dict[str, dict[str, tuple[Outcome, Outcome]]] = {"Float32": {}, "Quantized": {}}
        for case in selection.cases:
            print(f"inference, {target}: {case.name}", file=sys.stderr)
            sides = (Pycomp, target), (peer, target)
            ours, theirs = contest(case, sides, partial(_turns, selection.turns), min).values()
            groups["Quantized" if case.is_quantized else "Float32"][case.name] = ours, theirs
        table = tables.comparison(["Milliseconds"], peer.title, groups)
        sections.append(f"### Running on {TARGETS[target]}\n\n{table}")
        for group, results in groups.items():
            headlines[target, f"Time to run: {group.lower()}"] = tables.headline(
                results, peer.title
            )
    return Report("\n\n".join(sections), headlines)


def _turns(count: int, contender: Contender) -> Iterator[Figures]:
    contender.prepare()
    runs = FEWEST_RUNS
    for _ in range(count):
        with on_one_core(contender.target == "ngraph"):
            ran = contender.run(runs)
        contender.case.check(ran.outputs)
        runs = min(max(round(SECONDS_A_TURN / ran.seconds), FEWEST_RUNS), MOST_RUNS)
        yield (1e3 * ran.seconds,)


@contextmanager
def on_one_core(wanted: bool) -> Iterator[None]:
    """Pin this process to one core. A runtime started here inherits that, and uses one thread."""
    if not wanted or sys.platform != "linux":
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
