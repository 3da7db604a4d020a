"""Importing a plugin by its path, so that `import` by its name gives the same module."""

import sys
from dataclasses import dataclass, field
from importlib import import_module, invalidate_caches
from importlib.machinery import PathFinder, SourceFileLoader
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

_PRIVATE = "<plugin "
"""The prefix of a plugin module's name if its own is taken, as for a file called `onnx.py`."""


class Place(NamedTuple):
    """Where `import` finds a file."""

    root: Path
    name: str

    @staticmethod
    def of(file: Path) -> "Place":
        root, names = file.parent, [] if file.name == "__init__.py" else [file.stem]
        while (root / "__init__.py").is_file() and root.name:
            root, names = root.parent, [root.name, *names]
        return Place(root, ".".join(names))

    @property
    def top(self) -> str:
        return _top(self.name)


def file_of(module: ModuleType) -> Path | None:
    name = vars(module).get("__file__")
    return Path(name).resolve() if isinstance(name, str) else None


def place_of(module: ModuleType) -> Place | None:
    """None for a module whose name does not follow from its path, such as `__main__`."""
    if (file := file_of(module)) is None:
        return None
    place = Place.of(file)
    return place if module.__name__ == place.name or module.__name__.startswith(_PRIVATE) else None


@dataclass
class _Folder:
    """The modules that were imported from a folder, each after those that it imports."""

    root: Path
    modules: dict[str, ModuleType] = field(default_factory=dict)
    sources: dict[str, bytes | None] = field(default_factory=dict)

    def enter(self) -> None:
        """Make imports resolve to this folder's files, not to same-named ones of another plugin."""
        invalidate_caches()
        for other in (each for each in _folders.values() if each is not self):
            for name, module in other.modules.items():
                is_current = sys.modules.get(name) is module
                if is_current and PathFinder.find_spec(_top(name), [str(self.root)]):
                    del sys.modules[name]
        self._forget_edited()
        sys.modules.update(self.modules)
        # After the libraries, which a file such as `onnx.py` must not hide.
        if str(self.root) in _added_to_path or str(self.root) not in sys.path:
            _added_to_path.add(str(self.root))
            others = [each for each in sys.path if each != str(self.root)]
            first = next((i for i, each in enumerate(others) if each in _added_to_path), None)
            others.insert(len(others) if first is None else first, str(self.root))
            sys.path[:] = others

    def remember(self, names: list[str]) -> None:
        for name in (name for name in names if name not in self.modules):
            module = sys.modules[name]
            if isinstance(module, ModuleType) and self._holds(module):
                self.modules[name], self.sources[name] = module, _source(module)

    def _holds(self, module: ModuleType) -> bool:
        place = place_of(module)
        return place is not None and place.root == self.root and place.top != "pycomp"

    def _forget_edited(self) -> None:
        """Forget edited modules, and those imported later, which may refer to their contents."""
        edited = {_top(n) for n, each in self.modules.items() if _source(each) != self.sources[n]}
        names = list(self.modules)
        first = next((i for i, name in enumerate(names) if _top(name) in edited), len(names))
        for name in names[first:]:
            del self.modules[name]
            sys.modules.pop(name, None)


_folders: dict[Path, _Folder] = {}
_added_to_path: set[str] = set()


def import_file(file: Path) -> ModuleType:
    """The module of a file, which can import the files beside it. It runs once, until edited."""
    place = Place.of(file := file.resolve())
    folder = _folders.setdefault(place.root, _Folder(place.root))
    folder.enter()
    name = place.name if _leads_to(place, file) else _private_name(file)
    before, had_no_bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # a cached .pyc would miss an edit made within the same second
    try:
        if name != place.name and name not in sys.modules:
            _run_as(name, file)
        return import_module(name)
    finally:
        sys.dont_write_bytecode = had_no_bytecode
        folder.remember([each for each in list(sys.modules) if each not in before or each == name])


def _leads_to(place: Place, file: Path) -> bool:
    """Whether importing the name gives this file."""
    if file.suffix != ".py" or "." in file.stem:
        return False
    if module := sys.modules.get(place.top):
        found = file_of(module)
    else:
        spec = find_spec(place.top)
        found = Path(spec.origin).resolve() if spec and spec.origin else None
    return found == (file if file.parent == place.root else place.root / place.top / "__init__.py")


def _private_name(file: Path) -> str:
    return f"{_PRIVATE}{file}>".replace(".", "%2E")  # a dot would make it a package's member


def _run_as(name: str, file: Path) -> None:
    loader = SourceFileLoader(name, str(file))
    spec = spec_from_file_location(name, file, loader=loader)
    assert spec is not None
    sys.modules[name] = module = module_from_spec(spec)
    try:
        loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    sys.modules[name] = sys.modules.pop(name)  # after those that it imported, as `import` has it


def _source(module: ModuleType) -> bytes | None:
    file = file_of(module)
    return file.read_bytes() if file and file.is_file() else None


def _top(name: str) -> str:
    return name.partition(".")[0]
