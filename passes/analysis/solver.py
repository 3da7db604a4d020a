"""A demand-driven, memoizing solver for analyses that follow the dataflow graph."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Generic, TypeAlias, TypeVar

from pycomp.dialects.core import Value

T = TypeVar("T")
Asking: TypeAlias = Generator[Value, T, T]
"""A running rule: it yields a value to get that value's answer, and returns its own answer."""


class _Memory:
    def __init__(self) -> None:
        self.answers: dict[Analysis[Any], dict[Value, Any]] = defaultdict(dict)
        self.originals: dict[Value, list[Value]] = {}


_memory: ContextVar[_Memory | None] = ContextVar("analyses", default=None)


@contextmanager
def caching() -> Iterator[None]:
    """Cache all answers until the block ends. They stay valid, since rewrites preserve values."""
    token = _memory.set(_Memory())
    try:
        yield
    finally:
        _memory.reset(token)


class Analysis(Generic[T]):
    """Turns a recursive rule, written as a generator, into a function that needs no deep stack."""

    def __init__(self, rule: Callable[[Value], Asking[T]]) -> None:
        self._rule = rule
        self.__doc__ = rule.__doc__

    def __call__(self, value: Value) -> T:
        if (memory := _memory.get()) is None:
            with caching():
                return self(value)
        answers = memory.answers[self]
        waiting = [] if value in answers else [(value, self._rule(value))]
        reply: Any = None
        while waiting:
            subject, rule = waiting[-1]
            try:
                asked = rule.send(reply)
            except StopIteration as done:
                answers[subject] = reply = done.value
                waiting.pop()
                continue
            reply = answers.get(asked)
            if asked not in answers:
                waiting.append((asked, self._rule(asked)))
        return answers[value]


def stands_for(part: Value, original: Value) -> None:
    """Record that `part` replaces `original`, whose users the lowering does not update."""
    if (memory := _memory.get()) is not None:
        memory.originals.setdefault(part, []).append(original)


def originals(value: Value) -> list[Value]:
    """The values that were decomposed into this one."""
    return memory.originals.get(value, []) if (memory := _memory.get()) else []
