"""Printing a command's warnings and refusals."""

import argparse
import sys
from collections.abc import Callable

from pycomp.dialects.core import CompileError, Diagnostic
from pycomp.dialects.core.errors import collect_warnings


def reporting(command: Callable[[argparse.Namespace], int], args: argparse.Namespace) -> int:
    with collect_warnings() as warnings:
        args.flush_warnings = lambda: _flush(warnings)
        try:
            return command(args)
        except CompileError as error:
            from pycomp.compiler.cli import diagnostics

            _flush(warnings)
            model = getattr(args, "model", "")
            inputs = getattr(args, "inputs_declared", {})
            load_again = getattr(args, "load_again", None)
            print(diagnostics.report(error.diagnostics, model, inputs, load_again), file=sys.stderr)
            return 1
        finally:
            _flush(warnings)


def _flush(warnings: list[Diagnostic]) -> None:
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)
    warnings.clear()
