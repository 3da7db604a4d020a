"""What quantizing costs and saves, beside NNCF and ncnn's own tools."""

import sys
from collections.abc import Iterator
from functools import partial

from benchmarks import tables
from benchmarks.case import arrays_for
from benchmarks.catalog import fetched
from benchmarks.contest import Figures, Outcome, contest
from benchmarks.inference import on_one_core
from benchmarks.part import TARGETS, Report, Selection
from benchmarks.quantizers import NcnnTools, Nncf, PycompQuantizer, Quantizer, SampledCase
from benchmarks.samples import SAMPLES
from pycomp.compiler.run.runtimes import run_steps

PEERS: dict[str, type[Quantizer]] = {"ngraph": Nncf, "ncnn": NcnnTools}
WEIGHT_FILES = {"ngraph": "model.bin", "ncnn": "model.ncnn.bin"}
COLUMNS = ("Error", "Time over float32's", "Size over float32's", "Seconds to quantize")
RUNS_A_TURN = 5


def measure(selection: Selection) -> Report:
    targets = [target for target in selection.targets if target in PEERS]
    cases = list(_cases(selection)) if targets else []
    if not cases:
        models = f"{', '.join(SAMPLES)} and models with calibration.npz and trial.npz"
        return Report(f"This part measures only {models}, on OpenVINO and ncnn.")
    sections = []
    for target in targets:
        rows = [row for case in cases for row in _rows(case, target, selection.turns)]
        table = tables.table(["Model and quantizer", *COLUMNS], rows)
        sections.append(f"### Quantizing for {TARGETS[target]}\n\n{table}")
    return Report("\n\n".join(sections))


def _cases(selection: Selection) -> Iterator[SampledCase]:
    if selection.models is None:
        for name in filter(selection.only.search, SAMPLES):
            yield SampledCase(fetched(name), *SAMPLES[name]())
        return
    for case in selection.cases:
        files = [case.path.with_name(name) for name in ("calibration.npz", "trial.npz")]
        if all(file.exists() for file in files):
            stacks = (list(arrays_for(list(case.inputs), file).values()) for file in files)
            yield SampledCase(case.path.parent, *stacks)


def _rows(case: SampledCase, target: str, turns: int) -> Iterator[list[str]]:
    print(f"quantization, {target}: {case.name}", file=sys.stderr)
    modes = ["int8"]
    if case.is_transformer and target == "ngraph":
        modes += ["int8 weights", "int4 weights"]
    entries = [(who, mode) for mode in modes for who in (PycompQuantizer, PEERS[target])]
    sides = [(partial(who, mode=m), target) for who, m in [(PycompQuantizer, "float32"), *entries]]
    plain, *outcomes = contest(case, sides, partial(_turns, turns), min).values()
    for (who, mode), outcome in zip(entries, outcomes, strict=True):
        cells = _cells(outcome, plain)
        yield [f"{case.name}, {mode}: {who.title}", *cells, *[""] * (len(COLUMNS) - len(cells))]


def _turns(count: int, quantizer: Quantizer) -> Iterator[Figures]:
    quantizer.prepare()
    case, target, folder = quantizer.case, quantizer.target, quantizer.folder
    size = (folder / WEIGHT_FILES[target]).stat().st_size
    with on_one_core(target == "ngraph"):
        error = case.error(run_steps(target, folder, "model", case.trial).outputs)
    for _ in range(count):
        with on_one_core(target == "ngraph"):
            ran = quantizer.run(RUNS_A_TURN)
        yield error, ran.seconds, size, quantizer.seconds


def _cells(outcome: Outcome, plain: Outcome) -> list[str]:
    if isinstance(outcome, str):
        return [outcome]
    error, time, size, seconds = outcome
    if isinstance(plain, str):
        shares = [f"float32 {plain}", ""]
    else:
        shares = [f"{time / plain[1]:.2f}", f"{size / plain[2]:.2f}"]
    return [f"{error:.3f}", *shares, tables.figure(seconds)]
