"""Figures as Markdown tables."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import geometric_mean

from benchmarks.contest import Figures, Outcome

Results = Mapping[str, tuple[Outcome, Outcome]]
"""For each model, pycomp's outcome and then its peer's."""


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The first column holds names, and the others figures."""
    rule = ["---", *["---:"] * (len(heading) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (heading, rule, *rows))


def comparison(columns: Sequence[str], peer: str, groups: Mapping[str, Results]) -> str:
    """Each group of models is followed by its own means."""
    heading = ["Model", *(cell for name in columns for cell in (f"{name}: pycomp", peer, "Ratio"))]
    rows = []
    for group, results in groups.items():
        for name, (ours, theirs) in results.items():
            sides = _cells(ours), _cells(theirs), [f"{r:.2f}" for r in _ratios(ours, theirs)]
            cells = (s[i] if i < len(s) else "" for i in range(len(columns)) for s in sides)
            rows.append([name.replace("|", r"\|"), *cells])
        if count := sum(1 for pair in results.values() if _ratios(*pair)):
            cells = (cell for mean in means(results) for cell in ("", "", f"**{mean:.2f}**"))
            rows.append([f"**{group}: geometric mean of {count}**", *cells])
    return table(heading, rows)


def means(results: Results) -> Figures:
    """The mean ratio in each column. A model counts only if both sides have figures for it."""
    ratios = filter(None, (_ratios(*pair) for pair in results.values()))
    return tuple(map(geometric_mean, zip(*ratios, strict=True)))


def headline(results: Results, peer: str, column: int = 0) -> str:
    found = means(results)
    return f"{found[column]:.2f} \N{MULTIPLICATION SIGN} {peer}" if found else f"{peer} fails"


def figure(number: float) -> str:
    return f"{number:.{0 if number >= 100 else 1 if number >= 10 else 2}f}"


def _ratios(ours: Outcome, theirs: Outcome) -> Figures:
    if isinstance(ours, str) or isinstance(theirs, str):
        return ()
    return tuple(a / b for a, b in zip(ours, theirs, strict=True))


def _cells(outcome: Outcome) -> list[str]:
    return [outcome] if isinstance(outcome, str) else list(map(figure, outcome))
