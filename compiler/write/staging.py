"""The hidden folder in which files are written until all are whole."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pycomp.compiler.termination import unwinding_on_termination

_PREFIX, _SUFFIX = ".pycomp-", ".partial"


@contextmanager
def staging_folder(destination: Path) -> Iterator[Path]:
    """An empty folder that is removed afterwards or, if the process is killed, by the next one.

    It lies inside a locked one. The lock ends with its process, and so tells who is still writing.
    """
    with unwinding_on_termination(), ExitStack() as stack:
        for other in destination.glob(f"{_PREFIX}*{_SUFFIX}"):
            _remove_if_abandoned(other)
        locked = Path(tempfile.mkdtemp(_SUFFIX, _PREFIX, destination))
        stack.callback(shutil.rmtree, locked, ignore_errors=True)
        with suppress(OSError):  # without locks, nobody can take it for abandoned either
            stack.enter_context(_lock(locked))
        (staging := locked / "files").mkdir()
        yield staging


def _remove_if_abandoned(folder: Path) -> None:
    with suppress(OSError):
        if (folder / "files").is_dir():  # or else its owner is about to lock it
            with _lock(folder):
                shutil.rmtree(folder)


@contextmanager
def _lock(folder: Path) -> Iterator[None]:
    """Raises `OSError` if another has the lock, or if the file system has no locks."""
    if sys.platform == "win32":
        raise OSError("Windows cannot lock a folder")
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
