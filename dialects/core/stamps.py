"""Noticing that a file has changed. Weights are read long after the graph that they belong to."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pycomp.dialects.core.errors import CompileError, Diagnostic


class Stamp(NamedTuple):
    """File metadata that changes when the file is replaced or written to."""

    inode: int
    size: int
    modified: int
    status_changed: int


def stamp_of(file: BinaryIO) -> Stamp:
    status = os.fstat(file.fileno())
    return Stamp(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def stamp_now(path: Path) -> Stamp:
    with unchanged(path, None) as file:
        return stamp_of(file)


@contextmanager
def unchanged(path: Path, stamp: Stamp | None) -> Iterator[BufferedReader]:
    """Open a file for reading, and refuse what was read unless it still has the stamp, if any."""
    try:
        with path.open("rb") as file:
            yield file
            if stamp is not None and stamp_of(file) != stamp:
                message = f"{path} has changed since the model was loaded"
                hint = "Start again once nothing writes to it."
                raise CompileError(Diagnostic(message, hint=hint, code="unreadable"))
    except OSError as error:
        message = f"cannot read {path}: {error.strerror}"
        raise CompileError(Diagnostic(message, code="unreadable")) from None
