"""Interleaving the contenders' runs on a model, so that machine noise affects them alike."""

import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any

from benchmarks.case import Case, Failure
from benchmarks.converters import Contender
from pycomp.compiler.run.runtimes import RuntimeFailure

Figures = tuple[float, ...]
Outcome = Figures | str
"""A figure for each column, or why there is none."""
Side = tuple[Callable[[Case, str, Path], Contender], str]
"""Who converts, and for which target."""


def contest(
    case: Case,
    sides: Iterable[Side],
    turns: Callable[[Any], Iterator[Figures]],
    summary: Callable[[Figures], float],
) -> dict[Side, Outcome]:
    """`turns` yields one contender's measurements round by round. `summary` reduces each column."""
    with tempfile.TemporaryDirectory() as root:
        playing = {
            (who, target): _guarded(who(case, target, Path(tempfile.mkdtemp(dir=root))), turns)
            for who, target in sides
        }
        rounds = list(zip_longest(*playing.values()))
    by_side = zip(playing, zip(*rounds, strict=True), strict=True)
    return {side: _summed_up(list(filter(None, taken)), summary) for side, taken in by_side}


def _guarded(contender: Contender, turns: Callable[[Any], Iterator[Figures]]) -> Iterator[Outcome]:
    try:
        yield from turns(contender)
    except (Failure, RuntimeFailure) as failure:
        why, *details = failure.args if isinstance(failure, Failure) else ("does not run", failure)
        last_words = " ".join(" ".join(map(str, details)).split())[-200:]
        print(f"  {contender.title}: {why}. {last_words}", file=sys.stderr)
        yield why


def _summed_up(outcomes: list[Any], summary: Callable[[Figures], float]) -> Outcome:
    if isinstance(outcomes[-1], str):
        return outcomes[-1]
    return tuple(map(summary, zip(*outcomes, strict=True)))
