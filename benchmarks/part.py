"""What each part of the benchmark is given, and what it gives back."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from benchmarks.case import Case, Failure
from benchmarks.catalog import public_models
from pycomp.dialects.core.errors import collect_warnings

TARGETS = {"webnn": "WebNN", "ngraph": "OpenVINO", "ncnn": "ncnn"}


@dataclass(frozen=True)
class Selection:
    """What the command line asks for."""

    targets: Sequence[str]
    only: re.Pattern[str]
    models: Path | None
    turns: int

    @cached_property
    def cases(self) -> list[Case]:
        if self.models is None:
            folders = list(public_models(self.only))
        else:
            found = (path.parent for path in sorted(self.models.glob("*/model.onnx")))
            folders = [folder for folder in found if self.only.search(folder.name)]
        if not folders:
            where = self.models or "the catalogue"
            raise Failure(f"no model in {where} matches {self.only.pattern!r}")
        with collect_warnings():
            return [Case(folder) for folder in folders]


@dataclass(frozen=True)
class Report:
    markdown: str
    headlines: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """Cells of the README's summary, by target and the heading of the column."""
