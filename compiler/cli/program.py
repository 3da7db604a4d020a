"""The program that a command line chooses."""

import argparse
import json
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from pycomp.compiler import api, pass_manager
from pycomp.compiler import read as loading
from pycomp.compiler.cli.progress import progress
from pycomp.compiler.formats.onnx.load import ImportOptions
from pycomp.compiler.plugins import Extensions
from pycomp.compiler.sizes import Binding, Size
from pycomp.dialects.core import CompileError, Diagnostic, program
from pycomp.dialects.core.suggestions import unknown_name
from pycomp.passes.rewrite import Pipeline

T = TypeVar("T")


def extensions(args: argparse.Namespace) -> Extensions:
    """The plugins, loaded once for the command."""
    if "extensions" not in args:
        args.extensions = api.load_plugins(args.plugin)
    return args.extensions


def import_options(
    args: argparse.Namespace, shapes: Mapping[str, Sequence[Size]] | None = None
) -> ImportOptions:
    """`shapes` are those of given arrays. Flags come first."""
    flagged = _once("--input-shape", args.input_shape)
    filed = _read_dims(args.override_dims_file) if args.override_dims_file else {}
    binding = Binding(
        flagged if "" in flagged else {**(shapes or {}), **flagged},
        _once("--override-dim", args.override_dim),
        filed,
    )
    return ImportOptions(binding, args.start_at, args.stop_at)


def load(args: argparse.Namespace, shapes: Mapping[str, Sequence[Size]] | None = None) -> ModuleOp:
    options = import_options(args, shapes)
    if args.model == "-":
        try:
            text = sys.stdin.read()
        except UnicodeDecodeError:
            raise CompileError("standard input must be textual IR; name a model's file") from None
        module = loading.parse(text, "<stdin>", None, options, extensions(args))
    else:
        module = loading.load(args.model, options, extensions(args))
    args.inputs_declared = {port.name: port.onnx_type for port in program.inputs(module)}
    return module


def transform(args: argparse.Namespace, module: ModuleOp) -> None:
    """Run the pipeline, with the debugging that the options ask for."""
    passes = pass_manager.parse(args.pipeline, extensions(args))
    ends = {each.name: _steps(each) for each in passes}
    names = [*ends, *(name for steps in ends.values() for name in steps)]
    if missing := [name for name in args.print_after if name not in names]:
        raise CompileError(*(unknown_name("pass in the pipeline named", n, names) for n in missing))
    shown = {ends[name][-1] if name in ends else name for name in args.print_after}
    times: list[tuple[str, float]] = []
    with progress("compiling", sum(map(len, ends.values()))) as advance:
        started = time.perf_counter()

        def after_pass(name: str, module: ModuleOp) -> None:
            nonlocal started
            times.append((name, time.perf_counter() - started))
            if args.print_after_all or name in shown:
                print(f"// -----// IR Dump After {name} //----- //", file=sys.stderr)
                print(api.to_text(module), file=sys.stderr)
            if args.verify_each:
                pass_manager.verify_after(name, module)
            advance()
            started = time.perf_counter()

        api.run_passes(
            module,
            passes,
            plugins=extensions(args),
            weights=args.weights,
            int8=args.int8,
            strict=args.strict,
            after_pass=after_pass,
        )
    if args.time_passes:
        total = sum(seconds for _, seconds in times)
        for name, seconds in [*times, ("total", total)]:
            print(f"{seconds:8.3f} s {seconds / (total or 1):6.1%}  {name}", file=sys.stderr)


def _steps(each: ModulePass) -> list[str]:
    return [step.name for step in (each.steps() if isinstance(each, Pipeline) else [each])]


def _once(flag: str, pairs: Sequence[tuple[str, T]]) -> dict[str, T]:
    values: dict[str, T] = {}
    for name, value in pairs:
        if name in values and values[name] != value:
            raise CompileError(f"{flag} gives {name!r} twice: as {values[name]} and as {value}")
        values[name] = value
    return values


def _read_dims(path: Path) -> dict[str, int]:
    hint = 'It should read like {"batch": 1, "sequence": 128}.'
    try:
        entries = json.loads(
            path.read_bytes(), object_pairs_hook=lambda pairs: _once(str(path), pairs)
        )
    except OSError as error:
        raise CompileError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise CompileError(Diagnostic(f"{path} is not JSON: {error}", hint=hint)) from None
    if isinstance(entries, dict):
        entries = entries.get("freeDimensionOverrides", entries)
    if not isinstance(entries, dict):
        raise CompileError(Diagnostic(f"{path} does not hold a JSON object", hint=hint))
    sizes = {name.strip(): str(size).strip().removesuffix(".0") for name, size in entries.items()}
    for name, size in sizes.items():
        if not size.isdecimal():
            raise CompileError(Diagnostic(f"{path}: {name!r} is {size!r}, not a size", hint=hint))
    return {name: int(size) for name, size in sizes.items()}
