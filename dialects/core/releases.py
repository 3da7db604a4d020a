"""The releases of a runtime, and which of them a program needs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from xdsl.dialects.builtin import ModuleOp

from pycomp.dialects.core import program
from pycomp.dialects.core.op import Op


@dataclass(frozen=True, order=True)
class Release:
    """A version of a runtime. As text it is the name of its profile: `openvino-2024.6`."""

    runtime: str
    version: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.runtime}-{'.'.join(map(str, self.version))}"

    def named_alike(self, name: str) -> "Release | None":
        """The release with this name, if it is of the same runtime and numbered the same way."""
        first, *others = self.version
        number = rf"\d{{{len(str(first))}}}" + r"\.\d+" * len(others)
        found = re.fullmatch(rf"{re.escape(self.runtime)}-({number})(\.\d+)?", name)
        return Release(self.runtime, tuple(map(int, found[1].split(".")))) if found else None


class Need(NamedTuple):
    """A feature that an op uses, and that earlier releases lack or get wrong."""

    release: Release
    """The first known release in which it works."""
    feature: str
    open_sizes: frozenset[str] = frozenset()
    """The dynamic sizes that cause the need. Fixing them avoids it."""


class ReleasedOp(Op):
    """An op of a runtime whose releases differ. Profiles and the interface file follow from it."""

    since: ClassVar[Release | None] = None
    """The first release that has the op. None stands for all that the target knows."""

    def needs(self) -> Iterator[Need]:
        """Override it to add what only some attributes or operands need."""
        if self.since:
            yield Need(self.since, self.name.partition(".")[2])


def describe_needs(module: ModuleOp, oldest: Release) -> dict[str, Any]:
    """The interface file's `needs`: the least release, and what earlier ones lack."""
    ops = (op for op in program.operations(program.body(module)) if isinstance(op, ReleasedOp))
    needs = [need for op in ops for need in op.needs() if need.release.version > oldest.version]
    least = max((need.release for need in needs), default=oldest)
    features = {need.feature for need in needs if need.release == least}
    return {"needs": {"release": str(least), "for": sorted(features)}}
