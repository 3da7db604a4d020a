"""Keeping a lowered program within its profile: workarounds for faults, and the final check."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, get_args

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from pycomp.dialects.core import CompileError, Diagnostic, Emit, Unsupported, Value, program
from pycomp.dialects.core.locations import about
from pycomp.passes.lowering.profile import Fault, Profile, choose_profile
from pycomp.passes.rewrite import Rule, Rules, sweep

_Obstacles = dict[Operation, Unsupported | None]
_MOST_SWEEPS = 8
"""A remedy can give an earlier op a fault. Any that is left after so many sweeps is refused."""


class _RuleWithin(Rule):
    """A rule that declines if it emits what a profile does not admit."""

    def __init__(self, rule: Rule, profile: Profile) -> None:
        vars(self).update(vars(rule))
        self.profile = profile

    def call(self, op: Operation, emit: Emit) -> list[Value | None] | None:
        if (values := super().call(op, emit)) is not None:
            for new in emit.emitted:
                self.profile.admit(new)
        return values


def within(profile: Profile, rules: Rules) -> Rules:
    """The same rules, made to decline if they emit an op that the profile does not admit."""
    restricted = Rules()
    for pattern in rules:
        single = Rules()  # a set of its own keeps its place among plain patterns
        single.add(_RuleWithin(pattern, profile) if isinstance(pattern, Rule) else pattern)
        restricted.add(single)
    return restricted


class _Remedy(_RuleWithin):
    """A fault as a rule. `obstacles` gets each op with the fault, and why a remedy failed."""

    def __init__(self, fault: Fault, profile: Profile, obstacles: _Obstacles) -> None:
        assert fault.remedy is not None
        super().__init__(Rule(fault.remedy), profile)
        self.op_types = get_args(fault.ops) or (fault.ops,)
        self.test = fault.test
        self.obstacles = obstacles

    def rewrite(self, op: Operation, emit: Emit) -> list[Value | None] | None:
        try:
            if not self.test(op):
                return None
            self.obstacles.setdefault(op, None)
            return super().rewrite(op, emit)
        except Unsupported as why:
            self.obstacles[op] = why
            raise


def avoid_faults(profile: Profile, module: ModuleOp) -> None:
    """Apply the remedy wherever a fault's test holds, and refuse where that cannot be done."""
    remedies, obstacles = Rules(), _Obstacles()
    if not (faults := [fault for fault in profile.faults if fault.remedy]):
        return
    for fault in faults:
        remedies.add(_Remedy(fault, profile, obstacles))
    for _ in range(_MOST_SWEEPS):
        if not sweep(remedies, module):
            if all(op.parent is None for op in obstacles):  # that sweep tested every op in vain
                return
            break
    _refuse_any(
        [
            _unremedied(profile, fault, op, obstacles)
            for op in program.operations(program.body(module))
            for fault in profile.faults_of(op)
            if fault.remedy and fault.test(op)
        ]
    )


def check_profile(profile: Profile, module: ModuleOp) -> None:
    """Refuse a program with an op that the runtime lacks or gets wrong."""
    found = []
    for op in program.operations(program.body(module)):
        try:
            profile.admit(op)
        except Unsupported as why:
            found.append(about(op, str(why), "unsupported"))
        for fault in profile.faults_of(op):
            if fault.remedy and fault.test(op):
                found.append(_unremedied(profile, fault, op, {}))
    _refuse_any(found)


def _unremedied(profile: Profile, fault: Fault, op: Operation, obstacles: _Obstacles) -> Diagnostic:
    why = obstacles.get(op)
    message = f"{profile.name} {fault.effect}, and no other form could be built"
    return about(
        op,
        f"{message}: {why}" if why else message,
        "unsupported",
        open_sizes=why.open_sizes if why else frozenset(),
    )


def _refuse_any(diagnostics: Sequence[Diagnostic]) -> None:
    if diagnostics:
        raise CompileError(*dict.fromkeys(diagnostics))


@dataclass(frozen=True)
class ProfilePass(ModulePass):
    """The base of passes with the option `profile`: one of `profiles` by name, or any `Profile`."""

    profiles: ClassVar[Sequence[Profile]] = ()
    """The target's own. The first is the default."""
    profile: str | Profile | None = field(default=None, kw_only=True)

    def chosen_profile(self) -> Profile:
        return choose_profile(self.profile, self.profiles)


class AvoidFaults(ProfilePass):
    """`avoid_faults` as a pass. Give it a `name` and the target's `profiles`."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        avoid_faults(self.chosen_profile(), op)


class CheckProfile(ProfilePass):
    """`check_profile` as a pass, for the end of a pipeline. Give it a `name` and `profiles`."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        check_profile(self.chosen_profile(), op)
