"""Exact float32 arithmetic from sums and products, which every runtime rounds as IEEE says."""

from collections.abc import Callable
from typing import Any, Protocol

from pycomp.dialects.core import Value


class Arithmetic(Protocol):
    """The builder of any dialect."""

    def add(self, a: Any, b: Any, /) -> Value: ...
    def sub(self, a: Any, b: Any, /) -> Value: ...
    def mul(self, a: Any, b: Any, /) -> Value: ...


def leading_bits(emit: Arithmetic, x: Value, count: int) -> Value:
    """x rounded to so many significant bits, by Veltkamp's splitting."""
    spread = emit.mul(x, 2.0 ** (24 - count) + 1)
    return emit.sub(spread, emit.sub(spread, x))


def halves(emit: Arithmetic, x: Value) -> tuple[Value, Value]:
    """Two numbers of 12 bits that add up to x. Products of such numbers are exact."""
    high = leading_bits(emit, x, 12)
    return high, emit.sub(x, high)


def refined_quotient(
    emit: Arithmetic, a: Value, b: Value, rough: Value, divide: Callable[[Value, Value], Value]
) -> Value:
    """`a / b` correctly rounded, from a finite quotient that is a few bits off.

    Runtimes `divide` by multiplying with a reciprocal. That is good enough for the remainder.
    """
    rest, halves_of_b = a, halves(emit, b)
    for half in halves(emit, rough):
        for other in halves_of_b:
            rest = emit.sub(rest, emit.mul(half, other))
    return emit.add(rough, divide(rest, b))


def refined_root(
    emit: Arithmetic, x: Value, rough: Value, divide: Callable[[Value, Value], Value]
) -> Value:
    """The square root correctly rounded, from a positive, finite one that is a few bits off."""
    high, low = halves(emit, rough)
    rest = emit.sub(x, emit.mul(high, high))
    rest = emit.sub(emit.sub(rest, emit.mul(emit.add(high, high), low)), emit.mul(low, low))
    return emit.add(rough, divide(rest, emit.add(rough, rough)))
