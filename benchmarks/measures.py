"""What is measured, and how: pycomp and its peer take turns, so that both meet the same noise."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from benchmarks.case import Case, Failure
from benchmarks.converters import Contender, Converter, Ovc, Pnnx, Pycomp
from benchmarks.ort_web import OrtWeb
from pycomp.compiler.run.runtimes import RuntimeFailure

Figures = tuple[float, ...]
Outcome = Figures | str
"""A figure for each column, or why there is none."""
SECONDS_A_TURN = 1.0
RUNS_A_TURN = 3, 200


class Measure(NamedTuple):
    columns: tuple[str, ...]
    peers: Mapping[str, type[Contender]]
    warm_up: Callable[[Any], Callable[[], Figures]]
    """Gets a contender ready, and gives what takes its turn."""
    summary: Callable[[Figures], float]


def _converting(converter: Converter) -> Callable[[], Figures]:
    converter.convert()  # fills the caches of files and of bytecode
    return converter.convert


def _inferring(contender: Contender) -> Callable[[], Figures]:
    def run(times: int) -> float:
        with _on_one_core(contender.target == "ngraph"):
            ran = contender.run(times)
        contender.case.check(ran.outputs)
        return max(ran.seconds, 1e-5)  # a browser's clock is coarse

    contender.prepare()
    fewest, most = RUNS_A_TURN
    times = min(max(round(SECONDS_A_TURN / run(2)), fewest), most)
    return lambda: (1e3 * run(times),)


MEASURES = {
    "conversion": Measure(
        ("Seconds", "Peak MB"), {"webnn": Ovc, "ngraph": Ovc, "ncnn": Pnnx}, _converting, median
    ),
    "inference": Measure(
        ("Milliseconds",), {"webnn": OrtWeb, "ngraph": Ovc, "ncnn": Pnnx}, _inferring, min
    ),
}


def contest(measure: Measure, case: Case, target: str, turns: int) -> list[Outcome]:
    """pycomp's outcome, and then its peer's."""
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
        sides = Pycomp(case, target, Path(ours)), measure.peers[target](case, target, Path(theirs))
        rounds = zip(*(_turns(measure, side, turns) for side in sides), strict=True)
        return [_summed_up(measure, outcomes) for outcomes in zip(*rounds, strict=True)]


def _turns(measure: Measure, contender: Contender, count: int) -> Iterator[Outcome]:
    taken = 0
    try:
        take_turn = measure.warm_up(contender)
        for taken in range(count):  # noqa: B007 (read if a turn fails)
            yield take_turn()
    except (Failure, RuntimeFailure) as failure:
        why, *details = failure.args if isinstance(failure, Failure) else ("does not run", failure)
        last_words = " ".join(" ".join(map(str, details)).split())[-200:]
        print(f"  {contender.title}: {why}. {last_words}", file=sys.stderr)
        yield from [why] * (count - taken)


def _summed_up(measure: Measure, outcomes: tuple[Any, ...]) -> Outcome:
    if isinstance(outcomes[-1], str):
        return outcomes[-1]
    return tuple(map(measure.summary, zip(*outcomes, strict=True)))


@contextmanager
def _on_one_core(wanted: bool) -> Iterator[None]:
    """A runtime that starts meanwhile stays there, and sizes its pool of threads to match."""
    if not wanted or sys.platform != "linux":
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
