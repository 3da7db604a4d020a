"""What `pycomp list` prints."""

import dataclasses
import textwrap
from collections.abc import Iterator

from xdsl.ir import Dialect, Operation
from xdsl.passes import ModulePass

from pycomp.compiler.backend import Backend
from pycomp.compiler.plugins import registry
from pycomp.compiler.plugins.extensions import Extensions
from pycomp.dialects.core import CompileError, Op
from pycomp.dialects.core.fields import REQUIRED, Field
from pycomp.dialects.core.suggestions import unknown_name
from pycomp.passes.rewrite import Pipeline

_WIDTH = 100
_NAME_WIDTH = 26


def overview(extensions: Extensions) -> Iterator[str]:
    passes = {kind.name: kind for kind in registry.own_passes()} | extensions.passes
    yield "Targets:"
    for target in registry.targets(extensions):
        yield _wrapped(_about_target(target), f"  {target.name} ".ljust(_NAME_WIDTH), _NAME_WIDTH)
    yield ""
    for title, pipelines in ("Pipelines", True), ("Passes", False):
        yield f"{title}:"
        for name, kind in sorted(passes.items()):
            if issubclass(kind, Pipeline) == pipelines:
                yield _wrapped(_about(kind), f"  {name} ".ljust(_NAME_WIDTH), _NAME_WIDTH)
        yield ""
    for dialect in _dialects(extensions):
        names = sorted((op.name.partition(".")[2] for op in dialect.operations), key=str.lower)
        yield f"Ops of {dialect.name} ({len(names)}):"
        yield _wrapped(" ".join(names), "  ", 2) + "\n"
    yield "`pycomp list DIALECT` shows the ops' fields. xDSL's passes, such as cse, work too."


def ops(name: str, extensions: Extensions) -> Iterator[str]:
    if (dialect := registry.find_dialect(name, extensions)) is None:
        raise CompileError(unknown_name("dialect", name, (d.name for d in _dialects(extensions))))
    for op in sorted(dialect.operations, key=lambda op: op.name.lower()):
        yield _wrapped(_signature(op), "", 4)


def _dialects(extensions: Extensions) -> list[Dialect]:
    return [load() for load in registry.DIALECTS.values()] + extensions.dialects


def _about_target(target: Backend) -> str:
    profiles = ", ".join(profile.name for profile in target.load_profiles())
    facts = [
        f"pipeline {target.load_pipeline().name}",
        f"runs on {target.runner.title}" if target.runner else "",
        profiles and f"profiles: {profiles}",
    ]
    return "; ".join(filter(None, facts))


def _about(kind: type[ModulePass]) -> str:
    """The first paragraph of its docstring, unless `dataclass` made that up, and its options."""
    text = (kind.__doc__ or "").strip().partition("\n\n")[0]
    words = [] if text.startswith(f"{kind.__name__}(") else text.split()
    names = [field.name for field in dataclasses.fields(kind) if field.init]
    return " ".join(words + [f"Options: {', '.join(names)}."] * bool(names))


def _signature(op: type[Operation]) -> str:
    if not issubclass(op, Op):
        return op.name
    return f"{op.name}({', '.join(map(_parameter, op.fields.values()))})"


def _parameter(field: Field) -> str:
    name = {"operand": "%{}", "variadic": "%{}...", "region": "{} {{}}"}.get(field.role, "{}")
    return name.format(field.name) + ("" if field.default is REQUIRED else f"={field.default!r}")


def _wrapped(text: str, start: str, indent: int) -> str:
    filled = textwrap.fill(text, _WIDTH, initial_indent=start, subsequent_indent=" " * indent)
    return filled or start.rstrip()
