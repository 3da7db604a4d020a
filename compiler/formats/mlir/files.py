"""Locating the weight files that textual IR refers to, and checking their fingerprints."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

from xdsl.utils.exceptions import VerifyException

from pycomp.compiler.formats.signatures import kind_of
from pycomp.dialects.core.data import Span
from pycomp.dialects.core.stamps import Stamp, stamp_of

FORMAT = 1
VERSION = "pycomp.version"
"""The module attribute that holds the version of the textual format."""
FILES = "pycomp.files"
"""The module attribute that holds the fingerprint of each weight file."""
SAVE_HINT = "Save the IR together with its weights: pycomp MODEL --emit mlir -o DIR"


class StaleFile(VerifyException):
    """A file of weights is gone, or is not what it was when the text was printed."""


def fingerprint(file: BinaryIO) -> str:
    file.seek(0)
    return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"  # type: ignore[call-overload]


class Folder:
    """Finds the files of one text. Its names are known to have no `..` and no root."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.fingerprints: Mapping[str, str] = {}
        self._found: dict[Path, tuple[Path, Stamp]] = {}

    def locate(self, name: Path, offset: int, length: int) -> Span:
        if name not in self._found:
            try:
                self._found[name] = self._find(name)
            except OSError as error:
                raise StaleFile(f"cannot read the weights in {name}: {error.strerror}") from None
        path, stamp = self._found[name]
        if stamp.size < offset + length:
            raise StaleFile(f"{path} ends before these weights do")
        return Span(path, offset, stamp)

    def _find(self, name: Path) -> tuple[Path, Stamp]:
        expected = self.fingerprints.get(name.as_posix())
        # `pycomp models/m.onnx > models/m.mlir` names `models/m.onnx`, which is beside the text.
        skips = range(len(name.parts) if expected else 1)
        places = [self.path.joinpath(*name.parts[skip:]) for skip in skips]
        path = next((place for place in places if place.is_file()), None)
        if path is None:
            raise StaleFile(f"the weights are in {name}, which is not in {self.path}")
        with path.open("rb") as file:
            stamp = stamp_of(file)
            if expected and fingerprint(file) != expected:
                if kind := kind_of(path):
                    raise VerifyException(f"{path} is {kind.name}. {kind.advice}")
                raise StaleFile(f"{path} has changed since this text was printed")
        return path, stamp
