"""What OpenVINO's operations share: a name and version, element types and constant operands."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

from pycomp.dialects.core import (
    BOOL,
    INT32,
    INT64,
    DType,
    Need,
    ReleasedOp,
    Shape,
    Unsupported,
    Value,
    common_dtype,
    constant,
    dtype,
    dtypes,
    known,
    rank,
    require,
    shape,
    supported,
)
from pycomp.dialects.core.dims import unknown
from pycomp.dialects.core.shapes import normalize_axis
from pycomp.dialects.ngraph.releases import RELEASES, first_with

__all__ = ["ELEMENT_TYPES", "RELEASES", "Layer"]


class Spelling(NamedTuple):
    """IR v11 spells a type one way in attributes and another on ports."""

    element_type: str
    precision: str


ELEMENT_TYPES = {
    dtypes.BOOL: Spelling("boolean", "BOOL"),
    dtypes.BFLOAT16: Spelling("bf16", "BF16"),
    dtypes.FLOAT16: Spelling("f16", "FP16"),
    dtypes.FLOAT32: Spelling("f32", "FP32"),
    dtypes.FLOAT64: Spelling("f64", "FP64"),
    dtypes.FLOAT4_E2M1FN: Spelling("f4e2m1", "F4E2M1"),
    dtypes.FLOAT8_E4M3FN: Spelling("f8e4m3", "F8E4M3"),
    dtypes.FLOAT8_E5M2: Spelling("f8e5m2", "F8E5M2"),
    dtypes.INT4: Spelling("i4", "I4"),
    dtypes.INT8: Spelling("i8", "I8"),
    dtypes.INT16: Spelling("i16", "I16"),
    dtypes.INT32: Spelling("i32", "I32"),
    dtypes.INT64: Spelling("i64", "I64"),
    dtypes.UINT4: Spelling("u4", "U4"),
    dtypes.UINT8: Spelling("u8", "U8"),
    dtypes.UINT16: Spelling("u16", "U16"),
    dtypes.UINT32: Spelling("u32", "U32"),
    dtypes.UINT64: Spelling("u64", "U64"),
}


class XmlName(str):
    """In `Annotated`, the name of an attribute whose own is no Python identifier."""


class Layer(ReleasedOp):
    """An operation of OpenVINO. `class Add(Layer, opset=1)` is `ngraph.Add`, version `opset1`.

    The printer writes every attribute, since OpenVINO's reader fills in a missing one silently.
    """

    opset: ClassVar[int]
    version: ClassVar[str]

    def __init_subclass__(cls, opset: int | None = None) -> None:
        if opset is not None:
            cls.name, cls.opset, cls.version = f"ngraph.{cls.__name__}", opset, f"opset{opset}"
        super().__init_subclass__()
        # A subclass's operands go before the attributes that it inherits.
        cls.fields = {each.name: each for each in cls.operand_fields} | cls.fields

    def least_opset(self) -> int:
        """The opset to write in the file: an earlier one, if the op means the same there."""
        return self.opset

    def needs(self) -> Iterator[Need]:
        opset = self.least_opset()
        yield Need(first_with(opset), f"{type(self).__name__} of opset {opset}")


def element(type: DType) -> DType:
    if type not in ELEMENT_TYPES:
        raise Unsupported(f"OpenVINO has no {type} tensors")
    return type


def numeric(*values: Value | None) -> DType:
    type = element(common_dtype(*values))
    supported(type is not BOOL, "OpenVINO does no arithmetic on booleans")
    return type


def floating(*values: Value | None) -> DType:
    type = element(common_dtype(*values))
    supported(type.is_float, f"OpenVINO computes this on floats only, not on {type}")
    return type


def boolean(*values: Value) -> DType:
    require(common_dtype(*values) is BOOL, "needs boolean operands")
    return BOOL


def index_type(type: DType) -> DType:
    require(type in (INT32, INT64), f"indices must be int32 or int64, not {type}")
    return type


def length(vector: Value, what: str) -> int:
    """How many integers an operand lists."""
    require(dtype(vector).is_integer and rank(vector) == 1, f"{what} must be a list of integers")
    return int(shape(vector)[0])


def integers(value: Value) -> tuple[int, ...] | None:
    """The elements of an integer operand, unless they are computed at run time."""
    require(dtype(value).is_integer, f"needs integers where it has {dtype(value)}")
    data = constant(value)
    return None if data is None else data.numbers()


def sizes(vector: Value, what: str) -> Shape:
    """The sizes that an operand lists; unknown ones if it is computed at run time."""
    count = length(vector, what)
    return integers(vector) or unknown_shape(count)


def unknown_shape(rank: int) -> Shape:
    return tuple(unknown() for _ in range(rank))


def axes_of(axes: Value, rank: int) -> tuple[int, ...]:
    """The distinct axes that a constant lists, counted from the start."""
    require(dtype(axes).is_integer, "axes must be integers")
    listed = known(axes, "the axes").numbers()
    found = tuple(normalize_axis(axis, rank) for axis in listed)
    require(len(set(found)) == len(found), "an axis is listed twice")
    return found


def axis_of(axis: Value, rank: int) -> int:
    found = axes_of(axis, rank)
    require(len(found) == 1, "needs exactly one axis")
    return found[0]


def require_scalars(*values: Value | None) -> None:
    require(all(value is None or not rank(value) for value in values), "needs scalar operands")


def require_per_axis(count: int, **lists: Sequence[int]) -> None:
    for name, listed in lists.items():
        require(len(listed) == count, f"{name} must have {count} entries, not {len(listed)}")
