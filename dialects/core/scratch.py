"""A temporary file for tensors that a pass computes, so that they need not stay in memory."""

import os
import weakref
from collections.abc import Iterable
from tempfile import TemporaryFile, gettempdir
from typing import NamedTuple

from pycomp.dialects.core.data import TensorData
from pycomp.dialects.core.dtypes import Array, DType, convert
from pycomp.dialects.core.errors import CompileError, Diagnostic
from pycomp.dialects.core.packing import pack


class Scratch:
    """The file has no name, and goes away with the last tensor that lies in it."""

    def __init__(self) -> None:
        self.file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.file.close)

    def put(self, parts: Iterable[Array], dtype: DType, shape: tuple[int, ...]) -> TensorData:
        """The tensor of these elements. Every part but the last must fill whole bytes."""
        offset = self.file.seek(0, os.SEEK_END)
        for part in parts:
            self._append(pack(convert(part, dtype), dtype))
        return TensorData(dtype, shape, _Place(self, offset))

    def _append(self, raw: memoryview) -> None:
        try:
            self.file.seek(0, os.SEEK_END)  # making a part may have read from the file
            self.file.write(raw)
            self.file.flush()
        except OSError as error:
            message = f"cannot write a temporary file in {gettempdir()}: {error.strerror}"
            raise CompileError(Diagnostic(message, hint="TMPDIR names another folder.")) from None


class _Place(NamedTuple):
    scratch: Scratch
    offset: int

    def read(self, start: int, length: int) -> memoryview:
        self.scratch.file.seek(self.offset + start)
        return memoryview(self.scratch.file.read(length))
