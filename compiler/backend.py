"""What a target is to the compiler. The runtimes' processes load this, so it imports little."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

Arrays = list[NDArray[Any]]
Port = dict[str, Any]
"""An entry of the interface file."""


class Ran(NamedTuple):
    outputs: Arrays
    seconds: float
    """The time of the quickest inference."""


class Job(NamedTuple):
    """Compiled files for a runtime to load, and what to compute with them."""

    folder: Path
    stem: str
    feeds: list[tuple[Port, NDArray[Any]]]
    """Each input that has a port, with an array of the port's type and shape."""
    outputs: list[Port]
    runs: int
    model: bytes | None = None
    """An ONNX model that is in no file. Its external data lies in `folder`."""

    def file(self, suffix: str) -> Path:
        return self.folder / (self.stem + suffix)

    def timed(self, infer: Callable[[], Sequence[NDArray[Any]]]) -> Ran:
        """Call `infer`, which gives an array for each output, as often as the job asks."""
        times = []
        for _ in range(self.runs):
            start = time.perf_counter()
            outputs = infer()
            times.append(time.perf_counter() - start)
        return Ran(list(outputs), min(times))


class Unavailable(Exception):
    """A runtime cannot be started here. The arguments say why, and what to do."""
