"""Writing files so that they appear together and whole, or not at all."""

import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pycomp.compiler.write.staging import staging_folder
from pycomp.dialects.core import CompileError, Diagnostic


class StagedFiles:
    """An `Output` whose files are written in a hidden folder inside their destination."""

    def __init__(self, folder: Path, stem: str, staging: Path, protected: Collection[Path]) -> None:
        self.stem = stem
        self.files: list[Path] = []
        self.notes: list[str] = []
        self.open_files = ExitStack()
        self._folder = folder
        self._staging = staging
        self._protected = protected

    def open(self, suffix: str) -> BinaryIO:
        path = self._folder / f"{self.stem}{suffix}"
        if path.exists() and any(each.exists() and path.samefile(each) for each in self._protected):
            message = f"writing {path} would overwrite the input"
            raise CompileError(Diagnostic(message, hint="Choose another folder.", code="output"))
        if path.is_dir():
            raise CompileError(Diagnostic(f"{path} is a folder", code="output"))
        self.files.append(path)
        return self.open_files.enter_context((self._staging / path.name).open("w+b"))

    def note(self, text: str) -> None:
        self.notes.append(text)

    def publish(self) -> None:
        """Move the files into place. If that fails midway, what they replaced is put back.

        All old ones go first, so that even a killed process leaves no mix of two models.
        """
        replaced = Path(tempfile.mkdtemp(dir=self._staging))
        with ExitStack() as undo:
            for path in filter(os.path.lexists, self.files):
                undo.callback(_restore, replaced / path.name, path)
                path.replace(replaced / path.name)
            for path in self.files:
                undo.callback(path.unlink, missing_ok=True)
                (self._staging / path.name).replace(path)
            undo.pop_all()


def _restore(kept: Path, path: Path) -> None:
    with suppress(FileNotFoundError):  # it was not moved away yet
        kept.replace(path)


@contextmanager
def staged(folder: Path, stem: str, protected: Collection[Path] = ()) -> Iterator[StagedFiles]:
    """Files that are published if the block ends well. None may replace a `protected` one."""
    if folder.is_file():
        message = f"{folder} is a file, but the output goes into a folder"
        raise CompileError(Diagnostic(message, hint="Name a folder with -o.", code="output"))
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with staging_folder(folder) as staging:
            output = StagedFiles(folder, stem, staging, protected)
            with output.open_files:
                yield output
            output.publish()
        made.clear()
    except OSError as error:
        message = f"cannot write to {folder}: {error.strerror}"
        raise CompileError(
            Diagnostic(message, hint="Nothing was changed.", code="output")
        ) from None
    finally:
        for path in made:
            with suppress(OSError):
                path.rmdir()
