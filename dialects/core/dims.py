"""Sizes that are known only at run time, as polynomials over named, non-negative symbols.

`==` on sizes means "provably equal". Whatever needs the number itself (`<`, `range`, `int`)
raises `Unsupported`, so a rule written for static shapes declines on dynamic ones by itself.
"""

from __future__ import annotations

import keyword
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, NoReturn, TypeAlias

from pycomp.dialects.core.errors import Unsupported


class Call(NamedTuple):
    """A factor that is not polynomial: `floordiv`, `min` or `max` of two sizes."""

    function: str
    left: Dim
    right: Dim


Factor: TypeAlias = str | Call
Monomial: TypeAlias = tuple[Factor, ...]
Terms: TypeAlias = dict[Monomial, int]


class Sym:
    """A size that is not a plain number. Build one with `symbol` and arithmetic."""

    __slots__ = ("terms", "text")

    def __init__(self, terms: Terms) -> None:
        self.terms = dict(sorted(terms.items(), key=lambda term: _order(term[0])))
        self.text = " + ".join(_spell_term(*term) for term in self.terms.items())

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
        raise Unsupported(f"needs a fixed size where the model has {self}", symbols([self]))

    __index__ = __int__ = __float__ = __truediv__ = __rtruediv__ = __pow__ = _needs_number
    __lt__ = __le__ = __gt__ = __ge__ = _needs_number


Dim: TypeAlias = int | Sym
Shape: TypeAlias = tuple[Dim, ...]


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
    """Whether a symbol depends on data, rather than being a size of an input."""
    return name.startswith("?")


def terms_of(dim: Dim) -> Terms:
    return dim.terms if isinstance(dim, Sym) else {(): int(dim)}


def symbols(dims: Iterable[Dim]) -> frozenset[str]:
    """The names that occur in these sizes."""
    found: set[str] = set()
    for factor in (f for dim in dims for monomial in terms_of(dim) for f in monomial):
        found |= {factor} if isinstance(factor, str) else symbols([factor.left, factor.right])
    return frozenset(found)


def product(dims: Iterable[Dim]) -> Dim:
    total: Dim = 1
    for dim in dims:
        total = total * dim
    return total


def ceildiv(a: Dim, b: Dim) -> Dim:
    return (a + b - 1) // b


def minimum(a: Dim, b: Dim) -> Dim:
    return a if at_least(b, a) else b if at_least(a, b) else _call("min", *sorted((a, b), key=str))


def maximum(a: Dim, b: Dim) -> Dim:
    return a if at_least(a, b) else b if at_least(b, a) else _call("max", *sorted((a, b), key=str))


def may_equal(a: Dim, b: Dim) -> bool:
    """False only for two different numbers: what a type rule can demand of sizes."""
    return a == b or isinstance(a, Sym) or isinstance(b, Sym)


def at_least(a: Dim, b: Dim) -> bool:
    """Whether a >= b whatever the symbols are. False also means "cannot tell"."""
    gap = a - b
    if not isinstance(gap, Sym):
        return gap >= 0
    if all(c > 0 and all(map(_is_non_negative, monomial)) for monomial, c in gap.terms.items()):
        return True
    for monomial, c in gap.terms.items():
        if len(monomial) == 1 and isinstance(call := monomial[0], Call):
            rest = gap - c * _call(*call)
            if call.function != "floordiv":
                needs = all if (call.function == "min") == (c > 0) else any
                return needs(at_least(rest + c * side, 0) for side in (call.left, call.right))
            if isinstance(call.right, int):  # left - (right - 1) <= right * call <= left
                bound = call.left - (call.right - 1) * (c > 0)
                return at_least(rest * call.right + c * bound, 1 - call.right)
    return False


FUNCTIONS: dict[str, Callable[[Dim, Dim], Dim]] = {
    "floordiv": lambda a, b: a // b,
    "min": minimum,
    "max": maximum,
}


def substitute(dim: Dim, values: Mapping[str, Dim]) -> Dim:
    """The size with these symbols replaced; a number once all of them are."""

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


def _is_non_negative(factor: Factor) -> bool:
    if isinstance(factor, str):
        return True
    needs = any if factor.function == "max" else all
    return needs(at_least(side, 0) for side in (factor.left, factor.right))


def _floordiv(a: Dim, b: Dim) -> Dim:
    if isinstance(b, Sym):
        exact = _exact_quotient(a, b)
        return _call("floordiv", a, b) if exact is None else exact
    if b < 0:
        return -a // -b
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
