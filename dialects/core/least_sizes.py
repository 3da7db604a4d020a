"""Reasoning about sizes when the inputs' are known to be no less than some numbers."""

from bisect import bisect_left
from collections.abc import Collection, Mapping
from typing import TypeAlias

from pycomp.dialects.core.dims import Dim, at_least, is_unknown, substitute, symbol, symbols

LeastSizes: TypeAlias = Mapping[str, int]
"""The least value of each named size of the inputs; 0 for one that is not listed."""

_FAR = 1 << 24
"""The largest least size that is looked for."""


def is_positive(dim: Dim, least: LeastSizes) -> bool:
    """Whether the size is 1 or more from `least` on. False also means "cannot tell"."""
    shifts = {name: symbol(name) + least[name] for name in symbols([dim]) if name in least}
    return at_least(substitute(dim, shifts), 1)


def needed_for(dim: Dim, least: LeastSizes) -> dict[str, int] | None:
    """What to raise in `least` to keep a size positive: one name if that does, or else all.

    None if nothing is found, as for `t % 4` or `a - b`.
    """
    if is_positive(dim, least):
        return {}
    names = sorted(name for name in symbols([dim]) if not is_unknown(name))
    choices = [[name] for name in names] + [names] * (len(names) > 1)
    return next(filter(None, (_raised(dim, least, each) for each in choices)), None)


def _raised(dim: Dim, least: LeastSizes, names: Collection[str]) -> dict[str, int] | None:
    def raised_to(size: int) -> dict[str, int]:
        return {name: size for name in names if size > least.get(name, 0)}

    def suffices(size: int) -> bool:
        return is_positive(dim, {**least, **raised_to(size)})

    if not suffices(_FAR):
        return None
    enough = next(2**n for n in range(_FAR.bit_length()) if suffices(2**n))
    return raised_to(bisect_left(range(enough), True, enough // 2, key=suffices))
