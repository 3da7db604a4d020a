"""Sizes that are known only at run time, as polynomials over named, non-negative symbols.

`==` on sizes means "provably equal". Whatever needs the number itself (`<`, `range`, `int`)
raises `Unsupported`, so a rule written for static shapes declines on dynamic ones by itself.
"""

from __future__ import annotations

import keyword
import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, partial, reduce
from typing import NamedTuple, NoReturn, TypeAlias

import numpy as np

from pycomp.dialects.core.errors import Unsupported

BILLION = 10**9
MAX_WEIGHT = 96
"""How many names and calls a size may have in a type. With it, each op costs a bounded time."""
_MAX_PROOF_STEPS = 128
_MAX_PERIOD = 64
_MAX_SHOWN = 40
_MAX_BOUND = 4096
_MAX_OPTIONS = 8
"""Into how many sizes a nested `min` or `max` is taken apart, to find those that cannot win."""


class Call(NamedTuple):
    """A factor that is not polynomial: `floordiv`, `min`, `max` or `scaled` of two sizes."""

    function: str
    left: Dim
    right: Dim


Factor: TypeAlias = str | Call
Monomial: TypeAlias = tuple[Factor, ...]
Terms: TypeAlias = dict[Monomial, int]


class Sym:
    """A size that is not a plain number. Build one with `symbol` and arithmetic."""

    __slots__ = ("names", "terms", "text", "weight")

    def __init__(self, terms: Terms) -> None:
        self.terms = dict(sorted(terms.items(), key=lambda term: _order(term[0])))
        self.text = " + ".join(_spell_term(*term) for term in self.terms.items())
        factors = [factor for monomial in terms for factor in monomial]
        self.weight: int = sum(map(_factor_weight, factors))
        self.names: frozenset[str] = frozenset().union(*map(_factor_names, factors))

    @property
    def factor(self) -> Factor | None:
        """The symbol or call that this size consists of, if it is no more than that."""
        (monomial, coefficient), *rest = self.terms.items()
        return monomial[0] if not rest and coefficient == len(monomial) == 1 else None

    def __repr__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sym) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __add__(self, other: Dim) -> Dim:
        total = dict(self.terms)
        for monomial, coefficient in terms_of(other).items():
            total[monomial] = total.get(monomial, 0) + coefficient
        return _from_terms(total)

    def __mul__(self, other: Dim) -> Dim:
        total: Terms = {}
        for left, a in self.terms.items():
            for right, b in terms_of(other).items():
                monomial = tuple(sorted(left + right, key=_spell_factor))
                total[monomial] = total.get(monomial, 0) + a * b
        return _from_terms(total)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return _floordiv(self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return _floordiv(other, self)

    def __mod__(self, other: Dim) -> Dim:
        return self - self // other * other

    def __rmod__(self, other: Dim) -> Dim:
        return other - other // self * self

    def _needs_number(self, *_: object) -> NoReturn:
        raise Unsupported(f"needs a fixed size where the model has {brief(self)}", self.names)

    __index__ = __int__ = __float__ = __truediv__ = __rtruediv__ = __pow__ = _needs_number
    __lt__ = __le__ = __gt__ = __ge__ = _needs_number


Dim: TypeAlias = int | Sym
Shape: TypeAlias = tuple[Dim, ...]


_demands: ContextVar[set[frozenset[Dim]] | None] = ContextVar("demands", default=None)


class _Serial:
    last = 0


def symbol(name: str) -> Sym:
    """The size of that name. Names of the form `?N` are those that `unknown` gives."""
    if name[:1] == "?" and name[1:].isdecimal():
        _Serial.last = max(_Serial.last, int(name[1:]))
    return Sym({(name,): 1})


def unknown() -> Sym:
    """A size equal to no other, for one that depends on data."""
    return symbol(f"?{_Serial.last + 1}")


def is_unknown(name: str) -> bool:
    """Whether a symbol must be read off a tensor, rather than being a size of an input."""
    return name.startswith("?")


def is_abbreviation(name: str) -> bool:
    """Whether a symbol is unknown only because its formula grew too long; see `abbreviated`."""
    return name.startswith("?x")


def brief(dims: Dim | Iterable[Dim]) -> str:
    """A size or a shape for a message. A long formula is `f` of the names in it."""
    if not isinstance(dims, int | Sym):
        return f"[{', '.join(map(brief, dims))}]"
    names = sorted(symbols([dims]))
    if any(map(is_abbreviation, names)):
        return "f(the inputs' sizes)"
    is_long = len(str(dims)) > _MAX_SHOWN and weight(dims) > 1
    return f"f({', '.join(map(_spell_factor, names))})" if is_long else str(dims)


def not_worked_out(size: Sym) -> Unsupported:
    """The refusal for an unknown size that no tensor at hand has."""
    if any(map(is_abbreviation, size.names)):
        return Unsupported("needs a size whose formula is too long to work with", size.names)
    return Unsupported("needs a size that depends on data", size.names)


def weight(dim: Dim) -> int:
    """How many names and calls a size is spelled with."""
    return dim.weight if isinstance(dim, Sym) else 0


def abbreviated(dim: Sym) -> Sym:
    """The size or, past `MAX_WEIGHT`, an unknown one that equal sizes share."""
    if dim.weight <= MAX_WEIGHT:
        return dim
    from hashlib import sha256

    return symbol(f"?x{sha256(dim.text.encode()).hexdigest()[:16]}")


def terms_of(dim: Dim) -> Terms:
    return dim.terms if isinstance(dim, Sym) else {(): int(dim)}


def symbols(dims: Iterable[Dim]) -> frozenset[str]:
    """The names that occur in these sizes."""
    return frozenset().union(*(dim.names for dim in dims if isinstance(dim, Sym)))


def product(dims: Iterable[Dim]) -> Dim:
    total: Dim = 1
    for dim in dims:
        total = total * dim
    return total


def ceildiv(a: Dim, b: Dim) -> Dim:
    return (a + b - 1) // b


def truncated(a: Dim, b: Dim) -> Dim:
    """The quotient rounded toward zero, for a divisor that is not negative."""
    return a if b == 1 else maximum(a, 0) // b - maximum(-a, 0) // b


def minimum(a: Dim, b: Dim) -> Dim:
    return a if at_least(b, a) else b if at_least(a, b) else compact(_extreme("min", a, b))


def maximum(a: Dim, b: Dim) -> Dim:
    return a if at_least(a, b) else b if at_least(b, a) else compact(_extreme("max", a, b))


def scaled(size: Dim, billionths: Dim) -> Dim:
    """A size times a float32, rounded to float32 and then down: 90 times 1.3 is 116."""
    if isinstance(size, Sym):
        return _call("scaled", size, int(billionths))
    return math.floor(np.float32(size) * np.float32(int(billionths) / BILLION))


def may_equal(a: Dim, b: Dim) -> bool:
    """False only for two different numbers: what a type rule can demand of sizes."""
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


def at_least(a: Dim, b: Dim) -> bool:
    """Whether a >= b whatever the symbols are. False also means "cannot tell"."""
    gap = a - b
    return _is_never_negative(gap) if isinstance(gap, Sym) else gap >= 0


def upper_bound(dim: Dim) -> int | None:
    """A number, not negative, that the size never exceeds; None if no small one is found."""
    if not at_least(_MAX_BOUND, dim):
        return None
    return bisect_left(range(_MAX_BOUND), True, key=lambda bound: at_least(bound, dim))


def compact(dim: Dim) -> Dim:
    """An equal size with fewer calls, if one is found: `t - min(t, 1)` is `max(t - 1, 0)`."""
    return _compact(dim) if isinstance(dim, Sym) else dim


FUNCTIONS: dict[str, Callable[[Dim, Dim], Dim]] = {
    "floordiv": lambda a, b: a // b,
    "min": minimum,
    "max": maximum,
    "scaled": scaled,
}


def calls_in(dims: Iterable[Dim]) -> Iterator[Sym]:
    """Every call within these sizes, each before those within it."""
    for factor in (f for dim in dims for monomial in terms_of(dim) for f in monomial):
        if isinstance(factor, Call):
            yield _call(*factor)
            yield from calls_in(factor[1:])


def substitute(dim: Dim, values: Mapping[str, Dim]) -> Dim:
    """The size with these symbols replaced; a number once all of them are."""
    if not any(name in values for name in symbols([dim])):
        return dim

    def value(factor: Factor) -> Dim:
        if isinstance(factor, str):
            return values[factor] if factor in values else symbol(factor)
        sides = substitute(factor.left, values), substitute(factor.right, values)
        return FUNCTIONS[factor.function](*sides)

    return sum(c * product(map(value, monomial)) for monomial, c in terms_of(dim).items())


def _from_terms(terms: Terms) -> Dim:
    terms = {monomial: c for monomial, c in terms.items() if c}
    return Sym(terms) if any(terms) else terms.get((), 0)


def _call(function: str, left: Dim, right: Dim) -> Sym:
    return Sym({(Call(function, left, right),): 1})


def _extreme(function: str, a: Dim, b: Dim) -> Sym:
    return _call(function, *sorted((a, b), key=str))


def _factor_weight(factor: Factor) -> int:
    return 1 if isinstance(factor, str) else 1 + weight(factor.left) + weight(factor.right)


def _factor_names(factor: Factor) -> frozenset[str]:
    return frozenset([factor]) if isinstance(factor, str) else symbols(factor[1:])


class _Summand(NamedTuple):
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
        return dim + self.scale * (by - _call(*self.call))

    def cases(self, dim: Dim) -> Iterator[Dim]:
        return (self.replaced(dim, side) for side in (self.call.left, self.call.right))


def _summands(dim: Dim, *functions: str) -> list[_Summand]:
    """Those of these kinds, the largest first: its sides may cancel against the others."""
    lone = ((c, monomial[0]) for monomial, c in terms_of(dim).items() if len(monomial) == 1)
    found = (_Summand(c, factor) for c, factor in lone if isinstance(factor, Call))
    kept = (each for each in found if each.function in functions)
    return sorted(kept, key=lambda each: -_factor_weight(each.call))


@lru_cache(maxsize=1 << 14)
def _is_never_negative(size: Sym) -> bool:
    """Where bounds on its quotients are too loose, a size of one name is split by remainder."""
    if _holds_in_each_case(size):
        return True
    if len(size.names) > 1 or not 1 < (period := period_of(size)) <= _MAX_PERIOD:
        return False
    (name,) = size.names
    numbers = (substitute(size, {name: n}) for n in (*range(period + 1), period << 16))
    whole = (substitute(size, {name: period * symbol(name) + n}) for n in range(period))
    return all(number >= 0 for number in numbers) and all(at_least(each, 0) for each in whole)


def period_of(dim: Dim, *, divided: bool = False) -> int:
    """With multiples of this for its name, a size has no division left. 0 if there is none."""
    period = 1
    for call in (f for monomial in terms_of(dim) for f in monomial if isinstance(f, Call)):
        if call.function in ("min", "max") and not divided:
            period = math.lcm(period, period_of(call.left), period_of(call.right))
        elif call.function == "floordiv" and isinstance(call.right, int):
            period = math.lcm(period, period_of(call.left, divided=True) * call.right)
        else:
            return 0
    return period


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
            if found := _summands(dim, function):
                return needs(map(holds, found[0].cases(dim)))
        for each in _summands(dim, "floordiv"):
            _, left, right = each.call
            if isinstance(right, int):  # left - (right - 1) <= right * call <= left
                bound = left - (right - 1) * (each.scale > 0)
                return holds(each.replaced(dim, 0) * right + each.scale * bound + right - 1)
        for each in _summands(dim, "scaled"):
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
    """Whether a name is subtracted and occurs nowhere else, which no proof can get around."""
    taken = {m[0] for m, c in dim.terms.items() if c < 0 and len(m) == 1 and isinstance(m[0], str)}
    others = (f for m in dim.terms if len(m) > 1 or taken.isdisjoint(m) for f in m)
    return bool(taken and taken.difference(*map(_factor_names, others)))


def _is_non_negative(factor: Factor) -> bool:
    if isinstance(factor, str):
        return True
    needs = any if factor.function == "max" else all
    return needs(at_least(side, 0) for side in (factor.right, factor.left))


@lru_cache(maxsize=1 << 12)
def _compact(dim: Dim) -> Dim:
    forms = [_flattened("max", dim), _flattened("min", dim)]
    if len(calls := _summands(dim, "min", "max")) > 1:
        forms.append(reduce(_with_hinge, calls, dim))
    best = min(forms, key=weight)
    return compact(best) if weight(best) < weight(dim) else dim


def _flattened(function: str, dim: Dim) -> Dim:
    """The size as a `min` or `max` of several, without those that another always beats."""

    def beats(a: Dim, b: Dim) -> bool:
        return at_least(a, b) if function == "max" else at_least(b, a)

    waiting: list[Dim] = [dim]
    options: list[Dim] = []
    for _ in range(_MAX_OPTIONS):
        if (nested := next((each for each in waiting if _summands(each, function)), None)) is None:
            break
        waiting.remove(nested)
        waiting += _summands(nested, function)[0].cases(nested)
    for each in waiting:
        if not any(beats(other, each) for other in options):
            options = [*(other for other in options if not beats(each, other)), each]
    return reduce(partial(_extreme, function), options)


def _with_hinge(dim: Dim, summand: _Summand) -> Dim:
    """Spells a call with `max(gap, 0)`, so that calls which turn at the same point cancel."""
    function, a, b = summand.call
    if next(iter(terms_of(a - b).values())) < 0:
        a, b = b, a
    hinge = _flattened("max", _extreme("max", a - b, 0))
    return summand.replaced(dim, b + hinge if function == "max" else a - hinge)


def _floordiv(a: Dim, b: Dim) -> Dim:
    if isinstance(b, Sym):
        exact = _exact_quotient(a, b)
        return _call("floordiv", a, b) if exact is None else exact
    if b < 0:
        return -a // -b
    if isinstance(a, Sym) and a.weight > len(a.names) and at_least(b - 1, a) and at_least(a, 0):
        return 0  # such as a remainder
    whole = _from_terms({monomial: c // b for monomial, c in terms_of(a).items()})
    rest = a - whole * b
    if not isinstance(rest, Sym):
        return whole
    offset = rest.terms.get((), 0)
    inner = getattr(rest - offset, "factor", None)
    if isinstance(inner, Call) and inner.function == "floordiv" and isinstance(inner.right, int):
        return whole + (inner.left + offset * inner.right) // (inner.right * b)
    return whole + _call("floordiv", rest, b)


def _exact_quotient(a: Dim, b: Sym) -> Dim | None:
    """Long division of polynomials; None where it leaves a remainder."""
    quotient: Dim = 0
    divisor, scale = next(iter(b.terms.items()))
    while a != 0:
        leading, coefficient = next(iter(terms_of(a).items()))
        left = list(leading)
        for factor in divisor:
            if factor not in left:
                return None
            left.remove(factor)
        if coefficient % scale:
            return None
        step = _from_terms({tuple(left): coefficient // scale})
        quotient, a = quotient + step, a - step * b
    return quotient


def _order(monomial: Monomial) -> tuple[int, list[str]]:
    return -len(monomial), [_spell_factor(factor) for factor in monomial]


def _spell_factor(factor: Factor) -> str:
    if isinstance(factor, Call):
        return f"{factor.function}({factor.left}, {factor.right})"
    plain = factor.isascii() and factor.isidentifier() and not keyword.iskeyword(factor)
    return factor if plain else repr(factor)


def _spell_term(monomial: Monomial, coefficient: int) -> str:
    scale = [] if coefficient == 1 and monomial else [str(coefficient)]
    return "*".join([*scale, *map(_spell_factor, monomial)])
