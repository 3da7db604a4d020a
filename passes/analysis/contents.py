"""Interval arithmetic on the values that a tensor can hold, NaN and infinity included."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from pycomp.dialects.core import FLOAT32, Array, DType
from pycomp.dialects.core.dtypes import convert

_TINY = 2.0**-126
"""The least normal float32. Runtimes may flush anything smaller to zero."""


class Contents(NamedTuple):
    """`low` and `high` bound the finite elements; with `low > high` there are none."""

    low: float = math.inf
    high: float = -math.inf
    whole: bool = True
    """Whether every finite element is a whole number."""
    nan: bool = False
    minus_infinity: bool = False
    plus_infinity: bool = False

    @staticmethod
    @cache
    def any_finite(element: DType) -> Contents:
        return Contents(*element.bounds, whole=not element.is_float)

    @staticmethod
    @cache
    def anything(element: DType) -> Contents:
        return Contents(*element.bounds, not element.is_float, *[element.is_float] * 3)

    @staticmethod
    def of(array: Array) -> Contents:
        with np.errstate(invalid="ignore"):  # numpy warns when it widens a signalling NaN
            numbers = np.asarray(array, np.float64)
        if numbers.size == 1 and math.isfinite(only := numbers.item()):
            return Contents(only, only, only.is_integer())
        if numbers.size and math.isfinite(
            (low := float(numbers.min())) - (high := float(numbers.max()))
        ):
            return Contents(low, high, bool((numbers == np.rint(numbers)).all()))
        finite = numbers[np.isfinite(numbers)]
        return Contents(
            float(finite.min(initial=math.inf)),
            float(finite.max(initial=-math.inf)),
            bool((finite == np.rint(finite)).all()),
            *(bool(test(numbers).any()) for test in (np.isnan, np.isneginf, np.isposinf)),
        )

    @property
    def is_finite(self) -> bool:
        return not (self.nan or self.minus_infinity or self.plus_infinity)

    @property
    def magnitude(self) -> float:
        """A bound on the absolute value of the finite elements."""
        return max(-self.low, self.high, 0)

    def may_be(self, number: float) -> bool:
        return self.low <= number <= self.high

    def fits(self, element: DType) -> bool:
        """Whether they are all whole numbers that the type holds exactly."""
        least, most = element.exact_integers
        return self.whole and self.is_finite and least <= self.low and self.high <= most

    def samples(self) -> list[float]:
        """Its bounds, and the points in between where an elementwise op may not be monotonic."""
        turns = (-1, -0.0, 0.0, 1) if self.whole else (-1, -_TINY, -0.0, 0.0, _TINY, 1)
        ends = [self.low, self.high] if self.low <= self.high else []
        return [*ends, *filter(self.may_be, turns)]

    def specials(self) -> list[float]:
        flags = (self.nan, self.minus_infinity, self.plus_infinity)
        return [x for x, flag in zip((math.nan, -math.inf, math.inf), flags, strict=True) if flag]

    @lru_cache(maxsize=1024)  # noqa: B019
    def stored_as(self, element: DType, *, overflows: bool) -> Contents:
        """After rounding to a type. Unless it `overflows`, what is too large is taken to fit."""
        least, most = element.bounds
        if not element.is_float:
            if not self.is_finite or self.low <= least - 1 or self.high >= most + 1:
                return Contents.any_finite(element)  # it wraps
            return Contents(float(np.trunc(self.low)), float(np.trunc(self.high)))
        if self.low > self.high:
            return self
        ends = convert(np.clip([self.low, self.high], least, most), element).astype(np.float64)
        low, high = map(float, ends)
        if element.bits <= FLOAT32.bits:
            low, high = (0 if 0 < low < _TINY else low), (0 if -_TINY < high < 0 else high)
        return self._replace(
            low=low,
            high=high,
            minus_infinity=self.minus_infinity or (overflows and self.low < least),
            plus_infinity=self.plus_infinity or (overflows and self.high > most),
        )


def union(parts: Iterable[Contents]) -> Contents:
    low, high, whole, nan, minus, plus = zip(Contents(), *parts, strict=True)
    return Contents(min(low), max(high), all(whole), any(nan), any(minus), any(plus))


def applied(function: Callable[..., Array], *operands: Contents, whole: bool) -> Contents:
    """What an elementwise function gives, if it is monotonic between the operands' `samples`."""
    combinations = [*product(*([*each.samples(), *each.specials()] for each in operands))]
    points = np.array(combinations, np.float64).reshape(-1, len(operands)).T
    with np.errstate(all="ignore"):
        results = np.asarray(function(*points), np.float64)
    found = Contents.of(results)
    if found.is_finite:
        return found._replace(whole=whole)
    # On its way from a finite operand to infinity, as at a pole, it takes every large value.
    unbounded = Contents.of(results[np.isfinite(points).all(0)])
    most = float(np.finfo(np.float64).max)
    return found._replace(
        low=-most if unbounded.minus_infinity else found.low,
        high=most if unbounded.plus_infinity else found.high,
        whole=whole,
    )


@lru_cache(maxsize=1024)
def add(a: Contents, b: Contents) -> Contents:
    return applied(np.add, a, b, whole=a.whole and b.whole)


@lru_cache(maxsize=1024)
def subtract(a: Contents, b: Contents) -> Contents:
    return applied(np.subtract, a, b, whole=a.whole and b.whole)


@lru_cache(maxsize=1024)
def multiply(a: Contents, b: Contents) -> Contents:
    return applied(np.multiply, a, b, whole=a.whole and b.whole)


@lru_cache(maxsize=1024)
def total(term: Contents, count: Contents) -> Contents:
    """The range of a sum of `count` terms."""
    sums = multiply(Contents(term.low, term.high, term.whole), count)
    return union([sums, Contents(0, 0)] if count.may_be(0) else [sums])._replace(
        nan=term.nan or (term.minus_infinity and term.plus_infinity),
        minus_infinity=term.minus_infinity,
        plus_infinity=term.plus_infinity,
    )
