"""Streaming constants into a binary file."""

import itertools
import os
from collections.abc import Iterable
from typing import Any, BinaryIO

from pycomp.dialects.core.data import TensorData

_PREFIX = 256


class WeightFile:
    """Appends constants to a file that is open for reading too, and stores equal bytes once."""

    def __init__(self, file: BinaryIO, alignment: int = 64) -> None:
        self._file = file
        self._alignment = alignment
        self._by_start: dict[tuple[int, int], list[int]] = {}
        self.length = file.tell()

    def add(self, data: TensorData) -> int:
        """Store a constant and return its offset."""
        chunks = data.chunks()
        head = next(chunks, b"")
        alike = self._by_start.setdefault((data.nbytes, hash(bytes(head[:_PREFIX]))), [])
        for offset in alike:
            if self._holds(offset, data):
                return offset
        alike.append(self._write(itertools.chain([head], chunks), data.nbytes))
        return alike[-1]

    def append(self, data: TensorData) -> int:
        """As `add`, but in a place that no other constant shares."""
        return self._write(data.chunks(), data.nbytes)

    def _write(self, chunks: Iterable[Any], length: int) -> int:
        offset = self.length + self._file.write(bytes(-self.length % self._alignment))
        self._file.writelines(chunks)
        self.length = offset + length
        return offset

    def _holds(self, offset: int, data: TensorData) -> bool:
        self._file.seek(offset)
        same = all(self._file.read(len(chunk)) == bytes(chunk) for chunk in data.chunks())
        self._file.seek(0, os.SEEK_END)
        return same
