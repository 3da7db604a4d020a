"""Symbolic sizes as polynomials over names and calls, with their arithmetic and their text."""

from __future__ import annotations

import keyword
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple, NoReturn, TypeAlias

from pycomp.dialects.core.errors import Unsupported

BILLION = 10**9
MAX_WEIGHT = 96
"""The most names and calls in one size's formula. It bounds the time to infer an op's type."""
_MAX_SHOWN = 40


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
        self.weight: int = sum(map(factor_weight, factors))
        self.names: frozenset[str] = frozenset().union(*map(factor_names, factors))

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
        return from_terms(total)

    def __mul__(self, other: Dim) -> Dim:
        total: Terms = {}
        for left, a in self.terms.items():
            for right, b in terms_of(other).items():
                monomial = tuple(sorted(left + right, key=_spell_factor))
                total[monomial] = total.get(monomial, 0) + a * b
        return from_terms(total)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return FUNCTIONS["floordiv"](self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return FUNCTIONS["floordiv"](other, self)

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
FUNCTIONS: dict[str, Callable[[Dim, Dim], Dim]] = {}
"""The function behind each `Call`. `__init__` fills this in, to avoid an import cycle."""


class _Serial:
    last = 0


def symbol(name: str) -> Sym:
    """The size of that name. Names of the form `?N` are those that `unknown` gives."""
    if name[:1] == "?" and name[1:].isdecimal():
        _Serial.last = max(_Serial.last, int(name[1:]))
    return Sym({(name,): 1})


def unknown() -> Sym:
    """A fresh symbol, for a size that depends on data."""
    return symbol(f"?{_Serial.last + 1}")


def is_unknown(name: str) -> bool:
    """Whether a symbol must be read off a tensor, rather than being a size of an input."""
    return name.startswith("?")


def is_abbreviation(name: str) -> bool:
    """Whether a symbol is unknown only because its formula grew too long; see `abbreviated`."""
    return name.startswith("?x")


def abbreviated(dim: Sym) -> Sym:
    """The size itself or, past `MAX_WEIGHT`, an unknown symbol named by the formula's hash."""
    if dim.weight <= MAX_WEIGHT:
        return dim
    from hashlib import sha256

    return symbol(f"?x{sha256(dim.text.encode()).hexdigest()[:16]}")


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
    """The error for an unknown size that cannot be read from any tensor in scope."""
    if any(map(is_abbreviation, size.names)):
        return Unsupported("needs a size whose formula is too long to work with", size.names)
    return Unsupported("needs a size that depends on data", size.names)


def weight(dim: Dim) -> int:
    """The complexity of a size: the number of names and calls in its formula."""
    return dim.weight if isinstance(dim, Sym) else 0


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


def calls_in(dims: Iterable[Dim]) -> Iterator[Sym]:
    """Every call within these sizes, each before those within it."""
    for factor in (f for dim in dims for monomial in terms_of(dim) for f in monomial):
        if isinstance(factor, Call):
            yield call_of(*factor)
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


def from_terms(terms: Terms) -> Dim:
    terms = {monomial: c for monomial, c in terms.items() if c}
    return Sym(terms) if any(terms) else terms.get((), 0)


def call_of(function: str, left: Dim, right: Dim) -> Sym:
    return Sym({(Call(function, left, right),): 1})


def factor_weight(factor: Factor) -> int:
    return 1 if isinstance(factor, str) else 1 + weight(factor.left) + weight(factor.right)


def factor_names(factor: Factor) -> frozenset[str]:
    return frozenset([factor]) if isinstance(factor, str) else symbols(factor[1:])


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
