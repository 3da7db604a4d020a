"""The time and the peak memory of a converter's whole process."""

import sys
from collections.abc import Iterator
from functools import partial
from statistics import median

from benchmarks import tables
from benchmarks.contest import Figures, Side, contest
from benchmarks.converters import Converter, Ovc, Pnnx, Pycomp
from benchmarks.part import TARGETS, Report, Selection

PEERS: dict[str, Side] = {
    "webnn": (Ovc, "ngraph"),  # onnxruntime-web converts nothing ahead of time
    "ngraph": (Ovc, "ngraph"),
    "ncnn": (Pnnx, "ncnn"),
}
LONG_SECONDS = 5
"""A conversion that takes longer is not repeated: noise and cold caches hardly change it."""


def measure(selection: Selection) -> Report:
    pairs = {target: ((Pycomp, target), PEERS[target]) for target in selection.targets}
    sides = dict.fromkeys(side for pair in pairs.values() for side in pair)
    outcomes = {}
    for case in selection.cases:
        print(f"conversion: {case.name}", file=sys.stderr)
        outcomes[case.name] = contest(case, sides, partial(_turns, selection.turns), median)

    sections, headlines = [], {}
    for target, (ours, theirs) in pairs.items():
        results = {name: (each[ours], each[theirs]) for name, each in outcomes.items()}
        peer = theirs[0].title
        table = tables.comparison(["Seconds", "Peak MB"], peer, {"All": results})
        sections.append(f"### Converting for {TARGETS[target]}\n\n{table}")
        for column, heading in enumerate(["Time to convert", "Memory to convert"]):
            headlines[target, heading] = tables.headline(results, peer, column)
    return Report("\n\n".join(sections), headlines)


def _turns(count: int, converter: Converter) -> Iterator[Figures]:
    for _ in range(count):
        yield (cost := converter.convert())
        if cost.seconds > LONG_SECONDS:
            return
