"""Measure pycomp beside each runtime's own converter, and print the tables as Markdown."""

import argparse
import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks import conversion, coverage, generation, inference, pages, quantization
from benchmarks.case import Failure
from benchmarks.part import TARGETS, Report, Selection
from pycomp.dialects.core import CompileError

PARTS: dict[str, Callable[[Selection], Report]] = {
    "conversion": conversion.measure,
    "inference": inference.measure,
    "generation": generation.measure,
    "quantization": quantization.measure,
    "coverage": coverage.measure,
}
"""Each has a section of docs/benchmark.md, between two comments that bear its name."""


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "choices",
        nargs="*",
        metavar="CHOICE",
        help=f"parts ({', '.join(PARTS)}) and targets ({', '.join(TARGETS)}); by default all",
    )
    parser.add_argument("--only", default="", metavar="REGEX", help="models whose names match")
    parser.add_argument(
        "--models",
        type=Path,
        metavar="DIR",
        help="use DIR/NAME/model.onnx, and inputs.npz beside it, instead of the public models",
    )
    parser.add_argument("--turns", type=int, default=3, help="turns for each side (default: 3)")
    parser.add_argument(
        "--write", action="store_true", help="put the figures in docs/benchmark.md and the README"
    )
    options = parser.parse_args(arguments)
    if unknown := [word for word in options.choices if word not in PARTS | TARGETS]:
        parser.error(f"{unknown[0]!r} is none of {', '.join(PARTS | TARGETS)}")
    if options.turns < 1:
        parser.error("--turns must be at least 1")
    if options.write and (options.only or options.models or TARGETS.keys() & options.choices):
        parser.error("--write takes whole parts: leave out the targets, --only and --models")
    try:
        options.only = re.compile(options.only)
    except re.error as error:
        parser.error(f"--only is no regular expression: {error}")
    return options


def run(options: argparse.Namespace) -> None:
    parts, targets = (
        [name for name in names if name in options.choices] or list(names)
        for names in (PARTS, TARGETS)
    )
    selection = Selection(targets, options.only, options.models, options.turns)
    print(pages.machine(), pages.versions())
    for name in parts:
        report = PARTS[name](selection)
        print(f"\n## {name.capitalize()}\n\n{report.markdown}", flush=True)
        if options.write:
            pages.write(name, report)


def main(arguments: Sequence[str] | None = None) -> None:
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # its time would count against ovc
    try:
        run(parse(arguments))
    except (Failure, CompileError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
