"""What `xdsl-opt` finds through the `xdsl.universe` entry point."""

from collections.abc import Callable

from xdsl.passes import ModulePass
from xdsl.universe import Universe

from pycomp.compiler.plugins.registry import DIALECTS, own_passes


def _loader(kind: type[ModulePass]) -> Callable[[], type[ModulePass]]:
    return lambda: kind


UNIVERSE = Universe(
    all_dialects=DIALECTS, all_passes={kind.name: _loader(kind) for kind in own_passes()}
)
