"""Questions about the whole program that rules ask of a value of the `onnx` dialect.

`steps`: does a step follow? `ranges`: what can it hold? `storage`: how is a weight stored?
Each answers in time linear in the program, at any depth, and is cautious where it cannot tell.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pycomp.passes.analysis.contents import Contents
    from pycomp.passes.analysis.ranges import contents as contents_of
    from pycomp.passes.analysis.ranges import ordinary_contents as ordinary_contents_of
    from pycomp.passes.analysis.steps import must_stay_exact, step_follows
    from pycomp.passes.analysis.storage import Stored, stored

__all__ = [
    "Contents",
    "Stored",
    "contents_of",
    "must_stay_exact",
    "ordinary_contents_of",
    "step_follows",
    "stored",
]
_HOMES = {
    "Contents": "contents:Contents",
    "Stored": "storage:Stored",
    "contents_of": "ranges:contents",
    "must_stay_exact": "steps:must_stay_exact",
    "ordinary_contents_of": "ranges:ordinary_contents",
    "step_follows": "steps:step_follows",
    "stored": "storage:stored",
}


def __getattr__(name: str) -> object:
    """Each loads on first use, since the drivers import this package for its solver alone."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"{__name__}.{_HOMES[name]}")
