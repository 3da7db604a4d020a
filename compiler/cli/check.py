"""`--check`: running what was just compiled on its real runtime."""

import argparse
import math
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from pycomp.compiler.backend import Ran
    from pycomp.compiler.check.compare import Difference
    from pycomp.compiler.check.verdict import Inputs, Verdict
    from pycomp.compiler.formats.onnx.reader import Model
    from pycomp.compiler.write.files import Compiled
    from pycomp.dialects.core import Diagnostic

_TIMED_RUNS = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("checking the result")
    group.add_argument(
        "--check",
        action="store_true",
        help="run the files on the real runtime, compare with onnxruntime, and name the first "
        "node that diverges",
    )
    group.add_argument(
        "--inputs", type=Path, metavar="IN.npz", help="check with these inputs, not random ones"
    )
    group.add_argument(
        "--seed", type=seed, default=0, metavar="N", help="the seed of the random inputs"
    )
    group.add_argument(
        "--tolerance",
        type=share,
        metavar="SHARE",
        help="the error allowed, as a fraction of each output's largest value",
    )


def seed(text: str) -> int:
    if (number := int(text)) < 0:
        raise argparse.ArgumentTypeError("a seed must not be negative")
    return number


def share(text: str) -> float:
    if not 0 <= (number := float(text)) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a share, such as 0.01")
    return number


def shapes(args: argparse.Namespace) -> dict[str, tuple[int, ...]]:
    """The input shapes that `--inputs` fixes. Also rejects wrong usage, before any work is done."""
    if not args.check and (args.inputs or args.seed or args.tolerance is not None):
        args.parser.error("--inputs, --seed and --tolerance need --check")
    if args.check and args.model == "-":
        args.parser.error("--check reads MODEL again, so that must be a file")
    if args.inputs and args.decoder:
        args.parser.error("with --decoder, --check draws a prompt of its own; leave out --inputs")
    if not args.inputs:
        return {}
    from pycomp.compiler.run import feeding

    arrays = feeding.read_arrays(args.inputs)
    cut = {name: arrays[name].shape for name in args.start_at if name in arrays}
    return feeding.shapes_for(args.model, arrays) | cut


def run(args: argparse.Namespace, compiled: "ModuleOp", written: "Compiled") -> int:
    from pycomp.compiler import api, read
    from pycomp.compiler.backend import IN_16_BITS
    from pycomp.compiler.check import narrow
    from pycomp.compiler.check.verdict import check, smallest_inputs, with_blame
    from pycomp.compiler.cli import program
    from pycomp.compiler.formats.table import format_of
    from pycomp.compiler.pass_manager import raising_of
    from pycomp.compiler.run import feeding, runtimes
    from pycomp.compiler.run.execution import Build
    from pycomp.dialects.core.errors import CompileError, collect_warnings
    from pycomp.dialects.core.program import inputs, least_sizes, require_sizes
    from pycomp.passes.calibration import held_out

    target, source, plugins = written.target, Path(args.model), program.extensions(args)
    runner = runtimes.require_runtime(target, plugins)
    with collect_warnings():  # compiling has shown them
        module = program.load(args, shapes(args))
    if (form := format_of(source)) and form.dialect and (raising := raising_of(module, plugins)):
        api.run_passes(module, raising(), plugins=plugins)  # there is no other original
    model = read.read_model(source) if read.is_onnx_file(source) else None
    build = Build(args.pipeline, plugins, program.options(args), writes=True)
    if any(step.options.decoder for step in build.steps(module)):
        return _check_decoder(args, module, model, compiled, target)
    require_sizes(module, least_sizes(compiled))

    def run_files(setting: str | None, fed: "Inputs") -> "Ran":
        runs = 1 if setting else _TIMED_RUNS
        return runtimes.run_files(target, args.output, source.stem, fed, runs, plugins, setting)

    def trial(inputs: "Inputs | None", origin: str, setting: str | None = None) -> "Verdict":
        verdict = check(
            module,
            model,
            compiled,
            build,
            partial(run_files, setting),
            inputs=inputs,
            seed=args.seed,
            tolerance=args.tolerance,
        )
        title = f"{runner.title} {setting}" if setting else runner.title
        if setting and not verdict.faults:
            print(f"       ok    {setting} too", file=sys.stderr)
        else:
            print(*_report(verdict, title, origin), sep="\n", file=sys.stderr)
        if verdict.faults:
            next_step = "; looking for the first node that diverges" * (not build.quantizes(module))
            print(f"check  failed{next_step}", file=sys.stderr)
            raise CompileError(*with_blame(verdict, module, model, replace(build, setting=setting)))
        return verdict

    def trials(inputs: "Inputs | None", origin: str) -> "Verdict":
        usual = trial(inputs, origin)
        for setting in runner.settings:
            trial(usual.inputs, origin, setting)
        return usual

    if args.inputs:
        given = feeding.by_port(module, feeding.read_arrays(args.inputs))
        usual = trials(given, f"from {args.inputs}")
    # random inputs would be out of the calibrated range
    elif args.calibration and build.quantizes(module):
        spared = held_out(len(args.calibration))
        sample = next(islice(args.calibration.of(module), spared[0] if spared else 0, None))
        given = {port.name: x for port, x in zip(inputs(module), sample.arrays, strict=True)}
        usual = trials(given, f"from {sample.name}")
    else:
        usual = trials(None, f"drawn with seed {args.seed}")
        if smallest := smallest_inputs(module, model, usual.reference.source, args.seed):
            trials(smallest, "at the least sizes")
    _report_devices(args, narrow.trials(module, build, usual, partial(run_files, IN_16_BITS)))
    print("check  passed", file=sys.stderr)
    return 0


