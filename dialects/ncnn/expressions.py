"""Symbolic sizes in ncnn's expression language, where `1h` is the height of operand 1."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce

from pycomp.dialects.core import Dim, Need, Sym, Unsupported, supported
from pycomp.dialects.core.dims import BILLION, Call, Factor, at_least, brief, symbols, terms_of
from pycomp.dialects.ncnn.releases import MAY_2025

MAX_LENGTH = 255
MAX_OPERANDS = 10
_LETTERS = {1: "w", 2: "hw", 3: "chw", 4: "cdhw"}
_FUNCTIONS = {"min": "min", "max": "max", "floordiv": "//"}


class TooLong(Unsupported):
    """The sizes can be spelled, but not in as few characters as ncnn reads."""


def size_names(operand: int, dims: Sequence[Dim], batch: Dim) -> dict[Dim, str]:
    """What an expression calls each size of an operand."""
    pairs = zip((batch, *dims), "n" + _LETTERS[len(dims)], strict=True)
    return {dim: f"{operand}{letter}" for dim, letter in pairs if isinstance(dim, Sym)}


def needs(dims: Sequence[Dim]) -> Iterator[Need]:
    """The release needed by a layer that takes these sizes as an expression."""
    yield Need(MAY_2025, "size expressions", symbols(dims))


def spell(dims: Sequence[Dim], names: Mapping[Dim, str]) -> str:
    text = ",".join(_spell(dim, names) for dim in dims)
    if len(text) > MAX_LENGTH:
        raise TooLong(f"the sizes {brief(dims)} are too involved for ncnn", symbols(dims))
    return text


def parts(dims: Iterable[Dim], names: Mapping[Dim, str]) -> Iterator[Sym]:
    """The subexpressions that a helper blob's size could replace, to shorten these sizes."""
    for factor in (f for dim in dims for monomial in terms_of(dim) for f in monomial):
        if isinstance(factor, Call) and not _named(call := Sym({(factor,): 1}), names):
            yield from [call] if at_least(call, 0) else []
            yield from parts(factor[1:], names)


def mentions(text: str, operand: int) -> bool:
    return any(f"{operand}{letter}" in text for letter in "nchdw")


def _spell(dim: Dim, names: Mapping[Dim, str]) -> str:
    if not isinstance(dim, Sym):
        supported(abs(dim) < 2**31, f"the size {dim} is too large for ncnn")
        return str(dim)
    if named := _named(dim, names):
        return named
    terms = []
    for monomial, coefficient in terms_of(dim).items():
        factors = [_spell_factor(factor, names) for factor in monomial]
        scale = [] if coefficient == 1 and factors else [_spell(coefficient, names)]
        terms.append(_chain("*", [*factors, *scale]))
    return _chain("+", terms)


def _named(dim: Sym, names: Mapping[Dim, str]) -> str | None:
    """The size as an operand's size plus a constant, if it can be written so."""
    if dim in names:
        return names[dim]
    varying = dim.terms | {(): 0}
    alike = (known for known in names if terms_of(known) | {(): 0} == varying)
    return next((f"+({names[known]},{dim - known})" for known in alike), None)


def _spell_factor(factor: Factor, names: Mapping[Dim, str]) -> str:
    if named := _named(Sym({(factor,): 1}), names):
        return named
    if isinstance(factor, str):
        raise Unsupported(f"no operand has the size {factor}", frozenset([factor]))
    if factor.function == "scaled":
        return f"floor(*({_spell(factor.left, names)},{int(factor.right) / BILLION}))"
    sides = f"{_spell(factor.left, names)},{_spell(factor.right, names)}"
    if factor.function == "floordiv" and not at_least(factor.left, 0):
        return f"floor(/({sides}))"  # ncnn's // truncates
    return f"{_FUNCTIONS[factor.function]}({sides})"


def _chain(operator: str, operands: Sequence[str]) -> str:
    return reduce(lambda left, right: f"{operator}({left},{right})", operands)
