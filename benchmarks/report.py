"""The results as Markdown."""

import os
import platform
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import distributions
from statistics import geometric_mean

from benchmarks import ort_web
from benchmarks.measures import Outcome

_PACKAGES = ("pycomp", "onnxruntime", "openvino", "ncnn", "pnnx")


def hardware() -> str:
    import openvino

    processor = openvino.Core().get_property("CPU", "FULL_DEVICE_NAME").strip()
    versions = [
        f"{name} {d.version}" for name in _PACKAGES for d in [*distributions(name=name)][:1]
    ]
    return (
        f"{processor}, {os.cpu_count()} cores, "
        f"{platform.system()}, Python {platform.python_version()}; {', '.join(versions)}, "
        f"onnxruntime-web {ort_web.VERSION}."
    )


def table(columns: Sequence[str], peer: str, results: Mapping[str, Sequence[Outcome]]) -> str:
    """A model counts towards the means only if both sides have figures for it."""
    heading = ["Model", *(cell for name in columns for cell in (f"{name}: pycomp", peer, "Ratio"))]
    rows, ratios = [heading, ["---", *["---:"] * (len(heading) - 1)]], []
    for name, (ours, theirs) in results.items():
        shares: list[float] = []
        if not isinstance(ours, str) and not isinstance(theirs, str):
            ratios.append(shares := [a / b for a, b in zip(ours, theirs, strict=True)])
        cells = [_cells(ours), _cells(theirs), [f"{share:.2f}" for share in shares]]
        by_column = (
            side[i] if i < len(side) else "" for i in range(len(columns)) for side in cells
        )
        rows.append([name.replace("|", r"\|"), *by_column])
    if ratios:
        means = (f"**{geometric_mean(column):.2f}**" for column in zip(*ratios, strict=True))
        title = f"**Geometric mean of {len(ratios)}**"
        rows.append([title, *(cell for mean in means for cell in ("", "", mean))])
    return "\n".join(map(_line, rows))


def _cells(outcome: Outcome) -> list[str]:
    if isinstance(outcome, str):
        return [outcome]
    return [f"{figure:.{0 if figure >= 100 else 1 if figure >= 10 else 2}f}" for figure in outcome]


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
