"""Names for the values in a file."""

from collections.abc import Iterable


class UniqueNames:
    """Gives out each name once; a repeated or empty one gets a number."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._counts = dict.fromkeys(("", *reserved), 0)

    def spell(self, stem: str, suffix: str = "") -> str:
        """The name as the file can hold it. A format with rules for names overrides this."""
        return stem + suffix

    def claim(self, wanted: str) -> str:
        name = stem = self.spell(wanted)
        while name in self._counts:
            self._counts[stem] += 1
            name = self.spell(stem, f"_{self._counts[stem]}")
        self._counts[name] = 0
        return name
