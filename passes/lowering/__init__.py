"""Lowering: every `onnx` op gets a counterpart in a target's dialect, or the model is refused.

Ops are visited in order and stay in place until all are done, so a rule sees the `onnx` graph
around its op, constants and types included, and asks `emit[operand]` for lowered operands. An op
that no rule of the target takes is decomposed, and its parts are lowered in turn. A rule that
emits what the profile lacks counts as having declined.
"""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import OpResult

from pycomp.dialects.core import (
    CompileError,
    Diagnostic,
    DType,
    Value,
    dtype,
    program,
    warn,
)
from pycomp.passes.analysis.solver import caching
from pycomp.passes.lowering.builder import Lower
from pycomp.passes.lowering.driver import Driver
from pycomp.passes.lowering.empty_outputs import drop_empty_outputs
from pycomp.passes.lowering.enforcement import AvoidFaults, CheckProfile, ProfilePass, within
from pycomp.passes.lowering.exactness import before_a_step
from pycomp.passes.lowering.narrowing import narrowing_warning
from pycomp.passes.lowering.profile import Fault, Limits, Profile, Quantization, choose_profile
from pycomp.passes.lowering.refusals import Refusals
from pycomp.passes.rewrite.rules import Rules

__all__ = [
    "AvoidFaults",
    "CheckProfile",
    "Fault",
    "Limits",
    "Lower",
    "LoweringPass",
    "Profile",
    "ProfilePass",
    "Quantization",
    "before_a_step",
    "within",
]


class LoweringPass(ProfilePass):
    """Give it a `name`, the target's `rules` and their `builder`.

    Without `profiles`, it has the builder's.
    """

    rules: ClassVar[Rules]
    builder: ClassVar[type[Lower]]
    drops_empty_outputs: ClassVar[bool] = False
    """Whether an output that is always empty gets no port. `describe_ports` still lists it."""

    def chosen_profile(self) -> Profile:
        return choose_profile(self.profile, self.profiles or [self.builder.profile])

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        target = self.builder.target
        if isinstance(done := op.attributes.get(program.TARGET), StringAttr):
            if done.data == target:
                return
            message = f"the program is lowered to {done.data} already, so it cannot become {target}"
            raise CompileError(Diagnostic(message, hint="Compile the model once for each target."))
        if self.drops_empty_outputs:
            drop_empty_outputs(op)
        block, inputs, outputs = program.body(op), program.inputs(op), program.outputs(op)
        names = {port.value: port.name for port in [*outputs, *inputs]}
        emit = self.builder(program.main(op))
        if self.profile is not None:
            emit.profile = self.chosen_profile()
        refusals = Refusals(emit, names)
        with caching():
            Driver(self.rules, emit, refusals).lower_block(
                block, [port.name for port in inputs], [port.name for port in outputs]
            )
        if diagnostics := refusals.report(op):
            raise CompileError(*diagnostics)
        _warn_of_narrowing(emit, names)
        program.set_ports(op, _moved(inputs, block.args), _moved(outputs, program.returned(block)))
        op.attributes[program.TARGET] = StringAttr(target)


def _moved(ports: Sequence[program.Port], values: Sequence[Value]) -> list[program.Port]:
    return [port._replace(value=value) for port, value in zip(ports, values, strict=True)]


def _warn_of_narrowing(emit: Lower, port_names: Mapping[Value, str]) -> None:
    """Once for each element type, naming the first value that is still in use."""
    first_of_type: dict[DType, Value] = {}
    for source, lowered in emit.narrowings:
        if lowered.uses:
            first_of_type.setdefault(dtype(source), source)
    for element, source in first_of_type.items():
        port = None if isinstance(source, OpResult) else port_names.get(source)
        warn(narrowing_warning(source, emit.run_type(element), emit.target, port))
