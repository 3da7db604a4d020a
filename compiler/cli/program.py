"""Loading and transforming a program as the command line's arguments say."""

import argparse
import json
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from xdsl.dialects.builtin import ModuleOp

from pycomp.compiler import api, pass_manager, read
from pycomp.compiler.cli.progress import bar, progress
from pycomp.compiler.formats.onnx.load import ImportOptions
from pycomp.compiler.pass_manager import Step
from pycomp.compiler.plugins.extensions import Extensions
from pycomp.compiler.plugins.rule_log import RuleLog
from pycomp.compiler.sizes import Binding, Size
from pycomp.dialects.core import CompileError, Diagnostic, program
from pycomp.dialects.core.suggestions import unknown_name
from pycomp.passes.options import Options
from pycomp.passes.progress import shown_by

T = TypeVar("T")


def extensions(args: argparse.Namespace) -> Extensions:
    """The plugins, loaded once for the command."""
    if "extensions" not in args:
        args.extensions = api.load_plugins(args.plugin)
    return args.extensions


def options(args: argparse.Namespace) -> Options:
    """Each of its fields is filled by the flag of the same name."""
    flags = {each.name: getattr(args, each.name, None) for each in fields(Options)}
    given: dict[str, Any] = {name: value for name, value in flags.items() if value is not None}
    if "calibration" in given:
        from pycomp.compiler.run.samples import read_samples

        given["calibration"] = args.calibration = read_samples(args.calibration)
    given["keep_float32"] = tuple(given.get("keep_float32", ()))
    return Options(**given)


def import_options(
    args: argparse.Namespace, shapes: Mapping[str, Sequence[Size]] | None = None
) -> ImportOptions:
    """`shapes` come from the user's input arrays. `--input-shape` overrides them."""
    flagged = _once("--input-shape", [(name, sizes) for name, sizes in args.input_shape if name])
    in_order = [sizes for name, sizes in args.input_shape if not name]
    filed = _read_dims(args.override_dims_file) if args.override_dims_file else {}
    binding = Binding(
        flagged if in_order else {**(shapes or {}), **flagged},
        _once("--override-dim", args.override_dim),
        filed,
        in_order,
        _once("--input-value", args.input_value),
    )
    return ImportOptions(binding, args.start_at, args.stop_at)


def load(args: argparse.Namespace, shapes: Mapping[str, Sequence[Size]] | None = None) -> ModuleOp:
    options = import_options(args, shapes)
    if args.model == "-":
        module = read.parse(standard_input(), "<stdin>", None, options, extensions(args))
    else:
        args.load_again = partial(read.load, args.model, options, extensions(args))
        module = args.load_again()
    args.inputs_declared = {port.name: port.onnx_type for port in program.inputs(module)}
    return module


def standard_input() -> str:
    try:
        return sys.stdin.read()
    except UnicodeDecodeError:
        raise CompileError("standard input must be textual IR; name a model's file") from None


def transform(args: argparse.Namespace, module: ModuleOp, until: str | None = None) -> None:
    """Run the pipeline, or `until` the last run of a pass, with the debugging asked for."""
    chosen = options(args)
    pass_manager.require_nodes(module, chosen.keep_float32)
    steps = pass_manager.schedule(module, args.pipeline, extensions(args), chosen)
    if until:
        steps = steps[: _runs_of(until, steps)[-1] + 1]
    shown = {index for name in args.print_after for index in _runs_of(name, steps)}
    times: list[tuple[str, float]] = []
    with (
        _rule_log(args, module) as log,
        progress("compiling", len(steps)) as advance,
        shown_by(bar),
    ):
        started = time.perf_counter()

        def after_pass(name: str, module: ModuleOp) -> None:
            nonlocal started
            times.append((name, time.perf_counter() - started))
            if args.print_after_all or len(times) - 1 in shown:
                print(f"// -----// IR Dump After {name} //----- //", file=sys.stderr)
                print(api.to_text(module, generic=args.print_op_generic), file=sys.stderr)
            if args.verify_each:
                pass_manager.verify_after(name, module)
            advance()
            started = time.perf_counter()

        pass_manager.run(module, steps, extensions(args), after_pass, log)
    if args.time_passes:
        total = sum(seconds for _, seconds in times)
        for name, seconds in [*times, ("total", total)]:
            print(f"{seconds:8.3f} s {seconds / (total or 1):6.1%}  {name}", file=sys.stderr)


@contextmanager
def _rule_log(args: argparse.Namespace, module: ModuleOp) -> Iterator[RuleLog | None]:
    """Logs rule attempts for --print-rules. At the end, lists plugins' rules that never applied."""
    if args.print_rules is None and not args.plugin:
        yield None
        return
    pass_manager.require_nodes(module, [args.print_rules] if args.print_rules else [])
    show = partial(print, file=sys.stderr)
    log = RuleLog(None if args.print_rules is None else show, args.print_rules or "")
    try:
        yield log
    except CompileError as error:
        if all(each.code != "unsupported" for each in error.diagnostics):
            log = RuleLog()  # the passes were cut short, so the rules had no chance
        raise
    finally:
        for note in log.notes():
            show(f"note: {note}")


def is_raised(args: argparse.Namespace, module: ModuleOp) -> bool:
    """Whether the pipeline takes a lowered program back to `onnx`."""
    steps = pass_manager.schedule(module, args.pipeline, extensions(args), Options())
    raising = pass_manager.raising_of(module, extensions(args))
    return any(type(step.run) is raising for step in steps)


def _runs_of(name: str, steps: Sequence[Step]) -> list[int]:
    """The indices of the steps that run this pass, or that end this pipeline."""
    if found := [index for index, step in enumerate(steps) if name in step.names]:
        return found
    names = (each for step in steps for each in step.names)
    raise CompileError(unknown_name("pass in the pipeline named", name, names))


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
