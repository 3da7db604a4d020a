"""Learning from sample inputs what no analysis can tell."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from pycomp.dialects.core import Array, CompileError, Value, program
from pycomp.dialects.onnx.interpreter import interpret

__all__ = ["Sample", "Samples", "observe"]


class Sample(NamedTuple):
    name: str
    """What messages call it."""
    arrays: Sequence[Array]
    """One for each input, in order, of its type and shape."""


class Samples(ABC):
    """The value of the option `calibration`. It can be read any number of times."""

    @abstractmethod
    def of(self, module: ModuleOp) -> Iterator[Sample]:
        """At least one sample for this program, and the same ones each time."""


def observe(
    module: ModuleOp, samples: Samples, see: Callable[[Value, Array], None]
) -> Iterator[list[Array]]:
    """Interpret the program on each sample in turn, and give its outputs.

    `see` gets every input and every computed value, one in a loop at each turn. It must not change
    the array, which is freed after its last reader unless `see` keeps it.
    """

    def see_results(op: Operation, arrays: Sequence[Array]) -> None:
        for value, array in zip(op.results, arrays, strict=True):
            see(value, array)

    for name, arrays in samples.of(module):
        for port, array in zip(program.inputs(module), arrays, strict=True):
            see(port.value, array)
        try:
            yield interpret(module, arrays, see_results)
        except CompileError as error:
            raise CompileError(
                *(replace(each, message=f"{each.message} ({name})") for each in error.diagnostics)
            ) from None
