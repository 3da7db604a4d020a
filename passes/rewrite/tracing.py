"""Watching the drivers try rules, for the rules' authors."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol, TypeAlias

from xdsl.ir import Operation
from xdsl.pattern_rewriter import RewritePattern

Made: TypeAlias = list[Operation] | None
Apply: TypeAlias = Callable[[RewritePattern, Operation], Made]
"""Tries a rule on an op. It gives None, or raises `Unsupported`, if the rule declines."""


class Watcher(Protocol):
    def offered(self, patterns: Iterable[RewritePattern]) -> None:
        """A driver is about to work with these rules."""

    def attempt(self, apply: Apply, pattern: RewritePattern, op: Operation) -> Made:
        """Must call `apply`, and give what that gives."""


_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(watcher: Watcher | None) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def watched(apply: Apply, *sets: Iterable[RewritePattern]) -> Apply:
    """`apply`, wrapped so that the current watcher, if any, sees each attempt."""
    if (watcher := _watcher.get()) is None:
        return apply
    for patterns in sets:
        watcher.offered(patterns)
    return lambda pattern, op: watcher.attempt(apply, pattern, op)
