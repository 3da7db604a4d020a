"""Targets, dialects and passes by name. Each is imported when it is first asked for."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module

from xdsl.context import Context
from xdsl.ir import Dialect
from xdsl.passes import ModulePass

from pycomp.compiler.backend import Backend
from pycomp.compiler.plugins.built_in import BACKENDS, TARGETS
from pycomp.compiler.plugins.extensions import Extensions
from pycomp.compiler.plugins.loading import add_installed_plugins
from pycomp.dialects.core import CompileError
from pycomp.dialects.core.dialect import CORE
from pycomp.dialects.core.suggestions import unknown_name

_SHARED_PASSES = (
    "optimize",
    "optimize.fold_constants",
    "optimize.fold_casts",
    "optimize.cleanup",
    "optimize.tied_tables",
    "optimize.slice_lengths",
    "compress.half_weights",
    "decoder",
    "decoder.branches",
    "decoder.growth",
    "decoder.state",
    "materialize_constants",
    "to_onnx",
    "quantize.pipeline",
    "quantize.formats",
    "quantize.equalize",
    "quantize.ranges",
    "quantize.weights",
    "quantize.biases",
    "quantize.limit",
    "quantize.qdq",
    "quantize.folding",
    "quantize.onnxruntime_forms",
)
DIALECTS: dict[str, Callable[[], Dialect]] = {
    "pycomp": lambda: CORE,
    **{name: backend.load_dialect for name, backend in BACKENDS.items()},
}


def targets(extensions: Extensions) -> list[Backend]:
    """Every backend that a program can be lowered to."""
    add_installed_plugins(extensions)
    return [*TARGETS, *extensions.backends.values()]


def find_backend(name: str, extensions: Extensions) -> Backend | None:
    if name not in BACKENDS and name not in extensions.backends:
        add_installed_plugins(extensions)
    return BACKENDS.get(name) or extensions.backends.get(name)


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
    named = [target for target in TARGETS if target.name in likely]
    for target in named:
        yield from target.load_passes()
    for name in _SHARED_PASSES:
        module = import_module(f"pycomp.passes.{name}")
        for member in vars(module).values():
            is_pass = isinstance(member, type) and issubclass(member, ModulePass)
            if is_pass and member.__module__ == module.__name__:
                yield member
    for target in (target for target in TARGETS if target not in named):
        yield from target.load_passes()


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
    pipelines = ", ".join(target.load_pipeline().name for target in targets(extensions))
    hint = f"{unknown.hint} The targets are {pipelines}; `pycomp list` shows the rest."
    raise CompileError(replace(unknown, hint=hint.strip()))
