"""The driver that applies rules to a program, and the passes built on it."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnknownLoc
from xdsl.ir import Operation, OpResult
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from pycomp.dialects.core import CompileError, Diagnostic, Unsupported, program
from pycomp.dialects.core.verify import verify
from pycomp.passes.analysis.solver import caching
from pycomp.passes.options import current_options, in_force
from pycomp.passes.rewrite.editing import erase_if_dead, replace
from pycomp.passes.rewrite.provenance import hand_on
from pycomp.passes.rewrite.rules import Index, Rule, Rules, name_of
from pycomp.passes.rewrite.tracing import watched

MAX_DEPTH = 1000
"""The longest chain of rewrites from one op. Beyond it, the rules are taken to loop forever."""


@caching()
def sweep(rules: Rules, module: ModuleOp) -> bool:
    """Try the rules on each op in order, and on each op that they emit. True if any applied."""
    index, apply, changed = Index(rules), watched(_apply, rules), False
    waiting = [(op, 0) for op in program.operations(program.body(module))][::-1]
    while waiting:
        op, depth = waiting.pop()
        for pattern in index[type(op)] if op.parent is not None else ():
            try:
                made = apply(pattern, op)
            except Unsupported:
                if not isinstance(pattern, Rule):  # it may have left its work half done
                    raise
                continue
            if made is not None:
                check_depth(depth, pattern, op)
                waiting += ((new, depth + 1) for new in reversed(made))
                changed = True
                break
    return changed


def _apply(pattern: RewritePattern, op: Operation) -> list[Operation] | None:
    if not isinstance(pattern, Rule):
        return _rewrite_plain(pattern, op)
    emit = pattern.emit_type(op)
    if (values := pattern.rewrite(op, emit)) is None:
        return None
    erased = replace(op, values)
    if unused := erase_if_dead(emit.emitted):
        own = set(emit.emitted)
        erased += (each for each in unused if each not in own)
    hand_on(op, erased, emit.emitted, values)
    return emit.emitted


def _rewrite_plain(pattern: RewritePattern, op: Operation) -> list[Operation] | None:
    sources = [value.op for value in op.operands if isinstance(value, OpResult)]
    if (made := apply_plain(pattern, op)) is not None:
        erased = [each for each in (op, *sources) if each.parent is None]
        hand_on(op, erased + erase_if_dead(sources), made, ())
    return made


def apply_plain(pattern: RewritePattern, op: Operation) -> list[Operation] | None:
    """Run an xDSL pattern on an op. Returns the ops to visit next, or None if it did not match."""
    made: list[Operation] = []
    rewriter = PatternRewriter(op)
    rewriter.operation_insertion_handler.append(made.append)
    pattern.match_and_rewrite(op, rewriter)
    if not rewriter.has_done_action:
        return None
    for new in made:
        if isinstance(new.location, UnknownLoc):
            new.location = op.location
    return [*made, op]


def check_depth(depth: int, pattern: RewritePattern, op: Operation) -> None:
    if depth >= MAX_DEPTH:
        message = f"was rewritten {MAX_DEPTH} times over, last by the rule {name_of(pattern)}"
        hint = "Make the rule decline the ops that it emits."
        raise CompileError(Diagnostic(message, program.node_of(op), hint, "limit"))


class RulePass(ModulePass):
    """A pass that is one sweep of a rule set. Give it a `name` and its `rules`."""

    rules: ClassVar[Rules]

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        sweep(self.rules, op)


class Pipeline(ModulePass):
    """Several passes under one name. Its result is verified."""

    @abstractmethod
    def passes(self) -> Sequence[ModulePass]: ...

    def steps(self) -> list[ModulePass]:
        """The passes, with nested pipelines flattened."""
        nested = (each.steps() if isinstance(each, Pipeline) else [each] for each in self.passes())
        return [step for steps in nested for step in steps]

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        with in_force(current_options().within(self)):
            for step in self.steps():
                step.apply(ctx, op)
        verify(op)
