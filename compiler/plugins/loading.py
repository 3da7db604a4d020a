"""Loading plugins: files, packages, modules, and the entry points of installed packages."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from pycomp.compiler.plugins.blame import blaming_plugins, lines_of, report
from pycomp.compiler.plugins.extensions import LIBRARIES, Extensions, is_users_class, source_of
from pycomp.compiler.plugins.files import Place, import_file
from pycomp.dialects.core import CompileError, Diagnostic, warn
from pycomp.passes.rewrite.rules import Rule, Rules

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINTS = "pycomp.plugins"
"""The group in which an installed package names the module that is its plugin."""


def load_plugins(plugins: Sequence[Path | ModuleType]) -> Extensions:
    """Each is a module, a file, a package's folder, or the name of an entry point or a module."""
    extensions = Extensions()
    modules = [each if isinstance(each, ModuleType) else _find(each) for each in plugins]
    with blaming_plugins(extensions, "loading the plugin"):
        extensions.add(modules)
    if modules and extensions == Extensions(sources=extensions.sources):
        message = f"the plugin {plugins[0]} defines no pass, op, target or `Rules(before=...)`"
        warn(Diagnostic(message, hint="A package must import its parts.", code="plugin"))
    return extensions


def _find(path: Path) -> ModuleType:
    file = (path / "__init__.py" if path.is_dir() else path).resolve()
    try:
        file.open("rb").close()
    except OSError as error:
        if (module := _installed(str(path))) is not None:
            return module
        hint = (
            "A plugin is a Python file, a folder with an __init__.py, or the name of an installed "
            "module or entry point."
        )
        message = f"cannot read the plugin {path}: {error.strerror}"
        raise CompileError(Diagnostic(message, hint=hint, code="plugin")) from None
    place = Place.of(file)
    own = [file, place.root / place.top, *place.root.glob("*.py")]
    with blaming_plugins(Extensions(sources=own), "loading the plugin"):
        return import_file(file)


def _installed(name: str) -> ModuleType | None:
    for entry in _entry_points(ENTRY_POINTS):
        if entry.name == name:
            return _import(entry.module, name)
    parts = name.split(".")
    is_module = parts[-1] != "py" and all(map(str.isidentifier, parts))
    spec = find_spec(parts[0]) if is_module else None
    return _import(name, name) if spec and (spec.origin or parts[1:]) else None


def add_installed_plugins(extensions: Extensions) -> None:
    """Add the names that installed packages define. It takes time: call it when one is unknown.

    Their rules for pycomp's ops, and their ops of ONNX's own domain, are left out, so that no
    result depends on whether it was called.
    """
    installed = Extensions()
    installed.add([_import(entry.module, entry.name) for entry in _entry_points(ENTRY_POINTS)])
    for entry in _entry_points("xdsl.universe"):
        if not entry.module.startswith(LIBRARIES):
            installed.sources.append(source_of(_import(entry.module, entry.name)))
            universe = entry.load()
            installed.passes |= {name: load() for name, load in universe.all_passes.items()}
            installed.dialects += [load() for load in universe.all_dialects.values()]
    if set(installed.sources) <= set(extensions.sources):
        return
    known = {dialect.name for dialect in extensions.dialects}
    extensions.passes = installed.passes | extensions.passes
    extensions.backends = installed.backends | extensions.backends
    extensions.dialects += [each for each in installed.dialects if each.name not in known]
    extensions.onnx_ops += [
        op
        for op in installed.onnx_ops
        if op.domain not in ("", "ai.onnx") and op.dialect_name() not in known
    ]
    extensions.rules += map(_for_users_ops, installed.rules)
    extensions.sources += installed.sources


def _for_users_ops(rules: Rules) -> Rules:
    kept = Rules(before=rules.before)
    for rule in rules:
        if isinstance(rule, Rule) and all(map(is_users_class, rule.op_types)):
            kept.add(rule)
    return kept


def _entry_points(group: str) -> list[EntryPoint]:
    from importlib.metadata import entry_points

    return sorted(entry_points(group=group), key=lambda entry: entry.name)


def _import(module: str, name: str) -> ModuleType:
    try:
        return import_module(module)
    except Exception as error:
        doing = f"loading the installed plugin {name}"
        raise CompileError(report(error, doing, lines_of(error)[-1:])) from error
