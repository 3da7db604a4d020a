"""Constants computed from dynamic sizes, in JavaScript, when the graph is built."""

from collections.abc import Iterator

from xdsl.ir import Attribute, Operation

from pycomp.dialects.core import INT32, Dim, DType, Op, Shape, product, require, shape, supported
from pycomp.dialects.core.attributes import DimsAttr
from pycomp.dialects.webnn.base import SUMMABLE, operand

__all__ = ["FromSizes", "Progression", "SizeValues"]


def sizes_in(op: Operation) -> Iterator[Dim]:
    """The sizes of an op's operands and results, and the open ones in its attributes."""
    for value in (*op.operands, *op.results):
        yield from shape(value)
    for attribute in op.properties.values():
        yield from attribute.data if isinstance(attribute, DimsAttr) else ()


class FromSizes(Op):
    def typed(self, data_type: DType, dims: Shape) -> Attribute:
        supported(data_type in SUMMABLE, f"sizes cannot be {data_type}")
        return operand(data_type, dims)


class SizeValues(FromSizes):
    """A tensor that holds these sizes."""

    name = "webnn.sizes"
    values: Shape
    dims: tuple[int, ...]
    data_type: DType = INT32

    def infer(self) -> Attribute:
        require(len(self.values) == product(self.dims), "needs a value for each element")
        return self.typed(self.data_type, self.dims)


class Progression(FromSizes):
    """The vector `start`, `start + step` ... of `count` elements."""

    name = "webnn.progression"
    count: Dim
    data_type: DType = INT32
    start: int = 0
    step: int = 1

    def infer(self) -> Attribute:
        return self.typed(self.data_type, (self.count,))
