"""`min` and `max` of symbolic sizes, simplified as far as can be proved."""

from functools import lru_cache, partial, reduce

from pycomp.dialects.core.dims.polynomial import Dim, Sym, call_of, terms_of, weight
from pycomp.dialects.core.dims.proofs import Summand, at_least, summands

_MAX_OPTIONS = 8
"""How many nested `min` or `max` calls are expanded in search of redundant arguments."""


def minimum(a: Dim, b: Dim) -> Dim:
    return a if at_least(b, a) else b if at_least(a, b) else compact(_extreme("min", a, b))


def maximum(a: Dim, b: Dim) -> Dim:
    return a if at_least(a, b) else b if at_least(b, a) else compact(_extreme("max", a, b))


def compact(dim: Dim) -> Dim:
    """An equal size with fewer calls, if one is found: `t - min(t, 1)` is `max(t - 1, 0)`."""
    return _compact(dim) if isinstance(dim, Sym) else dim


def _extreme(function: str, a: Dim, b: Dim) -> Sym:
    return call_of(function, *sorted((a, b), key=str))


@lru_cache(maxsize=1 << 12)
def _compact(dim: Dim) -> Dim:
    forms = [_flattened("max", dim), _flattened("min", dim)]
    if len(calls := summands(dim, "min", "max")) > 1:
        forms.append(reduce(_with_hinge, calls, dim))
    best = min(forms, key=weight)
    return compact(best) if weight(best) < weight(dim) else dim


def _flattened(function: str, dim: Dim) -> Dim:
    """The size as one flat `min` or `max`, without the arguments that can never be chosen."""

    def beats(a: Dim, b: Dim) -> bool:
        return at_least(a, b) if function == "max" else at_least(b, a)

    waiting: list[Dim] = [dim]
    options: list[Dim] = []
    for _ in range(_MAX_OPTIONS):
        if (nested := next((each for each in waiting if summands(each, function)), None)) is None:
            break
        waiting.remove(nested)
        waiting += summands(nested, function)[0].cases(nested)
    for each in waiting:
        if not any(beats(other, each) for other in options):
            options = [*(other for other in options if not beats(each, other)), each]
    return reduce(partial(_extreme, function), options)


def _with_hinge(dim: Dim, summand: Summand) -> Dim:
    """Rewrite `max(a, b)` as `b + max(a - b, 0)`, and `min` likewise, so that such terms cancel."""
    function, a, b = summand.call
    if next(iter(terms_of(a - b).values())) < 0:
        a, b = b, a
    hinge = _flattened("max", _extreme("max", a - b, 0))
    return summand.replaced(dim, b + hinge if function == "max" else a - hinge)
