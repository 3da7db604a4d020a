"""Trying a target's rules, and then the shared decompositions, on each op."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse, zip_longest

from xdsl.dialects.builtin import UnrealizedConversionCastOp
from xdsl.ir import Block, Operation
from xdsl.pattern_rewriter import RewritePattern

from pycomp.dialects.core import (
    ConstantOp,
    Emit,
    Op,
    Unsupported,
    Value,
    describe,
    dtype,
)
from pycomp.dialects.core.effects import is_pure
from pycomp.dialects.core.errors import Node
from pycomp.dialects.core.locations import location_of
from pycomp.dialects.core.xdsl_internals import ops_in
from pycomp.passes.decompose import decompose
from pycomp.passes.lowering.builder import Lower
from pycomp.passes.lowering.narrowing import counts_in_floats, may_lose_values
from pycomp.passes.lowering.orphans import adopt_orphans, first_readers
from pycomp.passes.lowering.refusals import Refusals
from pycomp.passes.rewrite.driver import apply_plain, check_depth
from pycomp.passes.rewrite.editing import erase_dead_code
from pycomp.passes.rewrite.rules import Index, Rule, RuleError, Rules, is_plugins
from pycomp.passes.rewrite.tracing import watched


class Driver:
    def __init__(self, rules: Rules, emit: Lower, refusals: Refusals) -> None:
        self.indexes = Index(rules), Index(decompose)
        self.apply = watched(self._apply, rules, decompose)
        self.emit = emit
        self.refusals = refusals
        self.unwanted: set[Operation] = set()
        """Ops with effects that have been lowered, or that a rule made before it declined."""
        emit.lower_block = self.lower_block

    def lower_block(
        self, block: Block, inputs: Sequence[str] = (), outputs: Sequence[str] = ()
    ) -> None:
        """`inputs` and `outputs` name the block's ports, if it is the program's."""
        emit, sources, end = self.emit, block.args, block.last_op
        assert block.first_op is not None and end is not None
        ops = [op for op in ops_in(block) if op is not end]
        readers = first_readers(ops)
        emit.move_to(block.first_op)
        for source, port in zip_longest(sources, inputs):
            self._enter(source, block, port)
        self._lower_all([(op, 0) for op in reversed(ops)])
        emit.move_to(end)
        end.operands = [self._leave(*each) for each in zip_longest(end.operands, outputs)]
        results = [op.results for op in ops]
        erase_dead_code(block, self.unwanted)
        adopt_orphans(block, zip(ops, results, strict=True), readers, emit)
        for source in sources:
            block.erase_arg(source, safe_erase=False)

    def _enter(self, source: Value, block: Block, port: str | None) -> None:
        if port is not None:
            self.emit.location = location_of(Node(port, "input"))
        try:
            self.emit.profile.admit_sizes([source])
            lowered = self.emit.enter(source, lambda type: block.insert_arg(type, len(block.args)))
            self._record(source, lowered)
        except Unsupported as why:
            self.refusals.of_input(source, why)

    def _leave(self, source: Value, port: str | None) -> Value:
        if port is not None:
            self.emit.location = location_of(Node(port, "output"))
        try:
            return self.emit.leave(source)
        except Unsupported as why:
            return self.refusals.of_output(source, why)

    def _lower_all(self, waiting: list[tuple[Operation, int]]) -> None:
        while waiting:
            op, depth = waiting.pop()
            if op.parent is None or isinstance(op, ConstantOp):
                continue
            if isinstance(op, Op) and counts_in_floats(op, self.emit.profile):
                op.keep_full_precision()
            reasons, self.emit.emitted = [], []
            for pattern in self._candidates(op):
                try:
                    made = self.apply(pattern, op)
                except Unsupported as why:
                    reasons.append(why)
                    made = None
                if made is not None:
                    check_depth(depth, pattern, op)
                    waiting += ((new, depth + 1) for new in reversed(made))
                    self._discard([op])
                    break
                if self.emit.emitted:
                    self._discard(self.emit.emitted)
            else:
                self._keep_or_refuse(op, reasons)

    def _candidates(self, op: Operation) -> Iterator[RewritePattern]:
        if op.dialect_name() != self.emit.target:
            own, shared = self.indexes
            yield from own[type(op)]
            if not op.regions or is_pure(op):  # the decomposition of If runs both branches
                yield from shared[type(op)]

    def _discard(self, ops: Iterable[Operation]) -> None:
        self.unwanted.update(filterfalse(is_pure, ops))

    def _apply(self, pattern: RewritePattern, op: Operation) -> list[Operation] | None:
        """Try a rule. If it applies, give the ops that it left to lower."""
        if not isinstance(pattern, Rule):
            return apply_plain(pattern, op)
        if not issubclass(pattern.emit_type, Lower):
            builder = pattern.emit_type(op)
            if (values := pattern.rewrite(op, builder)) is None:
                return None
            for made in builder.emitted:
                if made.dialect_name() == self.emit.target:
                    self.emit.profile.admit(made)
            given = {old: part for old, part in zip(op.results, values, strict=True) if part}
            for old, part in given.items():
                self.emit.alias(old, part)
            # Only an alias points at the new values, and rules take one without uses to be dead.
            used = [part for old, part in given.items() if old.uses]
            Emit(op).results(UnrealizedConversionCastOp.create(operands=used))
            return builder.emitted
        if (values := pattern.call(op, self.emit)) is None:
            return None
        if any(map(self.emit.reads_source, self.emit.emitted)):
            raise RuleError(pattern, "used an operand as it is; write emit[operand]")
        for old, new in zip(op.results, values, strict=True):
            if new is not None and not self.emit.can_stand_for(new, old):
                raise RuleError(pattern, f"gave {describe(new)} for {describe(old)} of {op.name}")
            if new is not None and is_plugins(pattern):
                pattern.require_sizes(op, new, old, self.emit.size_pairs(new, old))
        for old, new in zip(op.results, values, strict=True):
            if new is not None:
                self._record(old, new)
        return []

    def _record(self, source: Value, lowered: Value) -> None:
        self.emit.counterparts[source] = lowered
        if may_lose_values(source, self.emit.run_type(dtype(source))):
            self.emit.narrowings.append((source, lowered))

    def _keep_or_refuse(self, op: Operation, reasons: Sequence[Unsupported]) -> None:
        self.emit.move_to(op)
        if op.dialect_name() == self.emit.target:  # made by an earlier pass, or with a plain Emit
            try:
                op.operands = [self.emit[operand] for operand in op.operands]
            except Unsupported as why:
                self.refusals.of_op(op, [why])
        else:
            self.refusals.of_op(op, reasons)
            self._discard([op])
