"""`--split-input-file`: each section of a text is a program of its own."""

import argparse
import sys
from functools import partial
from pathlib import Path

from pycomp.compiler import api, read
from pycomp.compiler.cli import program
from pycomp.compiler.cli.reporting import reporting
from pycomp.compiler.formats.mlir import sections


def run(args: argparse.Namespace) -> int:
    """A refused section prints nothing, and the others still run."""
    if args.output or (args.model != "-" and Path(args.model).suffix.lower() != ".mlir"):
        args.parser.error("--split-input-file reads textual IR and prints it: it takes no -o")
    text = program.standard_input() if args.model == "-" else read.read_text(Path(args.model))
    program.extensions(args)  # a plugin that fails to load is reported once
    statuses: list[int] = []
    for section in [*filter(sections.holds_ir, sections.split(text))] or [text]:
        if statuses:
            print(sections.SEPARATOR)
        statuses.append(reporting(partial(_compile, section), args))
    return max(statuses)


def _compile(section: str, args: argparse.Namespace) -> int:
    name, folder = ("<stdin>", None) if args.model == "-" else (args.model, Path(args.model).parent)
    options = program.import_options(args)
    module = read.parse(section, name, folder, options, program.extensions(args))
    program.transform(args, module)
    sys.stdout.write(api.to_text(module, generic=args.print_op_generic))
    return 0
