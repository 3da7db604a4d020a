"""What plugins define, collected from their modules."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from xdsl.ir import Dialect, Operation
from xdsl.passes import ModulePass

from pycomp.compiler.backend import Backend
from pycomp.compiler.plugins.built_in import BACKENDS
from pycomp.dialects.core import CompileError, make_dialect
from pycomp.passes.rewrite.rules import Rules

if TYPE_CHECKING:
    from pycomp.dialects.onnx import OnnxOp

LIBRARIES = ("pycomp.", "xdsl.")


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
    backends: dict[str, Backend] = field(default_factory=dict)

    def add(self, module: ModuleType) -> None:
        """Take what a module defines, or imports from anywhere but pycomp and xDSL."""
        if (path := source_of(module)) in self.sources:
            return
        self.sources.append(path)
        defined = list(vars(module).values())
        for backend in [each for each in defined if isinstance(each, Backend)]:
            defined += self._add_backend(backend, path)
        members = list({id(member): member for member in defined}.values())
        classes = [member for member in members if is_users_class(member)]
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

    def _add_backend(self, backend: Backend, path: Path) -> list[object]:
        """Give its dialect and its passes, which the plugin need not name again."""
        if backend.name in BACKENDS or self.backends.setdefault(backend.name, backend) != backend:
            raise CompileError(f"{path}: a target named {backend.name!r} is defined twice")
        try:
            dialect, passes = backend.load_dialect(), backend.load_passes()
        except (ImportError, AttributeError, ValueError) as error:
            raise CompileError(f"{path}: cannot load the target {backend.name}: {error}") from None
        if not isinstance(dialect, Dialect) or dialect.name != backend.name:
            raise CompileError(f"{path}: the target {backend.name} needs a Dialect of that name")
        if not all(isinstance(each, type) and issubclass(each, ModulePass) for each in passes):
            raise CompileError(f"{path}: the target {backend.name} needs its passes' classes")
        return [dialect, *passes]

    def holds(self, filename: str) -> bool:
        return any(Path(filename).is_relative_to(source) for source in self.sources)


def source_of(module: ModuleType) -> Path:
    path = Path(module.__file__ or module.__name__)
    return path.parent if path.name == "__init__.py" else path


def is_users_class(member: object) -> bool:
    return (
        isinstance(member, type)
        and not member.__module__.startswith(LIBRARIES)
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
        and any(map(is_users_class, [*member.operations, *member.attributes]))
    ]
    prefixes = dict.fromkeys(op.name.partition(".")[0] for op in ops)
    names = {dialect.name for dialect in declared}
    return declared + [make_dialect(name, ops) for name in prefixes if name not in names]
