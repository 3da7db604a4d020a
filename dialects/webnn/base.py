"""What all WebNN operators share.

An op's fields spell its call to `MLGraphBuilder`: those without a default are the arguments, in
order, and the others are the options. JavaScript has their names in camelCase.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

from xdsl.ir import Attribute

from pycomp.dialects.core import (
    FLOAT16,
    FLOAT32,
    INT4,
    INT8,
    INT32,
    INT64,
    UINT4,
    UINT8,
    UINT32,
    UINT64,
    ConstantOp,
    Dim,
    DType,
    Op,
    Shape,
    Sym,
    Unsupported,
    Value,
    broadcast,
    dtype,
    require,
    shape,
    supported,
    tensor,
)
from pycomp.dialects.core.dims import brief, is_unknown, may_equal, symbols
from pycomp.dialects.core.fields import REQUIRED

FLOATS = (FLOAT32, FLOAT16)
SIGNED = (*FLOATS, INT64, INT32, INT8)
SUMMABLE = (*FLOATS, INT32, UINT32, INT64, UINT64)
INDICES = (INT32, UINT32, INT64)
DATA_TYPES = (*SUMMABLE, INT8, UINT8, INT4, UINT4)
MAX_RANK = 8

Sizes = tuple[int, ...]


@cache
def camel_case(field: str) -> str:
    first, *rest = field.split("_")
    return first + "".join(map(str.capitalize, rest))


def operand(data_type: DType, sizes: Iterable[Dim]) -> Attribute:
    """The type of an `MLOperand`. Raises `Unsupported` for a tensor that cannot be one."""
    made = tensor(data_type, sizes)
    _check_operand(data_type, shape(made))
    return made


def _check_operand(data_type: DType, sizes: Shape) -> None:
    if Sym in map(type, sizes) and any(map(is_unknown, names := symbols(sizes))):
        raise Unsupported(f"needs fixed sizes where the model has {brief(sizes)}", names)
    if data_type not in DATA_TYPES or 0 in sizes or len(sizes) > MAX_RANK:
        supported(data_type in DATA_TYPES, f"WebNN has no {data_type} tensors")
        supported(all(sizes), "WebNN has no empty tensors")
        supported(False, f"WebNN has no tensors of more than {MAX_RANK} axes")


class WebNNOp(Op):
    """A method of `MLGraphBuilder`: https://www.w3.org/TR/webnn/#api-mlgraphbuilder"""

    @property
    def method(self) -> str:
        return self.name.removeprefix("webnn.")

    def arguments(self) -> list[Any]:
        """The positional arguments of the call."""
        return [getattr(self, f.name) for f in self.fields.values() if f.default is REQUIRED]

    def options(self) -> dict[str, Any]:
        """The options that differ from their defaults, by their names in JavaScript."""
        optional = (f for f in self.fields.values() if f.default is not REQUIRED)
        given = ((f, getattr(self, f.name)) for f in optional)
        return {camel_case(f.name): value for f, value in given if value != f.default}

    def takes(
        self, value: Value, types: Collection[DType] = DATA_TYPES, rank: int | None = None
    ) -> Shape:
        """The shape of an operand that must have one of these types, and that rank if given."""
        data_type, sizes = dtype(value), shape(value)
        _check_operand(data_type, sizes)
        if data_type not in types:
            supported(False, f"WebNN's {self.method} does not take {data_type}")
        if rank not in (None, len(sizes)):
            require(False, f"needs an operand of rank {rank}, not {len(sizes)}")
        return sizes


def may_match(a: Sequence[Dim], b: Sequence[Dim]) -> bool:
    """Whether two shapes can be equal. The browser checks dynamic sizes as it builds."""
    return len(a) == len(b) and all(map(may_equal, a, b))


def may_ascend(*sizes: Dim) -> bool:
    """False only if one is known to be less than the one before it."""
    return all(isinstance(gap := b - a, Sym) or gap >= 0 for a, b in pairwise(sizes))


def require_like(value: Value | None, source: Value, sizes: Sequence[Dim], what: str) -> None:
    """An optional operand must have this shape, and the data type of `source`."""
    if value is not None and not (dtype(value) is dtype(source) and may_match(shape(value), sizes)):
        require(False, f"{what} must be {dtype(source)}{list(sizes)}")


def require_axes(axes: Sequence[int], rank: int) -> None:
    require(all(0 <= axis < rank for axis in axes), f"an axis is out of range for rank {rank}")
    require(len(set(axes)) == len(axes), "an axis is listed twice")


def require_broadcasts(sizes: Shape, to: Shape, what: str) -> None:
    require(may_match(broadcast(sizes, to), to), f"{what} must broadcast to {list(to)}")


class Constant(ConstantOp):
    name = "webnn.constant"

    def infer(self) -> Attribute:
        return operand(self.value.dtype, self.value.shape)
