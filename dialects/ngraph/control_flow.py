"""Branches and loops. Their regions may use outer values; the printer passes those in."""

from collections.abc import Sequence

from xdsl.ir import Attribute, Region

from pycomp.dialects.core import (
    BOOL,
    INT64,
    Terminator,
    Value,
    dtype,
    program,
    require,
    shape,
    size,
    tensor,
)
from pycomp.dialects.core.dims import may_equal, unknown
from pycomp.dialects.core.interfaces import EFFECTS_OF_REGIONS
from pycomp.dialects.core.shapes import either
from pycomp.dialects.core.types import compatible
from pycomp.dialects.ngraph.base import Layer

__all__ = ["If", "Loop", "Result"]


class Result(Terminator):
    """Ends a body, and gives its values to the `If` or `Loop`."""

    name = "ngraph.Result"


def _results(body: Region) -> Sequence[Value]:
    ends_well = len(body.blocks) == 1 and isinstance(body.block.last_op, Result)
    require(ends_well, "a body must be one block that ends in ngraph.Result")
    return program.returned(body.block)


def _require_flag(value: Value) -> None:
    require(dtype(value) is BOOL and may_equal(size(value), 1), "a condition must be one boolean")


class If(Layer, opset=8):
    """Runs one of two bodies."""

    traits = EFFECTS_OF_REGIONS
    condition: Value
    then_body: Region
    else_body: Region

    def infer(self) -> Sequence[Attribute]:
        _require_flag(self.condition)
        then, otherwise = _results(self.then_body), _results(self.else_body)
        require(not any(body.block.args for body in self.regions), "a branch takes no arguments")
        require(len(then) == len(otherwise), "both branches must give as many values")
        return list(map(either, then, otherwise))


class Loop(Layer, opset=5):
    """Runs a body while a condition holds, at most `trip_count` times unless that is -1.

    The body takes the iteration's number and the carried values. It gives the next condition,
    the next carried values, and slices that are joined along axis 0 over all iterations.
    """

    traits = EFFECTS_OF_REGIONS
    trip_count: Value
    condition: Value
    initial: Sequence[Value]
    body: Region

    def infer(self) -> Sequence[Attribute]:
        results, count = _results(self.body), len(self.initial)
        arguments = self.body.block.args
        require(len(results) >= len(arguments) == count + 1, "the body must carry every value")
        for number in (self.trip_count, arguments[0]):
            require(dtype(number) is INT64 and size(number) == 1, "a count must be one int64")
        _require_flag(self.condition)
        _require_flag(results[0])
        carried, slices = results[1 : count + 1], results[count + 1 :]
        types = list(map(either, self.initial, carried))
        require(all(map(compatible, types, arguments[1:])), "the body must take what is carried")
        require(all(shape(each)[:1] == (1,) for each in slices), "a slice must have a first size 1")
        return types + [tensor(dtype(each), [unknown(), *shape(each)[1:]]) for each in slices]
