"""The sizes that type rules take to be equal without proof."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pycomp.dialects.core.dims.polynomial import Dim, Sym

_demands: ContextVar[set[frozenset[Dim]] | None] = ContextVar("demands", default=None)


def may_equal(a: Dim, b: Dim) -> bool:
    """Whether two sizes can be equal: False only for two different numbers."""
    if a == b or not (isinstance(a, Sym) or isinstance(b, Sym)):
        return a == b
    if (demands := _demands.get()) is not None:
        demands.add(frozenset([a, b]))
    return True


@contextmanager
def demanded_equalities() -> Iterator[set[frozenset[Dim]]]:
    """Collects the pairs of sizes that type rules meanwhile take to be equal, without proof."""
    token = _demands.set(demands := set[frozenset[Dim]]())
    try:
        yield demands
    finally:
        _demands.reset(token)
