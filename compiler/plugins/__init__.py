"""Passes, dialects, ops and rules by others: loading them, and showing where they fail."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from types import ModuleType, TracebackType
from typing import TYPE_CHECKING

from xdsl.ir import Dialect, Operation
from xdsl.passes import ModulePass

from pycomp.dialects.core import CompileError, Diagnostic, make_dialect
from pycomp.passes.rewrite.rules import Rule, RuleError, Rules

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from pycomp.dialects.onnx import OnnxOp

ENTRY_POINTS = "pycomp.plugins"
"""The group in which an installed package names the module that is its plugin."""
_LIBRARIES = ("pycomp.", "xdsl.")


@dataclass
class Extensions:
    """What some plugins define. None of it has any effect outside the calls that are given it."""

    passes: dict[str, type[ModulePass]] = field(default_factory=dict)
    dialects: list[Dialect] = field(default_factory=list)
    onnx_ops: list[type[OnnxOp]] = field(default_factory=list)
    """Ops of custom ONNX domains."""
    rules: list[Rules] = field(default_factory=list)
    """Rule sets made with `before=`."""
    sources: list[Path] = field(default_factory=list)
    """The plugins' files, and the folders of those that are packages."""

    def add(self, module: ModuleType) -> None:
        """Take what a module defines, or imports from anywhere but pycomp and xDSL."""
        if (path := _source(module)) in self.sources:
            return
        self.sources.append(path)
        members = list({id(member): member for member in vars(module).values()}.values())
        classes = [member for member in members if _is_users_class(member)]
        for each in (each for each in classes if issubclass(each, ModulePass)):
            if self.passes.setdefault(each.name, each) is not each:
                raise CompileError(f"{path}: a pass named {each.name!r} is defined twice")
            if unset := _unset_class_variables(each):
                raise CompileError(f"{path}: the pass {each.name} needs `{unset[0]} = ...`")
        ops = [each for each in classes if issubclass(each, Operation)]
        self.onnx_ops += [op for op in ops if getattr(op, "domain", "")]
        self.rules += [each for each in members if isinstance(each, Rules) and each.before]
        for dialect in _dialects(members, ops):
            if any(dialect.name == other.name for other in self.dialects):
                raise CompileError(f"{path}: a dialect named {dialect.name!r} is defined twice")
            self.dialects.append(dialect)

    def holds(self, filename: str) -> bool:
        return any(Path(filename).is_relative_to(source) for source in self.sources)


def _source(module: ModuleType) -> Path:
    path = Path(module.__file__ or module.__name__)
    return path.parent if path.name == "__init__.py" else path


def _is_users_class(member: object) -> bool:
    return (
        isinstance(member, type)
        and not member.__module__.startswith(_LIBRARIES)
        and isinstance(getattr(member, "name", None), str)
        and not inspect.isabstract(member)
    )


def _unset_class_variables(kind: type) -> list[str]:
    declared = (each for base in kind.__mro__ for each in inspect.get_annotations(base).items())
    return [name for name, hint in declared if "ClassVar" in str(hint) and not hasattr(kind, name)]


def _dialects(members: Sequence[object], ops: Sequence[type[Operation]]) -> list[Dialect]:
    """The plugin's dialects, and one for each prefix of its ops that is in none of them."""
    declared = [
        member
        for member in members
        if isinstance(member, Dialect)
        and any(map(_is_users_class, [*member.operations, *member.attributes]))
    ]
    prefixes = dict.fromkeys(op.name.partition(".")[0] for op in ops)
    names = {dialect.name for dialect in declared}
    return declared + [make_dialect(name, ops) for name in prefixes if name not in names]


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
            extensions.add(_run(path.absolute(), source))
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
        if not entry.module.startswith(_LIBRARIES):
            installed.sources.append(_source(_import(entry)))
            universe = entry.load()
            installed.passes |= {name: load() for name, load in universe.all_passes.items()}
            installed.dialects += [load() for load in universe.all_dialects.values()]
    if set(installed.sources) <= set(extensions.sources):
        return
    known = {dialect.name for dialect in extensions.dialects}
    extensions.passes = installed.passes | extensions.passes
    extensions.dialects += [each for each in installed.dialects if each.name not in known]
    extensions.onnx_ops += [op for op in installed.onnx_ops if op.dialect_name() not in known]
    extensions.rules += map(_for_users_ops, installed.rules)
    extensions.sources += installed.sources


def _for_users_ops(rules: Rules) -> Rules:
    kept = Rules(before=rules.before)
    for rule in rules:
        if isinstance(rule, Rule) and all(map(_is_users_class, rule.op_types)):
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
        raise CompileError(_report(error, doing, _lines(error.__traceback__)[-1:])) from error


@lru_cache(maxsize=64)
def _run(path: Path, source: bytes) -> ModuleType:
    """Not `import`, which would miss an edit. An unchanged file gives the same op classes again."""
    module = ModuleType(f"<plugin {path}>")
    module.__file__ = str(path)
    try:
        code = compile(source, path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        line = [(str(path), getattr(error, "lineno", None) or 1)]
        raise CompileError(_report(error, "loading the plugin", line)) from error
    sys.modules[module.__name__] = module  # where dataclasses and xDSL look annotations up
    exec(code, vars(module))
    return module


@contextmanager
def blaming_plugins(extensions: Extensions, doing: str) -> Iterator[None]:
    """Turn an exception that a plugin's code had a part in into a refusal that shows its line.

    `doing` is what is going on, such as "running the pass fuse-swish".
    """
    try:
        yield
    except (CompileError, BrokenPipeError):
        raise
    except Exception as error:
        lines = _lines(error.__traceback__)
        if isinstance(error, RuleError):  # the rule has returned, so no frame is its own
            lines += _rule_lines(error.__traceback__)
        if not (own := [line for line in lines if extensions.holds(line[0])]):
            raise
        raise CompileError(_report(error, doing, own)) from error


def _lines(trace: TracebackType | None) -> list[tuple[str, int]]:
    from traceback import walk_tb

    return [(frame.f_code.co_filename, line) for frame, line in walk_tb(trace)]


def _rule_lines(trace: TracebackType | None) -> list[tuple[str, int]]:
    from traceback import walk_tb

    *_, (frame, _) = walk_tb(trace)
    codes = [each.function.__code__ for each in frame.f_locals.values() if isinstance(each, Rule)]
    return [(code.co_filename, code.co_firstlineno) for code in codes]


def _report(error: Exception, doing: str, lines: Sequence[tuple[str, int]]) -> Diagnostic:
    """The innermost of the user's lines, after up to three that led to it."""
    import linecache

    linecache.checkcache()
    shown = [f"{name}:{n}: {linecache.getline(name, n).strip()}" for name, n in lines[-4:]]
    reason = error.msg if isinstance(error, SyntaxError) else error
    message = f"{doing} failed with {type(error).__name__}: {reason}"
    return Diagnostic(message, hint="\n  ".join(shown), code="plugin")
