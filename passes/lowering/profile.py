"""What a runtime has and what it gets wrong, as data."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from types import UnionType
from typing import Any, Literal, Self, TypeAlias

from xdsl.ir import Operation, SSAValue

from pycomp.dialects.core import (
    CompileError,
    Diagnostic,
    DType,
    Need,
    Op,
    Release,
    ReleasedOp,
    Unsupported,
    Value,
    dtype,
    rank,
    shape,
)
from pycomp.dialects.core.dims import symbols
from pycomp.dialects.core.types import is_ranked
from pycomp.passes.rewrite import Replacement

ActivationCodes: TypeAlias = Literal["uint8", "int8", "int8 by row"]
"""Asymmetric; symmetric; or symmetric with a scale that the kernel computes for each row."""


@dataclass(frozen=True)
class Limits:
    """The tensors that a runtime takes. None sets no limit."""

    types: frozenset[DType] | None = None
    ranks: range | None = None

    def excess(self, value: Value) -> str | None:
        """What puts a value beyond these limits, if anything does."""
        if not is_ranked(value):
            return None
        if self.types is not None and dtype(value) not in self.types:
            return f"{dtype(value)} tensors"
        if self.ranks is not None and rank(value) not in self.ranks:
            return f"tensors of rank {rank(value)}"
        return None


@dataclass(frozen=True)
class Fault:
    """Valid ops that a runtime computes wrongly, or does not load."""

    ops: type[Operation] | UnionType
    effect: str
    """What goes wrong, to follow the profile's name in a refusal: "crashes on ..."."""
    test: Callable[[Any], bool] = lambda op: True
    """Whether one of `ops` has the fault."""
    remedy: Callable[[Any, Any], Replacement] | None = None
    """A rule that replaces the op with ones that pass the test.

    A fault without one is left to the lowering, where a rule that emits such an op declines. Its
    test then sees the op's operands, but no users yet.
    """


@dataclass(frozen=True, kw_only=True)
class Quantization:
    """The quantized layers that a runtime takes. The default is exact on any CPU."""

    activations: Mapping[str, ActivationCodes] = field(
        default_factory=lambda: dict.fromkeys(
            ["product", "convolution", "grouped", "depthwise"], "uint8"
        )
    )
    """The kinds of layer that it has integer kernels for, with what each rounds its input to."""
    spatial_ranks: tuple[int, ...] = (1, 2, 3)
    """Of the convolutions that those kernels take."""
    max_weight_code: int = 64
    """The largest code of a weight in those kernels. An x86 CPU without VNNI adds pairs of products
    in 16 bits, which saturate beyond 2 * 255 * 64."""
    min_multiply_adds: int = 0
    """A convolution that sums fewer products for each output is quicker in float, and stays so."""
    min_equalization_gain: float = 3e-6
    """To be worth its time, scaling or shifting a layer's input must save this much of the layer's
    squared error. That is little where the runtime fuses it with the rounding."""
    blocks: bool = True
    """Whether weight-only quantization may have a scale for each block, and use 4 bits."""
    weight_zero_points: bool = True
    """Whether such weights can have zero points at no cost."""
    shares_weights: bool = True
    """Whether the files hold a weight once, however many layers read it."""


