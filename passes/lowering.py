"""Lowering: every `onnx` op gets a counterpart in a target's dialect, or the model is refused.

Ops are visited in order and stay in place until all are done, so a rule sees the `onnx` graph
around its op, constants and types included, and asks `emit[operand]` for lowered operands. An op
that no rule of the target takes is decomposed, and its parts are lowered in turn.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr, UnrealizedConversionCastOp
from xdsl.ir import Attribute, Block, Operation, OpResult, Region
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import RewritePattern

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    CompileError,
    ConstantOp,
    Diagnostic,
    DType,
    Emit,
    Unsupported,
    Value,
    constant,
    describe,
    dtype,
    program,
    shape,
    supported,
    tensor,
    warn,
)
from pycomp.dialects.core.attributes import OpaqueType
from pycomp.dialects.core.types import compatible, is_ranked
from pycomp.passes.decompose import decompose
from pycomp.passes.editing import erase, erase_dead_code
from pycomp.passes.narrowing import loses_values, may_lose_values, narrowed, narrowing_warning
from pycomp.passes.rewrite import apply_plain, check_depth
from pycomp.passes.rules import Index, Rule, RuleError, Rules

__all__ = ["Lower", "LoweringPass"]

_NO_TYPE = OpaqueType("unknown")


class Lower(Emit):
    """The builder of a target's rules. A subclass says how ONNX's types become the target's."""

    target: ClassVar[str]
    """The name of the dialect."""
    element_types: ClassVar[Mapping[DType, DType]]
    """The type that each of ONNX's is stored in. Values of any other are refused."""

    def __init__(self, anchor: Operation) -> None:
        super().__init__(anchor)
        self.counterparts: dict[Value, Value] = {}
        self.aliases: dict[Value, Value] = {}
        self.narrowings: list[tuple[Value, Value]] = []
        """Values that may not fit their counterparts, with those."""
        self.driver: _Driver | None = None

    def __getitem__(self, value: Value) -> Value:
        """The target's value for one of the `onnx` graph."""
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
        while value in self.aliases:
            value = self.aliases[value]
        return value

    def element_type(self, source: DType) -> DType:
        supported(source in self.element_types, f"{self.target} has no {source} tensors")
        return self.element_types[source]

    def run_type(self, source: DType) -> DType:
        """The type that the runtime really computes such values in."""
        return self.element_type(source)

    def convert(self, type: Attribute) -> Attribute:
        """The target's type for a value of this one. Raises `Unsupported` if there is none."""
        return tensor(self.element_type(dtype(type)), shape(type))

    def can_stand_for(self, lowered: Value, source: Value) -> bool:
        return compatible(lowered, self.convert(source.type))

    def enter(self, source: Value, add_argument: Callable[[Attribute], Value]) -> Value:
        """Add the argument that replaces an input, and give the input's counterpart."""
        return add_argument(self.convert(source.type))

    def leave(self, source: Value) -> Value:
        """What to return for an output."""
        return self[source]

    def region(self, source: Region, terminator: Callable[[Sequence[Value]], Operation]) -> Region:
        """A lowered copy of a region. It may go on using lowered values from outside."""
        assert self.driver is not None
        anchor, region = self.anchor, source.clone()
        self.driver.lower_block(region.block)
        end = region.block.last_op
        assert end is not None
        region.block.insert_op_before(terminator(tuple(end.operands)), end)
        erase(end)
        self.move_to(anchor)
        return region


