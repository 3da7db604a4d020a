"""Calibration: running the program on sample inputs to observe its values."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from pycomp.dialects.core import Array, CompileError, Value, program
from pycomp.dialects.onnx.interpreter import interpret
from pycomp.passes.progress import tracked

__all__ = ["Sample", "Samples", "observe"]

_MOST_HELD_OUT = 16


class Sample(NamedTuple):
    name: str
    """What messages call it."""
    arrays: Sequence[Array]
    """One for each input, in order, of its type and shape."""


class Samples(ABC):
    """The value of the option `calibration`. It can be read any number of times."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def of(self, module: ModuleOp) -> Iterator[Sample]:
        """At least one sample for this program, and the same ones each time."""


def held_out(count: int) -> range:
    """The indices of the samples that are held out of calibration, to measure the error on.

    They are evenly spread, since data sets are often sorted. Of fewer than four, none is held out.
    """
    spared = min(max(count // 8, 2), _MOST_HELD_OUT)
    return range(count // spared - 1, count, count // spared)[:spared] if count >= 4 else range(0)


def observe(
    module: ModuleOp,
    samples: Samples,
    see: Callable[[Value, Array], None],
    skipped: Container[int] = (),
) -> Iterator[list[Array]]:
    """Interpret the program on each sample in turn, and give its outputs.

    `see` gets every input and every computed value, one in a loop at each iteration. It must not
    change the array, which is freed after its last reader unless `see` keeps it.
    """

    def see_results(op: Operation, arrays: Sequence[Array]) -> None:
        for value, array in zip(op.results, arrays, strict=True):
            see(value, array)

    for index, sample in enumerate(tracked(samples.of(module), "calibrating", len(samples))):
        if index not in skipped:
            for port, array in zip(program.inputs(module), sample.arrays, strict=True):
                see(port.value, array)
            with naming(sample):
                outputs = interpret(module, sample.arrays, see_results)
            yield outputs


@contextmanager
def naming(sample: Sample) -> Iterator[None]:
    """Say in an error which sample the program was running on."""
    try:
        yield
    except CompileError as error:
        raise CompileError(
            *(
                replace(each, message=f"{each.message} ({sample.name})")
                for each in error.diagnostics
            )
        ) from None