@dataclass(frozen=True, eq=False)
class Profile:
    """One runtime of a target. The dialect's ops say what any may have; this narrows that."""

    name: str
    _: KW_ONLY
    release: Release | None = None
    """It lacks what ops need a later release for. None stands for the newest."""
    element_types: Mapping[DType, DType] = field(default_factory=dict)
    """The type that each of ONNX's is stored in. Values of any other are refused."""
    computes_in: Mapping[DType, DType] = field(default_factory=dict)
    """Maps a stored type to the narrower one that the runtime really computes it in."""
    narrow_floats: tuple[DType, ...] = ()
    """The 16-bit types that some of its devices compute float32 in, unless an op is marked."""
    missing: frozenset[type[Operation]] = frozenset()
    """The dialect's operators that it does not have. A base class stands for all of its kind."""
    tensors: Limits | None = None
    """The limits of every operand and result."""
    operands: Mapping[type[Operation], Mapping[str, Limits]] = field(default_factory=dict)
    """The limits of single operators, by the operand's name, or "result" for all results."""
    ports: Limits | None = None
    """The limits of the program's inputs and outputs. The target's builder enforces them."""
    faults: Sequence[Fault] = ()
    fixed_sizes: bool = False
    """Whether every size must be a number."""
    quantization: Quantization = field(default_factory=Quantization)

    def without(self, *operators: type[Operation]) -> Self:
        return replace(self, missing=self.missing.union(operators))

    def of_releases(self, releases: Iterable[Release]) -> list[Self]:
        """A profile like this one for each release, under its name."""
        return [replace(self, name=str(each), release=each) for each in releases]

    def meets(self, need: Need) -> bool:
        return self.release is None or need.release <= self.release

    @cached_property
    def stored_as_floats(self) -> frozenset[DType]:
        """The types of integers and truth values that it has only floats for."""
        types = self.element_types
        return frozenset(each for each in types if types[each].is_float and not each.is_float)

    def faults_of(self, op: Operation) -> Sequence[Fault]:
        """The faults to test an op for."""
        if (kind := type(op)) not in self._faults_by_class:
            self._faults_by_class[kind] = [f for f in self.faults if issubclass(kind, f.ops)]
        return self._faults_by_class[kind]

    @cached_property
    def _faults_by_class(self) -> dict[type[Operation], list[Fault]]:
        return {}

    def admit(self, op: Operation) -> None:
        """Raise `Unsupported` for an op that the runtime lacks, or gets wrong beyond remedy."""
        if self.missing and not self.missing.isdisjoint(type(op).__mro__):
            raise Unsupported(f"{self.name} has no {op.name}")
        for need in op.needs() if self.release and isinstance(op, ReleasedOp) else ():
            if not self.meets(need):
                reason = f"needs {need.release} or later, for {need.feature}"
                raise Unsupported(f"{reason}, but the profile is {self.name}", need.open_sizes)
        if self.tensors or self.operands:
            for limits, value in self._limited_values(op):
                if excess := limits.excess(value):
                    raise Unsupported(f"{self.name} has no {op.name} for {excess}")
        if self.fixed_sizes and isinstance(op, Op):
            self.admit_sizes(op.results)
        for fault in self.faults_of(op):
            if fault.remedy is None and fault.test(op):
                raise Unsupported(f"{self.name} {fault.effect}")

    def admit_sizes(self, values: Sequence[Value]) -> None:
        for value in filter(is_ranked, values) if self.fixed_sizes else ():
            if names := symbols(shape(value)):
                raise Unsupported(f"{self.name} needs fixed sizes", names)

    def _limited_values(self, op: Operation) -> Iterator[tuple[Limits, Value]]:
        if self.tensors and isinstance(op, Op):
            yield from ((self.tensors, value) for value in (*op.operands, *op.results))
        for name, limits in self.operands.get(type(op), {}).items():
            given = op.results if name == "result" else getattr(op, name)
            values = [given] if isinstance(given, SSAValue) else given or ()
            yield from ((limits, value) for value in values)


def choose_profile(choice: str | Profile | None, profiles: Sequence[Profile]) -> Profile:
    """The profile that a `profile` option means. The first of a target's is its default.

    A release that has no profile of its own gets that of the last one before it.
    """
    if isinstance(choice, Profile):
        return choice
    for profile in profiles:
        if choice in (None, profile.name):
            return profile
    problem = f"the target has no profile {choice!r}"
    known = {profile.release: profile for profile in profiles if profile.release}
    if known and choice and (asked := min(known).named_alike(choice)):
        if asked >= min(known):
            return known[max(each for each in known if each <= asked)]
        problem = f"{choice} is older than the target's oldest known release, {min(known)}"
    hint = f"Its profiles are: {', '.join(profile.name for profile in profiles)}."
    raise CompileError(Diagnostic(problem, None, hint, "option"))
