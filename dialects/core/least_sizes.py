"""Reasoning about symbolic sizes, given lower bounds on the inputs' dimensions."""

from bisect import bisect_left
from collections.abc import Mapping
from contextlib import suppress
from typing import TypeAlias

from pycomp.dialects.core.dims import Dim, at_least, is_unknown, substitute, symbol, symbols, weight
from pycomp.dialects.core.errors import CompileError, Diagnostic

LeastSizes: TypeAlias = Mapping[str, int]
"""The minimum of each named input dimension; 0 for one that is not listed."""

_FAR = 1 << 24
"""The largest least size that is looked for."""
_TRIED_BELOW = 256


def check_sizes(least: LeastSizes, sizes: Mapping[str, Dim]) -> None:
    """Refuse sizes below a program's minimums."""
    for name, needed in least.items():
        if isinstance(size := sizes.get(name), int) and size < needed:
            message = f"the size {name!r} must be at least {needed}, not {size}"
            hint = "For a smaller one, compile the .onnx file with that size bound."
            raise CompileError(Diagnostic(message, hint=hint, code="shape"))


def is_positive(dim: Dim, least: LeastSizes) -> bool:
    """Whether the size is at least 1, given these minimums. False also means "cannot tell"."""
    return at_least(_shifted(dim, least, 1), 1)


def simplified(dim: Dim, least: LeastSizes) -> Dim:
    """An equal size given these minimums: with t >= 4, `max(t - 4, 0)` is `t - 4`."""
    return min(dim, _shifted(_shifted(dim, least, 1), least, -1), key=weight)


def _shifted(dim: Dim, least: LeastSizes, sign: int) -> Dim:
    names = (name for name in symbols([dim]) if name in least)
    return substitute(dim, {name: symbol(name) + sign * least[name] for name in names})


def needed_for(dim: Dim, least: LeastSizes) -> dict[str, int] | None:
    """The higher minimums that make a size positive: `t - 4` needs `{"t": 5}`.

    None if there are none, as for `t % 4` or `a - b`.
    """
    if is_positive(dim, least):
        return {}
    names = sorted(name for name in symbols([dim]) if not is_unknown(name))
    raised = {**least, **dict.fromkeys(names, _FAR)}
    if not is_positive(dim, raised):
        return None
    for name in names:
        raised[name] = _lowest(dim, raised, name, least.get(name, 0))
    return {name: raised[name] for name in names if raised[name] > least.get(name, 0)}


def _lowest(dim: Dim, least: LeastSizes, name: str, start: int) -> int:
    """The lowest minimum for one name that keeps the size positive."""

    def suffices(more: int) -> bool:
        return is_positive(dim, {**least, name: start + more})

    enough = next((2**n for n in range(_FAR.bit_length()) if suffices(2**n)), _FAR)
    lowest = start + bisect_left(range(enough), True, enough // 2, key=suffices)
    with suppress(ZeroDivisionError):  # proofs lose a little at each division, so try the numbers
        for size in reversed(range(max(start, lowest - _TRIED_BELOW), lowest)):
            if not is_positive(substitute(dim, {name: size}), least):
                break
            lowest = size
    return lowest
