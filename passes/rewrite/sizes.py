"""Checking that a plugin's rule keeps the shape of the result that it replaces.

Type inference treats a dynamic size as compatible with any other, since models rely on that. For a
rule the check is stricter: returning `4 * t` elements in place of `t` is a bug.
"""

from collections.abc import Iterable

from xdsl.ir import Operation

from pycomp.dialects.core import Diagnostic, Dim, program, shape, warn
from pycomp.dialects.core.dims import is_unknown, symbols
from pycomp.dialects.core.least_sizes import is_positive
from pycomp.dialects.core.types import Typed, compatible, is_ranked


def size_pairs(new: Typed, old: Typed) -> list[tuple[Dim, Dim]]:
    """The sizes of two tensors, axis by axis."""
    is_comparable = is_ranked(new) and is_ranked(old) and compatible(new, old)
    return list(zip(shape(new), shape(old), strict=True)) if is_comparable else []


def other_size(rule: str, op: Operation, pairs: Iterable[tuple[Dim, Dim]]) -> str | None:
    """A message if a new size provably differs from the old one. It warns where it cannot tell."""
    for new, old in pairs:
        if new == old or any(map(is_unknown, symbols([old]))):  # then the op promises no size
            continue
        least = dict.fromkeys(symbols([new, old]), 2)  # at 0 and 1, many a wrong size is right
        if is_positive(new - old, least) or is_positive(old - new, least):
            return f"its size is {new}, not {old}"
        message = f"the rule {rule} gave a size of {new} for {old}, and these cannot be compared"
        hint = "The result is right only where they are equal; try the model with --check."
        warn(Diagnostic(message, program.node_of(op), hint, "plugin"))
    return None
