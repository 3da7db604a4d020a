"""pycomp's dialects and passes by name. Each is imported when it is first asked for."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module

from xdsl.context import Context
from xdsl.ir import Dialect
from xdsl.passes import ModulePass

from pycomp.compiler.plugins import Extensions, add_installed_plugins
from pycomp.dialects.core import CompileError
from pycomp.dialects.core.dialect import CORE
from pycomp.dialects.core.suggestions import unknown_name

BACKENDS = ("webnn", "ngraph", "ncnn")
_SHARED_PASSES = (
    "optimize",
    "optimize.fold_constants",
    "optimize.fold_casts",
    "optimize.cleanup",
    "compress.half_weights",
    "materialize_constants",
    "to_onnx",
)


def _dialect(name: str) -> Dialect:
    return import_module(f"pycomp.dialects.{name}").DIALECT


DIALECTS: dict[str, Callable[[], Dialect]] = {
    "pycomp": lambda: CORE,
    **{name: partial(_dialect, name) for name in ("onnx", *BACKENDS)},
}


def make_context(extensions: Extensions | None = None) -> Context:
    from xdsl.dialects import get_all_dialects

    ctx = Context()
    loaders = get_all_dialects() | DIALECTS
    for dialect in extensions.dialects if extensions else ():
        if dialect.name in DIALECTS:
            raise CompileError(f"a plugin's ops need a dialect of their own, not {dialect.name!r}")
        loaders.pop(dialect.name, None)
        ctx.load_dialect(dialect)
    for name, load in loaders.items():
        ctx.register_dialect(name, load)
    return ctx


def find_dialect(name: str, extensions: Extensions) -> Dialect | None:
    if name in DIALECTS:
        return DIALECTS[name]()
    if all(dialect.name != name for dialect in extensions.dialects):
        add_installed_plugins(extensions)
    return next((dialect for dialect in extensions.dialects if dialect.name == name), None)


def own_passes(likely: str = "") -> Iterator[type[ModulePass]]:
    """Every pass of ours. Those of a target that is named in `likely` come first."""
    named = [target for target in BACKENDS if target in likely]
    for target in named:
        yield from import_module(f"pycomp.passes.to_{target}").PASSES
    for name in _SHARED_PASSES:
        module = import_module(f"pycomp.passes.{name}")
        for member in vars(module).values():
            is_pass = isinstance(member, type) and issubclass(member, ModulePass)
            if is_pass and member.__module__ == module.__name__:
                yield member
    for target in (target for target in BACKENDS if target not in named):
        yield from import_module(f"pycomp.passes.to_{target}").PASSES


def find_pass(name: str, extensions: Extensions) -> type[ModulePass]:
    """A plugin's pass, one of ours, an installed plugin's or one of xDSL's, in that order."""
    if name in extensions.passes:
        return extensions.passes[name]
    if found := next((each for each in own_passes(name) if each.name == name), None):
        return found
    add_installed_plugins(extensions)
    if name in extensions.passes:
        return extensions.passes[name]
    from xdsl.transforms import get_all_passes

    if load := get_all_passes().get(name):
        return load()
    names = [*extensions.passes, *(each.name for each in own_passes())]
    unknown = unknown_name("pass or pipeline", name, names)
    targets = ", ".join(f"onnx-to-{target}" for target in BACKENDS)
    hint = f"{unknown.hint} The targets are {targets}; `pycomp list` shows the rest."
    raise CompileError(replace(unknown, hint=hint.strip()))
