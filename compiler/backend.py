"""The interface between the compiler and a target.

The runtimes' worker processes import this module too, so it must stay light.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from xdsl.ir import Dialect
    from xdsl.passes import ModulePass

    from pycomp.passes.lowering import Profile

T = TypeVar("T")
Lazy: TypeAlias = T | str
"""An object, or `"module:name"` for one that is imported when it is first needed."""
Arrays: TypeAlias = "list[NDArray[Any]]"
Port = dict[str, Any]
"""An entry of the interface file."""
Feeds: TypeAlias = "list[tuple[Port, NDArray[Any]]]"
IN_16_BITS = "in 16 bits"
"""A runner setting: use the runtime's default precision instead of float32.

It is tried if the profile has `narrow_floats`. The runner raises `Unavailable` if the default is
float32 on this machine.
"""
UNSATURATED = "with exact int8 sums"
"""A setting of onnxruntime, whose sums of 8-bit products saturate on x86 without VNNI."""


@dataclass(frozen=True)
class Backend:
    """A target: its dialect, the pipeline that leads there from `onnx`, and what runs its files."""

    name: str
    """The dialect's name."""
    _: KW_ONLY
    dialect: Lazy[Dialect]
    pipeline: Lazy[type[ModulePass]]
    passes: Lazy[Sequence[type[ModulePass]]] = ()
    """Its other passes that a user can name."""
    raising: Lazy[type[ModulePass]] | None = None
    """The pass that converts the dialect back to `onnx`, so that any other pipeline can follow."""
    runner: Runner | None = None

    def load_dialect(self) -> Dialect:
        return _loaded(self.dialect)

    def load_pipeline(self) -> type[ModulePass]:
        return _loaded(self.pipeline)

    def load_passes(self) -> list[type[ModulePass]]:
        return list(dict.fromkeys([self.load_pipeline(), *_loaded(self.passes)]))

    def load_raising(self) -> type[ModulePass] | None:
        return _loaded(self.raising) if self.raising else None

    def load_profiles(self) -> Sequence[Profile]:
        """The runtimes that its pipeline can compile for. The first is the default."""
        return getattr(self.load_pipeline(), "profiles", ())


def _loaded(lazy: Lazy[T]) -> T:
    return resolve_name(lazy) if isinstance(lazy, str) else lazy


@dataclass(frozen=True)
class Runner:
    """How `--check` and `pycomp run` run a target's files."""

    title: str
    """What messages call the runtime."""
    run: Lazy[Callable[[Job], Ran]]
    """It is called in a process of its own, which finds it by its name."""
    package: str | None = None
    """What must be installed first."""
    settings: Sequence[str] = ()
    """Other ways in which applications set the runtime up, for `--check` to try too.

    Each is worded to follow the title: "with one thread".
    """

    def __post_init__(self) -> None:
        name = getattr(self.run, "__qualname__", "")
        if not isinstance(self.run, str) and not name.isidentifier():
            raise TypeError("a runner's function must be defined at the top level of its module")


class Ran(NamedTuple):
    outputs: Arrays
    seconds: float
    """The time of the quickest inference."""


class Job(NamedTuple):
    """Compiled files for a runtime to load, and what to compute with them."""

    folder: Path
    stem: str
    feeds: Feeds
    """The inputs that the compiled model reads, each with an array of its type and shape."""
    outputs: list[Port]
    runs: int
    model: bytes | None = None
    """An ONNX model that is in no file. Its external data lies in `folder`."""
    setting: str | None = None
    """One of the runner's `settings` or of those above, or None for the usual way."""
    sizes: tuple[tuple[str, int], ...] = ()
    """The value of each symbolic size in these inputs, such as `("batch", 1)`."""
    later: Sequence[Feeds] = ()
    """For a decoder, the inputs of each step after the first."""
    cache: Sequence[Port] = ()
    """The interface file's pairs of a `past` and a `present`."""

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

    def in_turn(self, infer: Callable[[Feeds], Sequence[NDArray[Any]]]) -> Ran:
        """As `timed`, once for each step of a decoder. The steps' outputs form one flat list."""
        steps = [self.timed(partial(infer, feeds)) for feeds in (self.feeds, *self.later)]
        outputs = [array for step in steps for array in step.outputs]
        return Ran(outputs, min(step.seconds for step in steps))


class Unavailable(Exception):
    """A runtime cannot be started here. The arguments say why, and what to do."""
