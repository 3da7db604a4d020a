"""What plugins define, collected from their modules."""

from __future__ import annotations

import inspect
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, TypeGuard

from xdsl.ir import Dialect, Operation
from xdsl.passes import ModulePass

from pycomp.compiler.backend import Backend
from pycomp.compiler.plugins.built_in import BACKENDS
from pycomp.compiler.plugins.files import place_of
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
    rules: list[Rules] = field(default_factory=list)
    """Rule sets made with `before=`."""
    sources: list[Path] = field(default_factory=list)
    """The plugins' files, and the folders of those that are packages."""
    backends: dict[str, Backend] = field(default_factory=dict)

    def add(self, plugins: Sequence[ModuleType]) -> None:
        """Take what their files define, or import from anywhere but pycomp and xDSL."""
        members: dict[int, object] = {}
        for module in dict.fromkeys(each for plugin in plugins for each in _files_of(plugin)):
            self.sources.append(path := source_of(module))
            defined = list(vars(module).values())
            for backend in [each for each in defined if isinstance(each, Backend)]:
                defined += self._add_backend(backend, path)
            for each in filter(is_users_class, defined):
                if issubclass(each, ModulePass):
                    self._add_pass(each, path)
            members |= {id(each): each for each in defined}
        found = list(members.values())
        ops = [each for each in found if is_users_class(each) and issubclass(each, Operation)]
        _require_once("an op", [op.name for op in ops if not _is_base(op, ops)])
        self.onnx_ops += _onnx_ops(ops)
        self.rules += [each for each in found if isinstance(each, Rules) and each.before]
        self.dialects += _dialects(found, ops)
        _require_once("a dialect", [dialect.name for dialect in self.dialects])

    def _add_pass(self, kind: type[ModulePass], path: Path) -> None:
        if self.passes.setdefault(kind.name, kind) is not kind:
            raise CompileError(f"{path}: a pass named {kind.name!r} is defined twice")
        if unset := _unset_class_variables(kind):
            raise CompileError(f"{path}: the pass {kind.name} needs `{unset[0]} = ...`")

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
    path = Path(getattr(module, "__file__", None) or module.__name__)
    return path.parent if path.name == "__init__.py" else path


def _files_of(plugin: ModuleType) -> list[ModuleType]:
    """The plugin, and the modules of its package or folder that it imports from."""
    found, home = [plugin], place_of(plugin)
    if home is None:
        return found
    among_libraries = home.root.name in ("site-packages", "dist-packages")
    for module in found:
        for member in list(vars(module).values()):
            if isinstance(member, type | FunctionType):
                member = sys.modules.get(member.__module__)
            if not isinstance(member, ModuleType) or member in found:
                continue
            place = place_of(member)
            is_beside = place and place.root == home.root and f"{place.top}." not in LIBRARIES
            if place and is_beside and (place.top == home.top or not among_libraries):
                found.append(member)
    return found


def _require_once(what: str, names: Sequence[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise CompileError(f"{what} named {name!r} is defined twice by the plugins")


def _is_base(op: type[Operation], ops: Sequence[type[Operation]]) -> bool:
    return any(other is not op and issubclass(other, op) for other in ops)


def _onnx_ops(ops: Sequence[type[Operation]]) -> list[type[OnnxOp]]:
    if not ops:
        return []
    from pycomp.dialects.onnx import OnnxOp

    return [op for op in ops if issubclass(op, OnnxOp)]


def is_users_class(member: object) -> TypeGuard[type[Any]]:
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