class _Driver:
    def __init__(self, rules: Rules, emit: Lower, port_names: Mapping[Value, str]) -> None:
        self.indexes = Index(rules), Index(decompose)
        self.emit = emit
        self.port_names = port_names
        self.refusals: dict[Operation, tuple[Diagnostic, bool]] = {}
        """By the placeholder for an op's results: why, and whether that is so for any inputs."""
        emit.driver = self

    def lower_block(self, block: Block) -> None:
        emit, sources, end = self.emit, block.args, block.last_op
        assert block.first_op is not None and end is not None
        waiting = [(op, 0) for op in block.ops][-2::-1]
        emit.move_to(block.first_op)
        for source in sources:
            self._enter(source, block)
        self._lower_all(waiting)
        emit.move_to(end)
        end.operands = [self._leave(value) for value in end.operands]
        erase_dead_code(block)
        for source in sources:
            block.erase_arg(source, safe_erase=False)

    def report(self, module: ModuleOp, inputs_refused: bool) -> list[Diagnostic]:
        """The refusals that matter. Once an input is refused, most others only follow from it."""
        found = []
        for placeholder, (diagnostic, stands_alone) in self.refusals.items():
            is_needed = placeholder.get_toplevel_object() is module
            if inputs_refused and (diagnostic.node is None or not stands_alone):
                is_needed = diagnostic.node is None and stands_alone
            if is_needed:
                found.append(diagnostic)
        return list(dict.fromkeys(found))

    def _enter(self, source: Value, block: Block) -> None:
        try:
            lowered = self.emit.enter(source, lambda type: block.insert_arg(type, len(block.args)))
            self._record(source, lowered)
        except Unsupported as why:
            what = f"the input {self.port_names.get(source, 'of a subgraph')!r}"
            self._refuse([source], [], why, f"{what} is {describe(source)}: ")

    def _leave(self, source: Value) -> Value:
        try:
            return self.emit.leave(source)
        except Unsupported as why:
            what = f"the output {self.port_names.get(source, 'of a subgraph')!r}"
            return self._refuse([source], [source], why, f"{what} is {describe(source)}: ")[0]

    def _lower_all(self, waiting: list[tuple[Operation, int]]) -> None:
        while waiting:
            op, depth = waiting.pop()
            if op.parent is None or isinstance(op, ConstantOp):
                continue
            reasons = []
            for pattern in self._candidates(op):
                try:
                    made = self._apply(pattern, op)
                except Unsupported as why:
                    reasons.append(why)
                    continue
                if made is not None:
                    check_depth(depth, pattern, op)
                    waiting += ((new, depth + 1) for new in reversed(made))
                    break
            else:
                self._give_up(op, reasons)

    def _candidates(self, op: Operation) -> Iterator[RewritePattern]:
        if op.dialect_name() != self.emit.target:
            for index in self.indexes:
                yield from index[type(op)]

    def _apply(self, pattern: RewritePattern, op: Operation) -> list[Operation] | None:
        """Try a rule. If it applies, give the ops that it left to lower."""
        if not isinstance(pattern, Rule):
            return apply_plain(pattern, op)
        if not issubclass(pattern.emit_type, Lower):
            builder = pattern.emit_type(op)
            if (values := pattern.rewrite(op, builder)) is None:
                return None
            pairs = zip(op.results, values, strict=True)
            self.emit.aliases.update((old, new) for old, new in pairs if new is not None)
            # Only an alias points at the new values, and rules take one without uses to be dead.
            used = [self.emit.aliases[old] for old in op.results if old.uses]
            Emit(op).results(UnrealizedConversionCastOp.get(used, []))
            return builder.emitted
        if (values := pattern.call(op, self.emit)) is None:
            return None
        for old, new in zip(op.results, values, strict=True):
            if new is not None and not self.emit.can_stand_for(new, old):
                raise RuleError(
                    f"{pattern.name} gave {describe(new)} for {describe(old)} of {op.name}"
                )
        for old, new in zip(op.results, values, strict=True):
            if new is not None:
                self._record(old, new)
        return []

    def _record(self, source: Value, lowered: Value) -> None:
        self.emit.counterparts[source] = lowered
        if may_lose_values(source, self.emit.run_type(dtype(source))):
            self.emit.narrowings.append((source, lowered))

    def _give_up(self, op: Operation, reasons: list[Unsupported]) -> None:
        emit = self.emit
        emit.move_to(op)
        if op.dialect_name() == emit.target:  # an earlier pass, or a rule without `Lower`, made it
            op.operands = [emit[operand] for operand in op.operands]
            return
        if isinstance(op, onnx.Opaque):
            reasons = [Unsupported(op.reason, frozenset(op.open_sizes))]
        lacking = Unsupported(f"{emit.target} has no equivalent of {op.name}")
        by_size = next((why for why in reasons if why.open_sizes), None)
        self._refuse(op.results, op.operands, by_size or next(iter(reasons), lacking))

    def _refuse(
        self, sources: Sequence[Value], operands: Sequence[Value], why: Unsupported, about: str = ""
    ) -> Sequence[Value]:
        """Stand a placeholder in for values, so that the rest of the graph is still tried."""
        emit = self.emit
        resolved = [emit.resolve(operand) for operand in operands]
        lowered = [emit.counterparts[value] for value in resolved if value in emit.counterparts]
        placeholder = UnrealizedConversionCastOp.get(lowered, list(map(self._stand_in, sources)))
        emit.counterparts.update(zip(sources, emit.results(placeholder), strict=True))
        is_unknown_op = isinstance(emit.anchor, onnx.Opaque) and all(map(is_ranked, operands))
        stands_alone = not operands if about else is_unknown_op
        if stands_alone or not any(value.type is _NO_TYPE for value in lowered):
            node = None if about else program.node_of(emit.anchor)
            diagnostic = Diagnostic(f"{about}{why}", node, "", "unsupported", why.open_sizes)
            self.refusals[placeholder] = diagnostic, stands_alone
        return placeholder.results

    def _stand_in(self, source: Value) -> Attribute:
        try:
            return self.emit.convert(source.type)
        except Unsupported:
            return _NO_TYPE


@dataclass(frozen=True)
class LoweringPass(ModulePass):
    """Give it a `name`, the target's `rules` and their `builder`."""

    rules: ClassVar[Rules]
    builder: ClassVar[type[Lower]]

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        target = self.builder.target
        if op.attributes.get(program.TARGET) == StringAttr(target):
            return
        block, inputs, outputs = program.body(op), program.inputs(op), program.outputs(op)
        names = {port.value: port.name for port in [*outputs, *inputs]}
        emit = self.builder(program.main(op))
        driver = _Driver(self.rules, emit, names)
        driver.lower_block(block)
        if refusals := driver.report(op, inputs_refused=len(block.args) < len(inputs)):
            raise CompileError(*refusals)
        first_of_type: dict[DType, Value] = {}
        for source, lowered in emit.narrowings:
            if lowered.uses:
                first_of_type.setdefault(dtype(source), source)
        for element, source in first_of_type.items():
            port = None if isinstance(source, OpResult) else names.get(source, "of a subgraph")
            warn(narrowing_warning(source, emit.run_type(element), target, port))
        program.set_ports(
            op,
            [port._replace(value=new) for port, new in zip(inputs, block.args, strict=True)],
            [
                p._replace(value=new)
                for p, new in zip(outputs, program.returned(block), strict=True)
            ],
        )
        op.attributes[program.TARGET] = StringAttr(target)
