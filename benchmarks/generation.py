"""Generating text with `--decoder`, beside onnxruntime and optimum-intel's own export."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

import pycomp
from benchmarks import generating, tables
from benchmarks.case import Failure
from benchmarks.chat_models import EXPORTS, OPTIMUM_INTEL, exported
from benchmarks.contest import Figures, Outcome
from benchmarks.converters import STOPWATCH, TIMEOUT_SECONDS
from benchmarks.part import TARGETS, Report, Selection

TOLERANCE = 0.15
"""The RMS error allowed, over the logits' standard deviation. Rounding passes; a wrong model fails.
"""
COLUMNS = (
    *(f"Tokens/s after {context}" for context in generating.CONTEXTS),
    f"Seconds to the first token after {generating.CONTEXTS[-1]}",
    "Peak MB",
)


class Side(NamedTuple):
    title: str
    runtime: str
    folder: Path


def measure(selection: Selection) -> Report:
    targets = [target for target in selection.targets if target in generating.RUNTIMES]
    names = list(filter(selection.only.search, EXPORTS))
    if not targets or not names or selection.models:
        return Report(f"This part measures only {' and '.join(EXPORTS)}, on OpenVINO and ncnn.")
    rows = []
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            sides = list(_sides(name, targets, Path(scratch)))
            for side, outcome in contest(sides, selection.turns).items():
                cells = [outcome] if isinstance(outcome, str) else list(map(tables.figure, outcome))
                rows.append([f"{name}: {side.title}", *cells, *[""] * (len(COLUMNS) - len(cells))])
    return Report(tables.table(["Model and runtime", *COLUMNS], rows))


def _sides(name: str, targets: list[str], scratch: Path) -> Iterator[Side]:
    source, is_quantized = exported(name, EXPORTS[name]), "int4" in name
    yield Side("onnxruntime", "onnx", source)
    if "ngraph" in targets and not is_quantized:
        yield Side("optimum-intel on OpenVINO", "ngraph", exported(f"{name}-intel", OPTIMUM_INTEL))
    for target in targets:
        model, pipeline = source / "model.onnx", f"onnx-to-{target}"
        pycomp.compile(model, pipeline, scratch, decoder=True, int8=is_quantized)
        yield Side(f"pycomp on {TARGETS[target]}", target, scratch)


def contest(sides: list[Side], turns: int) -> dict[Side, Outcome]:
    """The median of each column. The first side's logits are the expected ones."""
    taken: dict[Side, list[Figures]] = {side: [] for side in sides}
    failed: dict[Side, Outcome] = {}
    expected = None
    for side in sides * turns:
        if side in failed:
            continue
        print(f"generation: {side.title}", file=sys.stderr)
        if (turn := _turn(side)) is None:
            if expected is None:
                raise Failure(f"{side.title} does not run {side.folder}")
            failed[side] = "does not run"
            continue
        figures, logits = turn
        expected = logits if expected is None else expected
        taken[side].append(figures)
        if not np.sqrt(np.mean((logits - expected) ** 2)) <= TOLERANCE * expected.std():
            failed[side] = "wrong result"
    return {side: tuple(map(median, zip(*taken[side], strict=True))) for side in sides} | failed


def _turn(side: Side) -> tuple[Figures, np.ndarray] | None:
    """In a process of its own, so that the peak is the runtime's."""
    with tempfile.TemporaryDirectory() as scratch:
        results = Path(scratch, "results.npz")
        command = [sys.executable, "-m", generating.__name__, side.runtime, side.folder, results]
        ran = subprocess.run(
            [*STOPWATCH, str(TIMEOUT_SECONDS), *command],
            cwd=Path(__file__).parents[1],
            stdout=subprocess.PIPE,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # numpy's idle threads spin
        )
        if ran.returncode:
            return None
        with np.load(results) as saved:
            return (*saved["figures"], int(ran.stdout.split()[1]) / 1e6), saved["logits"]
