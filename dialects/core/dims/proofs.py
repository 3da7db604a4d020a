"""Proving that one size is at least another, whatever their symbols are."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from pycomp.dialects.core.dims.polynomial import (
    BILLION,
    Call,
    Dim,
    Factor,
    Sym,
    call_of,
    factor_names,
    factor_weight,
    substitute,
    symbol,
    terms_of,
)

_MAX_PROOF_STEPS = 128
_MAX_PERIOD = 64
_MAX_BOUND = 4096


def at_least(a: Dim, b: Dim) -> bool:
    """Whether a >= b whatever the symbols are. False also means "cannot tell"."""
    gap = a - b
    return _is_never_negative(gap) if isinstance(gap, Sym) else gap >= 0


def upper_bound(dim: Dim) -> int | None:
    """A number, not negative, that the size never exceeds; None if no small one is found."""
    if not at_least(_MAX_BOUND, dim):
        return None
    return bisect_left(range(_MAX_BOUND), True, key=lambda bound: at_least(bound, dim))


def period_of(dim: Dim, *, divided: bool = False) -> int:
    """The step at which a size's divisions come out even: 6 for `t // 2 + t // 3`. 0 if none."""
    period = 1
    for call in (f for monomial in terms_of(dim) for f in monomial if isinstance(f, Call)):
        if call.function in ("min", "max") and not divided:
            period = math.lcm(period, period_of(call.left), period_of(call.right))
        elif call.function == "floordiv" and isinstance(call.right, int):
            period = math.lcm(period, period_of(call.left, divided=True) * call.right)
        else:
            return 0
    return period


class Summand(NamedTuple):
    """A term that is a multiple of one call."""

    scale: int
    call: Call

    @property
    def function(self) -> str:
        """What the term as a whole does, since a negative multiple of a `min` is a `max`."""
        swapped = {"min": "max", "max": "min"} if self.scale < 0 else {}
        return swapped.get(self.call.function, self.call.function)

    def replaced(self, dim: Dim, by: Dim) -> Dim:
        """The size that holds this term, with another size in place of the call."""
        return dim + self.scale * (by - call_of(*self.call))

    def cases(self, dim: Dim) -> Iterator[Dim]:
        return (self.replaced(dim, side) for side in (self.call.left, self.call.right))


def summands(dim: Dim, *functions: str) -> list[Summand]:
    """The terms that call these functions, largest first: its arguments may cancel the rest."""
    lone = ((c, monomial[0]) for monomial, c in terms_of(dim).items() if len(monomial) == 1)
    found = (Summand(c, factor) for c, factor in lone if isinstance(factor, Call))
    kept = (each for each in found if each.function in functions)
    return sorted(kept, key=lambda each: -factor_weight(each.call))


@lru_cache(maxsize=1 << 14)
def _is_never_negative(size: Sym) -> bool:
    """If case analysis fails and there is one name `t`, try each `t = period * k + r`."""
    if _holds_in_each_case(size):
        return True
    if len(size.names) > 1 or not 1 < (period := period_of(size)) <= _MAX_PERIOD:
        return False
    (name,) = size.names
    numbers = (substitute(size, {name: n}) for n in (*range(period + 1), period << 16))
    whole = (substitute(size, {name: period * symbol(name) + n}) for n in range(period))
    return all(number >= 0 for number in numbers) and all(at_least(each, 0) for each in whole)


def _holds_in_each_case(size: Sym) -> bool:
    """Splits on each `min` and `max`. The cases multiply, so it gives up after some steps."""
    steps = 0

    def holds(dim: Dim) -> bool:
        nonlocal steps
        if not isinstance(dim, Sym):
            return dim >= 0
        if (steps := steps + 1) > _MAX_PROOF_STEPS or _falls_with_a_name(dim):
            return False
        if all(c > 0 and all(map(_is_non_negative, monomial)) for monomial, c in dim.terms.items()):
            return True
        for function, needs in (("min", all), ("max", any)):
            if found := summands(dim, function):
                return needs(map(holds, found[0].cases(dim)))
        for each in summands(dim, "floordiv"):
            _, left, right = each.call
            if isinstance(right, int):  # left - (right - 1) <= right * call <= left
                bound = left - (right - 1) * (each.scale > 0)
                return holds(each.replaced(dim, 0) * right + each.scale * bound + right - 1)
        for each in summands(dim, "scaled"):
            if at_least(each.call.left, 0):  # rounding changes the factor by under a millionth
                thousandths = int(each.call.right) * 1000 / BILLION
                below, above = (
                    math.floor(thousandths * (1 - 1e-6)),
                    math.ceil(thousandths * (1 + 1e-6)),
                )
                bound = each.call.left * (below if each.scale > 0 else above) // 1000
                return holds(each.replaced(dim, bound))
        return False

    return holds(size)


def _falls_with_a_name(dim: Sym) -> bool:
    """Whether a name is subtracted and occurs nowhere else, so that the size can be negative."""
    taken = {m[0] for m, c in dim.terms.items() if c < 0 and len(m) == 1 and isinstance(m[0], str)}
    others = (f for m in dim.terms if len(m) > 1 or taken.isdisjoint(m) for f in m)
    return bool(taken and taken.difference(*map(factor_names, others)))


def _is_non_negative(factor: Factor) -> bool:
    if isinstance(factor, str):
        return True
    needs = any if factor.function == "max" else all
    return needs(at_least(side, 0) for side in (factor.right, factor.left))
