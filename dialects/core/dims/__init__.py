"""Sizes that are known only at run time, as polynomials over named, non-negative symbols.

`==` on sizes means "provably equal". Whatever needs the number itself (`<`, `range`, `int`)
raises `Unsupported`, so a rule written for static shapes declines on dynamic ones by itself.
"""

from pycomp.dialects.core.dims.division import ceildiv, floordiv, scaled, truncated
from pycomp.dialects.core.dims.equalities import demanded_equalities, may_equal
from pycomp.dialects.core.dims.extremes import compact, maximum, minimum
from pycomp.dialects.core.dims.polynomial import (
    BILLION,
    FUNCTIONS,
    MAX_WEIGHT,
    Call,
    Dim,
    Factor,
    Monomial,
    Shape,
    Sym,
    Terms,
    abbreviated,
    brief,
    calls_in,
    is_abbreviation,
    is_unknown,
    not_worked_out,
    product,
    substitute,
    symbol,
    symbols,
    terms_of,
    unknown,
    weight,
)
from pycomp.dialects.core.dims.proofs import at_least, period_of, upper_bound

__all__ = [
    "BILLION",
    "FUNCTIONS",
    "MAX_WEIGHT",
    "Call",
    "Dim",
    "Factor",
    "Monomial",
    "Shape",
    "Sym",
    "Terms",
    "abbreviated",
    "at_least",
    "brief",
    "calls_in",
    "ceildiv",
    "compact",
    "demanded_equalities",
    "is_abbreviation",
    "is_unknown",
    "maximum",
    "may_equal",
    "minimum",
    "not_worked_out",
    "period_of",
    "product",
    "scaled",
    "substitute",
    "symbol",
    "symbols",
    "terms_of",
    "truncated",
    "unknown",
    "upper_bound",
    "weight",
]

FUNCTIONS.update(floordiv=floordiv, min=minimum, max=maximum, scaled=scaled)
