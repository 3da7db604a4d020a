"""The `pycomp` command. Nothing heavy is imported until the arguments have been read."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import pycomp
from pycomp.compiler.cli.startup import (
    lazy_dataclass_methods,
    use_one_blas_thread,
    without_garbage_collection,
)
from pycomp.compiler.termination import unwinding_on_termination

_COMMANDS = {
    "validate": "report every fault of a model",
    "run": "compute a model's outputs",
    "inspect": "summarize a model, and show which targets can compile it",
    "view": "draw a graph as an HTML page",
    "list": "list the pipelines, the passes and each target's ops",
}
_REFUSED, _BUG, _INTERRUPTED, _PIPE_CLOSED = 1, 70, 130, 141


@unwinding_on_termination()
@without_garbage_collection()
@lazy_dataclass_methods()
def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and give its exit status. It can be called many times in one process."""
    for stream in sys.stdin, sys.stdout:  # textual IR is UTF-8 in any locale
        if isinstance(stream, io.TextIOWrapper) and stream.encoding != "utf-8":
            stream.reconfigure(encoding="utf-8")
    words = [*(sys.argv[1:] if argv is None else argv)]
    name = words.pop(0) if words and words[0] in _COMMANDS else "compile"
    try:
        command = import_module(f"{__name__}.{name}")
        parser = _parser(name, command.__doc__ or "")
        command.add_arguments(parser)
        if name == "compile" and words and (meant := _mistyped_command(words[0])):
            parser.error(f"{words[0]!r} is no file and no command; did you mean {meant!r}?")
        args = parser.parse_args(words)
        args.parser = parser
        if not getattr(args, "calibration", None):  # only calibration multiplies large matrices
            use_one_blas_thread()
        from pycomp.compiler.cli.reporting import reporting

        status = reporting(command.run, args)
        sys.stdout.flush()
        return status
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else _REFUSED
    except KeyboardInterrupt:
        print("pycomp: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exiting fails too
        return _PIPE_CLOSED
    except Exception:
        import traceback

        traceback.print_exc()
        print("pycomp: this is a bug in pycomp; please report it", file=sys.stderr)
        return _BUG


def _mistyped_command(word: str) -> str | None:
    if not word.isalpha() or Path(word).exists():
        return None
    import difflib

    return next(iter(difflib.get_close_matches(word, _COMMANDS)), None)


def _parser(name: str, description: str) -> argparse.ArgumentParser:
    others = "".join(f"\n  pycomp {each:9} {what}" for each, what in _COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="pycomp" if name == "compile" else f"pycomp {name}",
        description=description,
        epilog=f"other commands, each with its own --help:{others}" if name == "compile" else None,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    if name == "compile":
        parser.usage = "pycomp MODEL [--pipeline PASSES] [-o DIR] [options], or pycomp --help"
        parser.add_argument("--version", action="version", version=f"pycomp {pycomp.__version__}")
    return parser
