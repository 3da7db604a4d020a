"""Comparing the sizes that follow from the numbers of tokens."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import pairwise

from pycomp.dialects.core import Dim, Sym, product
from pycomp.dialects.core.dims import substitute, symbols

_TRIED = (0, 1, 2, 3, 5, 8, 13, 31, 64, 100, 257, 1000, 4099, 70001)
"""Sizes are compared at these token counts, since symbolic proofs fail on `min` and `max`."""
_OTHER_SIZE = 7


class TokenSizes:
    """`count` and `total` are the numbers of new and of all tokens."""

    def __init__(self, count: Dim, total: Sym, limit: int | None) -> None:
        self.count, self.total, self._limit = count, total, limit or math.inf
        self._names = symbols([count, total])
        self.samples = cache(self._samples)

    def are_padded(self, *dims: Dim) -> bool:
        return not self._names.isdisjoint(symbols(dims))

    def _samples(self, dim: Dim) -> dict[tuple[Dim, Dim], int]:
        """Its values, by the numbers of old and of new tokens."""
        others = dict.fromkeys(symbols([dim]), _OTHER_SIZE)
        counts = _TRIED[1:] if isinstance(self.count, Sym) else [self.count]

        def at(old: int, new: int) -> int:
            sizes = dict.fromkeys(self._names, new) | {str(self.total.factor): old + new}
            return int(substitute(dim, others | sizes))

        return {(p, n): at(p, n) for p in _TRIED for n in counts if p + n <= self._limit}

    def grows(self, dim: Dim) -> bool:
        """Whether more tokens never make it smaller, so that the padded size has room."""
        samples = self.samples(dim)
        return all(
            samples.get(more, math.inf) >= samples.get(fewer, -math.inf)
            for low, high in pairwise(_TRIED)
            for other in (*_TRIED, self.count)
            for fewer, more in (((low, other), (high, other)), ((other, low), (other, high)))
        )

    def layout(self, dims: Sequence[Dim]) -> list[object]:
        """What a reshape must keep: each padded axis's size, and the product of those before."""
        padded = (axis for axis, dim in enumerate(dims) if self.are_padded(dim))
        return [(self.samples(product(dims[:axis])), self.samples(dims[axis])) for axis in padded]
