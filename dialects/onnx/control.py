"""Branches and loops. Their regions may use outer values, and end in `onnx.Yield`."""

from collections.abc import Callable, Sequence

import numpy as np
from xdsl.dialects.builtin import ArrayAttr, StringAttr
from xdsl.ir import Attribute, Operation, Region

from pycomp.dialects.core import (
    BOOL,
    INT64,
    Array,
    Dim,
    Sym,
    Value,
    dtype,
    program,
    require,
    scalar,
    shape,
    tensor,
)
from pycomp.dialects.core.dims import is_unknown, maximum, symbols, unknown
from pycomp.dialects.core.interfaces import EFFECTS_OF_REGIONS
from pycomp.dialects.core.shapes import either
from pycomp.dialects.core.types import compatible, is_ranked
from pycomp.dialects.onnx.base import OnnxOp, Yield
from pycomp.dialects.onnx.builder import END
from pycomp.dialects.onnx.constants import sizes

__all__ = ["If", "Loop"]

Run = Callable[..., list[Array]]
MAX_UNROLLED_TRIPS = 1024
"""The most iterations for which a loop is unrolled."""
_NAMES = "pycomp.names"


def yielded(region: Region) -> Sequence[Value]:
    ends_well = len(region.blocks) == 1 and isinstance(region.block.last_op, Yield)
    require(ends_well, "a subgraph must be one block that ends in onnx.Yield")
    return program.returned(region.block)


def name_results(op: Operation, names: Sequence[str]) -> None:
    """A node with subgraphs has many results, so a refusal must say which one it means."""
    op.attributes[_NAMES] = ArrayAttr(map(StringAttr, names))


def result_name(op: Operation, index: int) -> str:
    """Words for a result, in the model's name if it has one."""
    names = op.attributes.get(_NAMES)
    name = names.data[index] if isinstance(names, ArrayAttr) and index < len(names) else None
    return repr(name.data) if isinstance(name, StringAttr) and name.data else f"its result {index}"


def depends_on_data(*dims: Dim) -> bool:
    return any(map(is_unknown, symbols(dims)))


def _require_flag(value: Value) -> None:
    require(value.type == tensor(BOOL, ()), "a condition must be a bool scalar")


class If(OnnxOp):
    name = "onnx.If"
    traits = EFFECTS_OF_REGIONS
    condition: Value
    then_branch: Region
    else_branch: Region

    def infer(self) -> list[Attribute]:
        _require_flag(self.condition)
        then, otherwise = yielded(self.then_branch), yielded(self.else_branch)
        require(not any(each.block.args for each in self.regions), "a branch takes no arguments")
        require(len(then) == len(otherwise), "both branches must give as many values")
        return list(map(either, then, otherwise))

    def evaluate(self, condition: Array, *, run: Run) -> list[Array]:
        return run(self.then_branch if condition else self.else_branch)


class Loop(OnnxOp):
    """Runs its body while the condition holds, `trip_count` times at most (`END`: no limit).

    The body takes the iteration number, the condition and the loop-carried values. It yields the
    next condition, the next carried values, and scan outputs that are stacked along a new first
    axis.
    """

    name = "onnx.Loop"
    traits = EFFECTS_OF_REGIONS
    trip_count: Value
    condition: Value
    initial: Sequence[Value]
    body: Region

    def infer(self) -> list[Attribute]:
        given, arguments = yielded(self.body), self.body.block.args
        require(
            len(given) + 1 >= len(arguments) == len(self.initial) + 2,
            "the body must take and give the condition and every carried value",
        )
        for count in (self.trip_count, arguments[0]):
            require(count.type == tensor(INT64, ()), "a count must be an int64 scalar")
        for flag in (self.condition, arguments[1], given[0]):
            _require_flag(flag)
        types = list(map(either, self.initial, self.carried))
        require(all(map(compatible, types, arguments[2:])), "the body must take what is carried")
        trips = unknown() if self.trips is None else self.trips
        for each in self.slices:
            dims = (unknown() if depends_on_data(dim) else dim for dim in shape(each))
            types.append(tensor(dtype(each), [trips, *dims]))
        return types

    @property
    def carried(self) -> Sequence[Value]:
        """The values that the body yields to the next iteration."""
        return yielded(self.body)[1 : len(self.initial) + 1]

    @property
    def slices(self) -> Sequence[Value]:
        return yielded(self.body)[len(self.initial) + 1 :]

    @property
    def most_trips(self) -> Dim | None:
        """The maximum number of iterations, if there is one that does not depend on data."""
        limit = sizes(self.trip_count)
        return None if limit in (None, (END,)) else maximum(limit[0], 0)

    @property
    def trips(self) -> Dim | None:
        """The exact number of iterations, if the condition is always true."""
        again = yielded(self.body)[0]
        goes_on = again is self.body.block.args[1] or scalar(again)
        return self.most_trips if scalar(self.condition) and goes_on else None

    @property
    def varies(self) -> bool:
        """Whether a shape in the body may change between iterations."""
        block = self.body.block
        values = (*block.args, *(value for op in program.operations(block) for value in op.results))
        return any(not is_ranked(each) or depends_on_data(*shape(each)) for each in values)

    def evaluate(self, limit: Array, goes_on: Array, *carried: Array, run: Run) -> list[Array]:
        count = len(carried)
        rows: list[list[Array]] = []
        while goes_on and len(rows) < limit:
            goes_on, *given = run(self.body, np.array(len(rows), np.int64), goes_on, *carried)
            carried = tuple(given[:count])
            rows.append(given[count:])
        if rows:
            return [*carried, *map(np.stack, zip(*rows, strict=True))]
        shapes = ([0 if isinstance(d, Sym) else d for d in shape(each)] for each in self.slices)
        return [*carried, *(np.zeros([0, *dims]) for dims in shapes)]
