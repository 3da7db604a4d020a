"""Answering a question about a value from the answers for other values, each of them once."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Generic, TypeAlias, TypeVar

from pycomp.dialects.core import Value

T = TypeVar("T")
Asking: TypeAlias = Generator[Value, T, T]
"""A rule at work: it yields a value to get the answer for that one, and returns its own answer."""


class _Memory:
    def __init__(self) -> None:
        self.answers: dict[Analysis[Any], dict[Value, Any]] = defaultdict(dict)
        self.originals: dict[Value, list[Value]] = {}


_memory: ContextVar[_Memory | None] = ContextVar("analyses", default=None)


@contextmanager
def caching() -> Iterator[None]:
    """Keep all answers until the block ends. They hold as long as rewrites keep the results."""
    token = _memory.set(_Memory())
    try:
        yield
    finally:
        _memory.reset(token)


class Analysis(Generic[T]):
    """Makes a function of a rule that reads as recursion, but needs no stack for a deep model."""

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
    """Note that a lowering decomposed a value, whose readers go on reading the original."""
    if (memory := _memory.get()) is not None:
        memory.originals.setdefault(part, []).append(original)


def originals(value: Value) -> list[Value]:
    """The values that were decomposed into this one."""
    return memory.originals.get(value, []) if (memory := _memory.get()) else []
