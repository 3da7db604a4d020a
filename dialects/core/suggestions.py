"""Messages for a name that is not there."""

from collections.abc import Iterable

from pycomp.dialects.core import Diagnostic

_FEW = 8


def unknown_name(kind: str, name: str, known: Iterable[str]) -> Diagnostic:
    import difflib

    names = list(dict.fromkeys(known))
    hints = [f"Did you mean {nearest!r}?" for nearest in difflib.get_close_matches(name, names, 1)]
    if "=" in name:
        hints.append("To give several, repeat the flag.")
    if len(names) <= _FEW:
        hints.append(f"There are: {', '.join(map(repr, names))}." if names else "There is none.")
    return Diagnostic(f"there is no {kind} {name!r}", hint=" ".join(hints), code="unknown-name")
