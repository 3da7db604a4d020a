"""Rules, written as functions, and sets of them indexed by op class."""

from __future__ import annotations

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from types import CodeType
from typing import Any, TypeAlias, TypeVar, get_args

from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from pycomp.dialects.core import Dim, Emit, Unsupported, Value, describe
from pycomp.dialects.core.types import compatible
from pycomp.passes.rewrite.editing import erase_if_dead, with_known_sizes
from pycomp.passes.rewrite.sizes import other_size, size_pairs

Replacement: TypeAlias = Value | Sequence[Value | None] | None
"""A value for each result of the op (None for one that is unused), or None to decline."""
RuleFunction = TypeVar("RuleFunction", bound=Callable[[Any, Any], Replacement])


class RuleError(Exception):
    """A rule did what no rule may: a bug in the rule, not a fault of the model."""

    def __init__(self, rule: Rule, what: str) -> None:
        super().__init__(f"{rule.name} {what}")
        self.rule = rule


class Rule(RewritePattern):
    """`def rule(op: SomeOp, emit: SomeEmit)` as an xDSL pattern.

    The first annotation says which ops it matches, and the second which builder it gets. It
    declines by returning None, or with a reason by raising `Unsupported`.
    """

    def __init__(self, function: Callable[[Any, Any], Replacement]) -> None:
        hints = inspect.get_annotations(function, eval_str=True)
        op, emit = (hints.get(name) for name in function.__code__.co_varnames[:2])
        if op is None:
            raise TypeError(f"annotate the first parameter of {function.__name__} with its op")
        self.function = function
        self.name = function.__name__
        self.op_types: tuple[type[Operation], ...] = get_args(op) or (op,)
        self.emit_type: type[Emit] = emit or Emit

    @property
    def code(self) -> CodeType:
        """The code object of the rule's function, unwrapped from any decorators."""
        return inspect.unwrap(self.function).__code__

    def call(self, op: Operation, emit: Emit) -> list[Value | None] | None:
        """Run the function with `emit` at the op, and give one entry per result."""
        emit.move_to(op)
        if (given := self.function(op, emit)) is None:
            return None
        values: list[Value | None] = [given] if isinstance(given, SSAValue) else self._listed(given)
        if len(values) != len(op.results):
            raise RuleError(self, f"gave {len(values)} values for the results of {op.name}")
        for new, old in zip(values, op.results, strict=True):
            if new is None and old.uses:
                raise RuleError(self, f"gave no value for a result of {op.name} that is used")
        return values

    def _listed(self, given: Any) -> list[Value | None]:
        values = list(given) if isinstance(given, Iterable) else [given]
        if strays := [each for each in values if not isinstance(each, SSAValue | None)]:
            what = "an op; insert it with emit(...)" if isinstance(given, Operation) else strays[0]
            raise RuleError(self, f"must return values, but gave {what}")
        return values

    def rewrite(self, op: Operation, emit: Emit) -> list[Value | None] | None:
        """As `call`, for a rule that keeps types. If it declines, what it emitted is erased."""
        values = None
        try:
            values = self.call(op, emit)
        finally:
            if values is None and emit.emitted:
                erase_if_dead(emit.emitted, unwanted=emit.emitted)
        if values is None:
            return None
        for index, (new, old) in enumerate(zip(values, op.results, strict=True)):
            if new is None or new.type is old.type:
                continue
            if not compatible(new, old):
                raise RuleError(self, f"gave {describe(new)} for {describe(old)} of {op.name}")
            if is_plugins(self):
                self.require_sizes(op, new, old, size_pairs(new, old))
            if isinstance(new, OpResult) and new.op in emit.emitted and values.count(new) == 1:
                values[index] = with_known_sizes(new, old)
        return values

    def require_sizes(
        self, op: Operation, new: Value, old: Value, pairs: Iterable[tuple[Dim, Dim]]
    ) -> None:
        if why := other_size(self.name, op, pairs):
            raise RuleError(self, f"gave {describe(new)} for {describe(old)} of {op.name}: {why}")

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if not isinstance(op, self.op_types):
            return
        emit = self.emit_type(op)
        try:
            values = self.rewrite(op, emit)
        except Unsupported:
            return
        if values is not None:
            for new in emit.emitted:
                rewriter.handle_operation_insertion(new)
            rewriter.replace(op, [], values)


