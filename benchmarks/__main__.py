"""Time pycomp beside each runtime's own converter, and print the tables as Markdown."""

import argparse
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks import report
from benchmarks.case import Case, Failure
from benchmarks.catalog import public_models
from benchmarks.measures import MEASURES, contest
from pycomp.dialects.core import CompileError
from pycomp.dialects.core.errors import collect_warnings
from tests import chromium

TARGETS = {"webnn": "WebNN", "ngraph": "OpenVINO", "ncnn": "ncnn"}


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "choices",
        nargs="*",
        metavar="CHOICE",
        help=f"measures ({', '.join(MEASURES)}) and targets ({', '.join(TARGETS)}); by default all",
    )
    parser.add_argument("--only", default="", metavar="REGEX", help="models whose names match")
    parser.add_argument(
        "--models",
        type=Path,
        metavar="DIR",
        help="use DIR/NAME/model.onnx, and inputs.npz beside it, instead of the public models",
    )
    parser.add_argument("--turns", type=int, default=3, help="turns for each side (default: 3)")
    options = parser.parse_args(arguments)
    if unknown := [word for word in options.choices if word not in MEASURES | TARGETS]:
        parser.error(f"{unknown[0]!r} is none of {', '.join(MEASURES | TARGETS)}")
    if options.turns < 1:
        parser.error("--turns must be at least 1")
    try:
        options.only = re.compile(options.only)
    except re.error as error:
        parser.error(f"--only is no regular expression: {error}")
    return options


def load_cases(models: Path | None, only: re.Pattern[str]) -> list[Case]:
    if models is None:
        folders = list(public_models(only))
    else:
        found = (path.parent for path in sorted(models.glob("*/model.onnx")))
        folders = [folder for folder in found if only.search(folder.name)]
    if not folders:
        raise Failure(f"no model in {models or 'the catalogue'} matches {only.pattern!r}")
    with collect_warnings():
        return [Case(folder) for folder in folders]


def run(options: argparse.Namespace) -> None:
    measures, targets = (
        [name for name in names if name in options.choices] or list(names)
        for names in (MEASURES, TARGETS)
    )
    cases = load_cases(options.models, options.only)
    if "inference" in measures and "webnn" in targets:
        chromium.provide()
    print(report.hardware())
    for name in measures:
        for target in targets:
            measure, results = MEASURES[name], {}
            for case in cases:
                print(f"{name}, {target}: {case.name}", file=sys.stderr)
                results[case.name] = contest(measure, case, target, options.turns)
            print(f"\n### {name.capitalize()}: {TARGETS[target]}\n")
            print(report.table(measure.columns, measure.peers[target].title, results), flush=True)


def main(arguments: Sequence[str] | None = None) -> None:
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # its time would count against ovc
    try:
        run(parse(arguments))
    except (Failure, CompileError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