def _check_decoder(
    args: argparse.Namespace,
    module: "ModuleOp",
    model: "Model | None",
    compiled: "ModuleOp",
    target: str,
) -> int:
    from pycomp.compiler.check.generation import Generation
    from pycomp.compiler.check.verdict import allowed_error
    from pycomp.compiler.cli.program import extensions
    from pycomp.compiler.run import runtimes
    from pycomp.dialects.core import CompileError, Diagnostic, program

    plugins, stem = extensions(args), Path(args.model).stem
    steps = Generation(module, model).steps(args.seed)
    tolerance, reference = allowed_error(module, compiled, args.tolerance), steps[0].reference
    fed = [step.inputs for step in steps]
    ran = runtimes.run_steps(target, args.output, stem, fed, extensions=plugins)
    runtime = runtimes.require_runtime(target, plugins).title
    lines = [f"note: {reference.remark}"] if reference.remark else []
    lines.append(f"check  {runtime} against {reference.source}")
    lines.append(f"       {len(steps)} steps, from a prompt drawn with seed {args.seed}")
    lines.append(f"       tolerance {tolerance.share:g} of the largest value, {tolerance.reason}")
    given, faults = iter(ran.outputs), []
    for number, step in enumerate(steps, 1):
        for port, wanted in zip(program.outputs(compiled), step.reference.outputs, strict=True):
            found, name = (
                tolerance.difference(next(given), wanted),
                f"{port.name!r} at step {number}",
            )
            lines.append(_outcome(name, found))
            faults += [f"the output {name} {found.fault}"] if found.fault else []
    print(*lines, sep="\n", file=sys.stderr)
    if faults:
        hint = "Without --decoder, --check names the first node that diverges."
        raise CompileError(Diagnostic(faults[0], hint=hint, code="mismatch"))
    print("check  passed", file=sys.stderr)
    return 0


def _report_devices(args: argparse.Namespace, trials: "dict[str, Diagnostic | None]") -> None:
    """The files are right in float32, so a fault in 16 bits is only a warning."""
    from pycomp.dialects.core.errors import CompileError, warn

    for device, fault in trials.items():
        print(f"check  {device}: {'OFF' if fault else 'ok'}", file=sys.stderr)
    faults = list(filter(None, trials.values()))
    if faults and args.strict:
        raise CompileError(*faults)
    for fault in faults:
        warn(fault)
    args.flush_warnings()


def _report(verdict: "Verdict", runtime: str, origin: str) -> Iterator[str]:
    reference, tolerance = verdict.reference, verdict.tolerance
    if reference.remark:
        yield f"note: {reference.remark}"
    yield f"check  {runtime} against {reference.source}"
    fed = ", ".join(f"{name!r} {list(array.shape)}" for name, array in verdict.inputs.items())
    yield f"       inputs {origin}: {fed or 'none'}"
    yield f"       tolerance {tolerance.share:g} of the largest value, {tolerance.reason}"
    yield from (_outcome(repr(name), found) for name, found in verdict.outputs)
    if verdict.seconds is not None:
        yield f"       one inference takes {verdict.seconds * 1000:.2f} ms"


def _outcome(what: str, found: "Difference") -> str:
    error = f"off by {found.error:.2g} at most, in values up to {found.scale:.3g}"
    return f"       {'WRONG' if found.fault else 'ok':5} {what}: {error}"
