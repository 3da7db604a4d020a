"""What `xdsl-opt` finds through the `xdsl.universe` entry point: ours, and installed plugins'."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import entry_points
from typing import TypeVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.universe import Universe

from pycomp.compiler.plugins.extensions import Extensions
from pycomp.compiler.plugins.loading import add_installed_plugins
from pycomp.compiler.plugins.registry import DIALECTS, own_passes
from pycomp.dialects.core import CompileError, warn
from pycomp.passes.rewrite.rules import Rules, overriding

T = TypeVar("T")


def _universe() -> Universe:
    plugins = _installed_plugins()
    dialects = {each.name: _loader(each) for each in plugins.dialects} | DIALECTS
    passes = plugins.passes | {kind.name: kind for kind in own_passes()}
    for entry in entry_points(group="xdsl.universe"):  # xDSL refuses a name that two of them have
        if entry.module != __name__:
            other = entry.load()
            dialects = {n: load for n, load in dialects.items() if n not in other.all_dialects}
            passes = {n: kind for n, kind in passes.items() if n not in other.all_passes}
    return Universe(
        all_dialects=dialects,
        all_passes={n: partial(_with_rules, kind, plugins.rules) for n, kind in passes.items()},
    )


def _installed_plugins() -> Extensions:
    """A broken one must not stop `xdsl-opt`, which may be run for something else."""
    try:
        add_installed_plugins(plugins := Extensions())
    except CompileError as error:
        for each in error.diagnostics:
            warn(each)
        return Extensions()
    return plugins


def _loader(value: T) -> Callable[[], T]:
    return lambda: value


def _with_rules(kind: type[ModulePass], rules: Sequence[Rules]) -> type[ModulePass]:
    """The pass with plugins' rules in force, which is otherwise our pass manager's job."""

    def apply(self: ModulePass, ctx: Context, op: ModuleOp) -> None:
        with overriding(rules):
            kind.apply(self, ctx, op)

    return type(kind.__name__, (kind,), {"apply": apply}) if rules else kind


UNIVERSE = _universe()
