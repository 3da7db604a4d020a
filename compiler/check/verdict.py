"""Comparing a compiled model's outputs with the reference, and locating the cause of a mismatch."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from pycomp.compiler.backend import Ran
from pycomp.compiler.check.compare import Difference, Tolerance, tolerance_for
from pycomp.compiler.check.inputs import candidates, smallest_candidates
from pycomp.compiler.check.locate import Search
from pycomp.compiler.check.reference import INTERPRETER, Expected, expected
from pycomp.compiler.formats.onnx.reader import Model
from pycomp.compiler.run.execution import Build, interpreted, is_onnx
from pycomp.compiler.run.runtimes import RuntimeFailure
from pycomp.dialects import onnx
from pycomp.dialects.core import Array, CompileError, Diagnostic, Value, program
from pycomp.passes.loss import losses

Inputs = Mapping[str, Array]


@dataclass(frozen=True)
class Verdict:
    inputs: Inputs
    reference: Expected
    tolerance: Tolerance
    outputs: Sequence[tuple[str, Difference]] = ()
    seconds: float | None = None
    faults: Sequence[Diagnostic] = ()
    """Empty if the results agree."""
    wrong: Sequence[Value] = ()
    """The outputs that are at fault."""


def check(
    module: ModuleOp,
    model: Model | None,
    compiled: ModuleOp,
    build: Build,
    run: Callable[[Inputs], Ran],
    *,
    inputs: Inputs | None = None,
    seed: int = 0,
    tolerance: float | None = None,
) -> Verdict:
    """`module` is `model` as imported, or came from text.

    `compiled` is what `build` made of it, and `run` runs that.
    """
    if not is_onnx(module, build.extensions):
        message = "the program is lowered already, so there is nothing to compare it with"
        hint = "Check the ONNX model that it came from, or get its results with `pycomp run`."
        raise CompileError(Diagnostic(message, hint=hint))
    if inputs is None:
        inputs, reference = _drawn(module, model, seed)
    else:
        reference = expected(model, module, inputs)
    allowed = allowed_error(module, compiled, tolerance)
    verdict, ports = Verdict(inputs, reference, allowed), program.outputs(module)
    try:
        ran = run(inputs)
    except RuntimeFailure as failure:
        wrong, faults = [port.value for port in ports], list(failure.diagnostics)
    else:
        pairs = zip(ran.outputs, reference.outputs, strict=True)
        found = {port: allowed.difference(*pair) for port, pair in zip(ports, pairs, strict=True)}
        outputs = [(port.name, each) for port, each in found.items()]
        verdict = replace(verdict, outputs=outputs, seconds=ran.seconds)
        wrong = [port.value for port, each in found.items() if each.fault]
        faults = [
            Diagnostic(f"the output {name!r} {each.fault}", code="mismatch")
            for name, each in outputs
            if each.fault
        ]
    return replace(verdict, faults=faults, wrong=wrong)


def allowed_error(module: ModuleOp, compiled: ModuleOp, given: float | None) -> Tolerance:
    lost = dict(losses(compiled).items() - losses(module).items())
    return tolerance_for(module, lost, given)


def _drawn(module: ModuleOp, model: Model | None, seed: int) -> tuple[Inputs, Expected]:
    """The first random inputs that give finite results or, failing that, the first that run."""
    usable, errors = [], []
    for inputs in candidates(module, seed):
        try:
            reference = expected(model, module, inputs)
        except CompileError as error:
            errors.append(error)
            continue
        if _is_finite(reference):
            return inputs, reference
        usable.append((inputs, reference))
    if usable:
        return usable[0]
    hint = "Give real ones with --inputs IN.npz."
    refusal = Diagnostic("the model does not run on drawn inputs", hint=hint, code="bad-data")
    raise CompileError(*errors[0].diagnostics, refusal)


def smallest_inputs(module: ModuleOp, model: Model | None, source: str, seed: int) -> Inputs | None:
    """The smallest inputs on which the reference `source` is finite. None for static shapes."""
    for inputs in smallest_candidates(module, seed):
        with suppress(CompileError):
            reference = expected(model, module, inputs)
            if reference.source == source and _is_finite(reference):
                return inputs
    return None


def _is_finite(reference: Expected) -> bool:
    return all(each.dtype.kind != "f" or np.isfinite(each).all() for each in reference.outputs)


def with_blame(
    verdict: Verdict, module: ModuleOp, model: Model | None, build: Build
) -> list[Diagnostic]:
    """The faults of a failed check, and then where they come from."""
    for op in program.operations(program.body(module)):
        if isinstance(op, onnx.Random):
            message = "draws random numbers, which differ from runtime to runtime"
            hint = "Check the model with them as inputs, by --start-at."
            return [*verdict.faults, Diagnostic(message, program.node_of(op), hint, "mismatch")]
    if build.quantizes(module):  # bisecting would quantize each probe differently
        message = "the model is quantized, so every layer is a little off"
        hint = (
            "Calibrate on inputs like these, or limit the error with --max-error. To rule out"
            " another cause, check it without quantizing."
        )
        return [*verdict.faults, Diagnostic(message, hint=hint, code="mismatch")]
    search, reference = Search(module, build, verdict.inputs, verdict.tolerance), verdict.reference
    try:
        if (
            model
            and reference.source != INTERPRETER
            and verdict.tolerance.fault(interpreted(module, verdict.inputs), reference.outputs)
        ):
            blame = search.blame_import(model)
        else:
            blame = search.blame(verdict.wrong)
    except CompileError as error:
        blame = Diagnostic(f"the node at fault cannot be found: {error}", code="mismatch")
    return [*verdict.faults, blame]