_overrides: ContextVar[tuple[Rules, ...]] = ContextVar("overrides", default=())


class Rules:
    """An ordered set of rules. Use it as a decorator to add one; `a + b` tries a's, then b's.

    Given a `package`, its `modules` are imported when a rule is first needed, and their rules are
    tried in that order; by default they are all its modules, by name. A set made with
    `before=ours` is tried ahead of ours, wherever that one is used, while the plugin that defines
    it is loaded.
    """

    def __init__(
        self,
        package: str | None = None,
        modules: Sequence[str] | None = None,
        *,
        before: Rules | None = None,
    ) -> None:
        self.before = before
        self._package = package
        self._modules = modules
        self._members: list[RewritePattern | Rules] = []

    def __call__(self, function: RuleFunction) -> RuleFunction:
        if _is_ours(self._package) and not _is_ours(function.__module__):
            # The rule would outlast its plugin.
            raise TypeError("to add to one of pycomp's rule sets, make your own: Rules(before=...)")
        self._members.append(Rule(function))
        return function

    def add(self, pattern: RewritePattern | Rules) -> None:
        """Add another set, or a plain xDSL pattern, which is tried on every op. Both come first."""
        self._members.append(pattern)

    def __add__(self, other: Rules) -> Rules:
        both = Rules()
        both._members = [self, other]
        return both

    def __iter__(self) -> Iterator[RewritePattern]:
        places = self._places

        def place(member: RewritePattern | Rules) -> int:
            if not isinstance(member, Rule):
                return -1
            return places.get(member.function.__module__, len(places))

        yield from self.overriding()
        for member in sorted(self._members, key=place):
            yield from member if isinstance(member, Rules) else [member]

    def overriding(self) -> list[RewritePattern]:
        """The plugins' rules that are tried ahead of this set's."""
        return [rule for rules in _overrides.get() if rules.before is self for rule in rules]

    @cached_property
    def _places(self) -> dict[str, int]:
        """Import the package's modules, and give each one's place in the order."""
        if self._package is None:
            return {}
        names = self._modules
        if names is None:
            folders = importlib.import_module(self._package).__path__
            names = [module.name for module in pkgutil.iter_modules(folders)]
        modules = [importlib.import_module(f"{self._package}.{name}") for name in names]
        return {module.__name__: place for place, module in enumerate(modules)}


def name_of(pattern: RewritePattern) -> str:
    return pattern.name if isinstance(pattern, Rule) else type(pattern).__name__


def is_plugins(pattern: RewritePattern) -> bool:
    maker = pattern.function if isinstance(pattern, Rule) else type(pattern)
    return not _is_ours(maker.__module__)


def _is_ours(module: str | None) -> bool:
    return module is not None and module.startswith("pycomp.")


@contextmanager
def overriding(sets: Sequence[Rules]) -> Iterator[None]:
    """Let rule sets made with `before=` take effect."""
    token = _overrides.set(tuple(dict.fromkeys([*_overrides.get(), *sets])))
    try:
        yield
    finally:
        _overrides.reset(token)


class Index(dict[type[Operation], list[RewritePattern]]):
    """The rules of a set by op class, looked up once for each."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._patterns: list[RewritePattern] | None = None

    def __missing__(self, kind: type[Operation]) -> list[RewritePattern]:
        if self._patterns is None:
            self._patterns = list(self._rules)
        bases = set(kind.__mro__)
        self[kind] = [
            pattern
            for pattern in self._patterns
            if not isinstance(pattern, Rule) or not bases.isdisjoint(pattern.op_types)
        ]
        return self[kind]
