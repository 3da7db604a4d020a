"""Loading plugins: Python files, and the entry points of installed packages."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from pycomp.compiler.plugins.blame import blaming_plugins, lines_of, report
from pycomp.compiler.plugins.extensions import LIBRARIES, Extensions, is_users_class, source_of
from pycomp.dialects.core import CompileError, Diagnostic
from pycomp.passes.rewrite.rules import Rule, Rules

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINTS = "pycomp.plugins"
"""The group in which an installed package names the module that is its plugin."""
_PLUGIN_PREFIX = "<plugin "


def load_plugins(files: Sequence[Path]) -> Extensions:
    """Run Python files. A name that is no file may be that of an installed plugin."""
    extensions = Extensions()
    for path in dict.fromkeys(files):
        try:
            source = path.read_bytes()
        except OSError as error:
            extensions.add(_installed_instead(path, error))
            continue
        with blaming_plugins(Extensions(sources=[path.absolute()]), "loading the plugin"):
            extensions.add(run_file(path.absolute(), source))
    return extensions


def _installed_instead(path: Path, error: OSError) -> ModuleType:
    for entry in _entry_points(ENTRY_POINTS):
        if entry.name == str(path):
            return _import(entry)
    hint = "A plugin is a Python file, or the name of an installed package's entry point."
    message = f"cannot read the plugin {path}: {error.strerror}"
    raise CompileError(Diagnostic(message, hint=hint, code="plugin"))


def add_installed_plugins(extensions: Extensions) -> None:
    """Add the names that installed packages define. It takes time: call it when one is unknown.

    Their rules for pycomp's ops are left out, so that no result depends on whether it was called.
    """
    installed = Extensions()
    for entry in _entry_points(ENTRY_POINTS):
        installed.add(_import(entry))
    for entry in _entry_points("xdsl.universe"):
        if not entry.module.startswith(LIBRARIES):
            installed.sources.append(source_of(_import(entry)))
            universe = entry.load()
            installed.passes |= {name: load() for name, load in universe.all_passes.items()}
            installed.dialects += [load() for load in universe.all_dialects.values()]
    if set(installed.sources) <= set(extensions.sources):
        return
    known = {dialect.name for dialect in extensions.dialects}
    extensions.passes = installed.passes | extensions.passes
    extensions.backends = installed.backends | extensions.backends
    extensions.dialects += [each for each in installed.dialects if each.name not in known]
    extensions.onnx_ops += [op for op in installed.onnx_ops if op.dialect_name() not in known]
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


def _import(entry: EntryPoint) -> ModuleType:
    try:
        return import_module(entry.module)
    except Exception as error:
        doing = f"loading the installed plugin {entry.name}"
        raise CompileError(report(error, doing, lines_of(error)[-1:])) from error


@lru_cache(maxsize=64)
def run_file(path: Path, source: bytes) -> ModuleType:
    """Not `import`, which would miss an edit. An unchanged file gives the same op classes again."""
    module = ModuleType(f"{_PLUGIN_PREFIX}{path}>")
    module.__file__ = str(path)
    try:
        code = compile(source, path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        line = [(str(path), getattr(error, "lineno", None) or 1)]
        raise CompileError(report(error, "loading the plugin", line)) from error
    sys.modules[module.__name__] = module  # where dataclasses and xDSL look annotations up
    exec(code, vars(module))
    return module


def plugin_file(module: str) -> Path | None:
    """The file, if `run_file` made the module of this name. No other process can import that."""
    return Path(module[len(_PLUGIN_PREFIX) : -1]) if module.startswith(_PLUGIN_PREFIX) else None
