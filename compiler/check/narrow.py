"""Checking a model for devices that compute in 16-bit floats."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from pycomp.compiler.backend import Ran
from pycomp.compiler.check.compare import Tolerance, difference
from pycomp.compiler.check.verdict import Verdict
from pycomp.compiler.run.execution import Build
from pycomp.compiler.run.runtimes import MissingRuntime, RuntimeFailure
from pycomp.dialects import onnx
from pycomp.dialects.core import (
    BFLOAT16,
    FLOAT16,
    Array,
    CompileError,
    Diagnostic,
    DType,
    Op,
    Value,
    program,
)
from pycomp.dialects.core.dtypes import convert
from pycomp.dialects.core.locations import about
from pycomp.dialects.core.types import holds_floats
from pycomp.dialects.onnx.interpreter import interpret
from pycomp.passes.analysis.statistics import only_peaks
from pycomp.passes.lowering import Profile
from pycomp.passes.lowering.narrowing import counts_in_floats
from pycomp.passes.precision import KeepFloat32

_SHARES = {FLOAT16: 0.03, BFLOAT16: 0.1}
"""The rounding error allowed in a tensor, as a fraction of its largest element."""
_KEPT = 4096
"""How many elements of each value are kept to compare with."""
_HINT = "Give real inputs with --calibration, or name the nodes with --keep-float32."


def trials(
    module: ModuleOp, build: Build, verdict: Verdict, run: Callable[[Mapping[str, Array]], Ran]
) -> dict[str, Diagnostic | None]:
    """The fault, or None, for each 16-bit device that the build targets.

    `verdict` is the result of the float32 check. `run` runs the files in 16 bits on this machine.
    """
    if (simulation := _Simulation.of(module, build)) is None:
        return {}
    found = simulation.faults(verdict.inputs, verdict.tolerance)
    tolerance = _allowed(verdict.tolerance, simulation.profile.narrow_floats)
    try:
        outputs = run(verdict.inputs).outputs
        fault = _output_fault(module, outputs, verdict.reference.outputs, tolerance)
    except MissingRuntime:
        return found
    except RuntimeFailure as failure:
        fault = str(failure)
    message = f"with the runtime's default options on this machine, {fault}"
    warning = Diagnostic(message, hint=_HINT, code="precision") if fault else None
    return found | {"in 16 bits, on this machine": warning}


@dataclass(frozen=True)
class _Simulation:
    """The interpreter, with operands and results rounded to 16 bits except in float32 ops."""

    module: ModuleOp
    """The program after `KeepFloat32` has marked the ops that stay in float32."""
    profile: Profile

    @classmethod
    def of(cls, module: ModuleOp, build: Build) -> Self | None:
        steps = build.steps(module)
        for index, (each, *_) in enumerate(steps):
            if isinstance(each, KeepFloat32) and each.chosen_profile().narrow_floats:
                with only_peaks():
                    build.apply(marked := module.clone(), steps=steps[: index + 1])
                return cls(marked, each.chosen_profile())
        return None

    def faults(self, inputs: Mapping[str, Array], least: Tolerance) -> dict[str, Diagnostic | None]:
        """For each type: if an output is off, the first node that overflows or else drifts."""
        arrays = [inputs[port.name] for port in program.inputs(self.module)]
        exact: dict[Value, Array] = {}
        try:
            expected = interpret(self.module, arrays, partial(_keep, exact))
        except CompileError:  # an op that only a plugin's lowering knows
            return {}
        return {
            f"in {element}, simulated": self._fault(
                element, arrays, exact, expected, _allowed(least, [element])
            )
            for element in self.profile.narrow_floats
        }

    def _fault(
        self,
        element: DType,
        arrays: Sequence[Array],
        exact: Mapping[Value, Array],
        expected: Sequence[Array],
        tolerance: Tolerance,
    ) -> Diagnostic | None:
        narrow: dict[Value, Array] = {}

        def rounded(op: Operation, value: Value, array: Array) -> Array:
            if array.dtype == np.float32 and self._is_narrowed(op, value):
                return convert(array, element).astype(np.float32)
            return array

        try:
            outputs = interpret(self.module, arrays, partial(_keep, narrow), rounded)
            fault = _output_fault(self.module, outputs, expected, tolerance)
        except CompileError as error:  # an index that is out of range now
            fault = f"the model fails: {error}"
        if not fault:
            return None
        if culprit := _first_diverging(narrow, exact, tolerance.share):
            op, how = culprit
            return about(op, f"{how} in {element}, and {fault}", "precision", hint=_HINT)
        return Diagnostic(f"in {element}, {fault}", hint=_HINT, code="precision")

    def _is_narrowed(self, op: Operation, value: Value) -> bool:
        if not isinstance(op, Op) or op.full_precision or op.regions:
            return False
        is_setting = isinstance(op, onnx.Resize) and value not in (op.input, op.result)
        return not is_setting and not counts_in_floats(op, self.profile)


def _allowed(least: Tolerance, elements: Sequence[DType]) -> Tolerance:
    """The tolerance for a device that computes in one of these types."""
    return Tolerance(max(least.share, *map(_SHARES.__getitem__, elements)), "", least.steps)


def _output_fault(
    module: ModuleOp, outputs: Sequence[Array], expected: Sequence[Array], tolerance: Tolerance
) -> str:
    for port, got, want in zip(program.outputs(module), outputs, expected, strict=True):
        if fault := tolerance.difference(got, want).fault:
            return f"the output {port.name!r} {fault}"
    return ""


def _keep(kept: dict[Value, Array], op: Operation, arrays: Sequence[Array]) -> None:
    """Record a strided sample of each result, then its minimum and maximum, which reveal NaN."""
    for value, array in zip(op.results, arrays, strict=True):
        if holds_floats(value) and array.size:
            spread = array.flat[:: array.size // _KEPT | 1]
            kept[value] = np.append(spread, [array.min(), array.max()]).astype(np.float32)


def _first_diverging(
    narrow: Mapping[Value, Array], exact: Mapping[Value, Array], share: float
) -> tuple[Operation, str] | None:
    drift = None
    for value, got in narrow.items():
        op, want = value.owner, exact.get(value)
        if not isinstance(op, Operation) or want is None or want.shape != got.shape:
            continue
        if (np.isfinite(want) & ~np.isfinite(got)).any():
            return op, f"overflows (its values reach {np.abs(want).max():.3g})"
        if not drift and (found := difference(got, want, share)).fault:
            drift = op, f"drifts by {found.relative:.0%} of its largest value"
    return drift
