"""Quotients and fractions of sizes."""

import math

import numpy as np

from pycomp.dialects.core.dims.extremes import maximum
from pycomp.dialects.core.dims.polynomial import (
    BILLION,
    Call,
    Dim,
    Sym,
    call_of,
    from_terms,
    terms_of,
)
from pycomp.dialects.core.dims.proofs import at_least


def floordiv(a: Dim, b: Dim) -> Dim:
    if isinstance(b, Sym):
        exact = _exact_quotient(a, b)
        return call_of("floordiv", a, b) if exact is None else exact
    if b < 0:
        return -a // -b
    if isinstance(a, Sym) and a.weight > len(a.names) and at_least(b - 1, a) and at_least(a, 0):
        return 0  # such as a remainder
    whole = from_terms({monomial: c // b for monomial, c in terms_of(a).items()})
    rest = a - whole * b
    if not isinstance(rest, Sym):
        return whole
    offset = rest.terms.get((), 0)
    inner = getattr(rest - offset, "factor", None)
    if isinstance(inner, Call) and inner.function == "floordiv" and isinstance(inner.right, int):
        return whole + (inner.left + offset * inner.right) // (inner.right * b)
    return whole + call_of("floordiv", rest, b)


def ceildiv(a: Dim, b: Dim) -> Dim:
    return (a + b - 1) // b


def truncated(a: Dim, b: Dim) -> Dim:
    """The quotient rounded toward zero, for a divisor that is not negative."""
    return a if b == 1 else maximum(a, 0) // b - maximum(-a, 0) // b


def scaled(size: Dim, billionths: Dim) -> Dim:
    """A size times a float32, rounded to float32 and then down: 90 times 1.3 is 116."""
    if isinstance(size, Sym):
        return call_of("scaled", size, int(billionths))
    return math.floor(np.float32(size) * np.float32(int(billionths) / BILLION))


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
        step = from_terms({tuple(left): coefficient // scale})
        quotient, a = quotient + step, a - step * b
    return quotient
