"""Showing how far a long pass has got. Nothing shows unless the caller asks for it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")
Bar: TypeAlias = Callable[[Iterable[Any], str, int], Iterable[Any]]

_bar: ContextVar[Bar] = ContextVar("bar", default=lambda items, doing, count: items)


def tracked(items: Iterable[T], doing: str, count: int) -> Iterable[T]:
    """The same `count` items, each of which is one step of the work."""
    return _bar.get()(items, doing, count)


@contextmanager
def shown_by(bar: Bar) -> Iterator[None]:
    token = _bar.set(bar)
    try:
        yield
    finally:
        _bar.reset(token)
