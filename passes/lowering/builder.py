"""The base class of the builders that lowering rules emit with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from xdsl.ir import Attribute, Block, Operation, Region

from pycomp.dialects.core import (
    Dim,
    DType,
    Emit,
    Unsupported,
    Value,
    constant,
    dtype,
    shape,
    tensor,
)
from pycomp.dialects.core.types import compatible
from pycomp.dialects.core.xdsl_internals import operands_of
from pycomp.passes.analysis.solver import stands_for
from pycomp.passes.lowering.narrowing import loses_values, narrowed
from pycomp.passes.lowering.profile import Profile
from pycomp.passes.rewrite.editing import erase
from pycomp.passes.rewrite.sizes import size_pairs


class Lower(Emit):
    """The builder of a target's rules. A subclass says how ONNX's types become the target's."""

    target: ClassVar[str]
    """The name of the dialect."""
    profile: Profile = Profile("default")
    """The runtime to compile for. A subclass gives its default one, or only `element_types`."""
    element_types: ClassVar[Mapping[DType, DType]] = {}
    """The type that stores each ONNX element type, in the default profile."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "profile" in vars(cls):
            cls.element_types = cls.profile.element_types
        else:
            cls.profile = replace(cls.profile, element_types=cls.element_types)

    def __init__(self, anchor: Operation) -> None:
        super().__init__(anchor)
        self.counterparts: dict[Value, Value] = {}
        self._aliases: dict[Value, Value] = {}
        self.narrowings: list[tuple[Value, Value]] = []
        """Pairs of a source value and its lowered value, whose type may be too narrow for it."""
        self.lower_block: Callable[[Block], None] | None = None
        """Set by the driver."""

    def results(self, op: Operation) -> Sequence[Value]:
        try:
            self.profile.admit(op)
        except Unsupported:
            op.drop_all_references()
            raise
        self.keeps_full_precision &= bool(self.profile.narrow_floats)  # else no mark is needed
        return super().results(op)

    def __getitem__(self, value: Value) -> Value:
        """The lowered value (its *counterpart*) for a value of the `onnx` graph."""
        value = self.resolve(value)
        if value in self.counterparts:
            return self.counterparts[value]
        if (data := constant(value)) is None:
            return value
        lowered = self.constant(narrowed(data, self.element_type(data.dtype)))
        if loses_values(data, self.run_type(data.dtype)):
            self.narrowings.append((value, lowered))
        return lowered

    def optional(self, value: Value | None) -> Value | None:
        return None if value is None else self[value]

    def resolve(self, value: Value) -> Value:
        """The value of the `onnx` graph that this one was decomposed into, if any."""
        while value in self._aliases:
            value = self._aliases[value]
        return value

    def alias(self, source: Value, part: Value) -> None:
        """Note the value that `source` was decomposed into."""
        self._aliases[source] = part
        stands_for(part, source)

    def reads_source(self, op: Operation) -> bool:
        """Whether the op uses an `onnx` value where it should use the lowered one."""
        return not self.counterparts.keys().isdisjoint(map(self.resolve, operands_of(op)))

    def element_type(self, source: DType) -> DType:
        stored = self.profile.element_types
        if source not in stored:
            raise Unsupported(f"{self.target} has no {source} tensors")
        return stored[source]

    def run_type(self, source: DType) -> DType:
        """The type that the runtime really computes such values in."""
        stored = self.element_type(source)
        return self.profile.computes_in.get(stored, stored)

    def convert(self, type: Attribute) -> Attribute:
        """The target's type for a value of this one. Raises `Unsupported` if there is none."""
        return tensor(self.element_type(dtype(type)), shape(type))

    def can_stand_for(self, lowered: Value, source: Value) -> bool:
        return compatible(lowered, self.convert(source.type))

    def size_pairs(self, lowered: Value, source: Value) -> list[tuple[Dim, Dim]]:
        """The sizes that must be equal, open ones too, for the one to stand for the other."""
        return size_pairs(lowered, self.convert(source.type))

    def enter(self, source: Value, add_argument: Callable[[Attribute], Value]) -> Value:
        """Add the argument that replaces an input, and give the input's counterpart."""
        return add_argument(self.convert(source.type))

    def leave(self, source: Value) -> Value:
        """What to return for an output."""
        return self[source]

    def region(self, source: Region, terminator: Callable[[Sequence[Value]], Operation]) -> Region:
        """A lowered copy of a region. It may go on using lowered values from outside."""
        assert self.lower_block is not None
        anchor, region = self.anchor, source.clone()
        self.lower_block(region.block)
        end = region.block.last_op
        assert end is not None
        region.block.insert_op_before(terminator(tuple(end.operands)), end)
        erase(end)
        self.move_to(anchor)
        return region
