"""Tensor types: xDSL's own, built and read as an element type and a tuple of sizes."""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import NamedTuple, TypeAlias, cast

from xdsl.dialects import builtin
from xdsl.ir import Attribute, SSAValue

from pycomp.dialects.core import dtypes
from pycomp.dialects.core.attributes import DimsAttr, OpaqueType, StringType
from pycomp.dialects.core.dims import (
    Dim,
    Shape,
    Sym,
    abbreviated,
    brief,
    may_equal,
    product,
    symbols,
    unknown,
)
from pycomp.dialects.core.dtypes import DType
from pycomp.dialects.core.errors import Unsupported, require
from pycomp.dialects.core.xdsl_internals import notes_on

Value: TypeAlias = SSAValue
Typed: TypeAlias = SSAValue | Attribute

_FLOATS: dict[str, Callable[[], Attribute]] = {
    "bf16": builtin.BFloat16Type,
    "f16": builtin.Float16Type,
    "f32": builtin.Float32Type,
    "f64": builtin.Float64Type,
    "f8E4M3FN": builtin.Float8E4M3FNType,
    "f8E4M3FNUZ": builtin.Float8E4M3FNUZType,
    "f8E5M2": builtin.Float8E5M2Type,
    "f8E5M2FNUZ": builtin.Float8E5M2FNUZType,
    "f8E8M0FNU": builtin.Float8E8M0FNUType,
    "f6E2M3FN": builtin.Float6E2M3FNType,
    "f6E3M2FN": builtin.Float6E3M2FNType,
    "f4E2M1FN": builtin.Float4E2M1FNType,
}


class _Layout(NamedTuple):
    dtype: DType
    shape: Shape | None


_TENSORS = (builtin.TensorType, builtin.UnrankedTensorType)
_LAYOUT = "pycomp_layout"
"""Where a type keeps its decoded form: rules ask for shapes far too often to decode each time."""


@cache
def element_type(dtype: DType) -> Attribute:
    match dtype.kind:
        case "bool":
            return builtin.i1
        case "int":
            return builtin.IntegerType(dtype.bits)
        case "uint":
            return builtin.IntegerType(dtype.bits, builtin.Signedness.UNSIGNED)
        case "float":
            return _FLOATS[dtype.spelling]()
        case "complex":
            return builtin.ComplexType(builtin.f32 if dtype.bits == 64 else builtin.f64)
        case "string":
            return StringType()


@cache
def dtype_of_element(element: Attribute) -> DType:
    for candidate in dtypes.DTYPES:
        if element_type(candidate) == element:
            return candidate
    raise Unsupported(f"{element} is not an element type of ONNX")


def tensor(dtype: DType, shape: Iterable[Dim] | None) -> Attribute:
    """The type of such tensors. A shape of None is an unknown rank."""
    return _tensor(dtype, None if shape is None else tuple(shape))


@lru_cache(maxsize=4096)
def _tensor(dtype: DType, shape: Shape | None) -> Attribute:
    made: Attribute
    if shape is None:
        made = builtin.UnrankedTensorType(element_type(dtype))
    else:
        shape = tuple(abbreviated(dim) if isinstance(dim, Sym) else int(dim) for dim in shape)
        require(all(isinstance(d, Sym) or d >= 0 for d in shape), f"a size of {shape} is negative")
        open_sizes = tuple(dim for dim in shape if isinstance(dim, Sym))
        sizes = [builtin.DYNAMIC_INDEX if isinstance(dim, Sym) else dim for dim in shape]
        encoding = DimsAttr(open_sizes) if open_sizes else builtin.NoneAttr()
        made = builtin.TensorType(element_type(dtype), sizes, encoding)
    notes_on(made)[_LAYOUT] = _Layout(dtype, shape)
    return made


def _layout(typed: Typed) -> _Layout:
    notes = notes_on(type := type_of(typed))
    if _LAYOUT not in notes:
        notes[_LAYOUT] = _decode(type)
    return notes[_LAYOUT]


def _decode(type: Attribute) -> _Layout:
    if isinstance(type, builtin.UnrankedTensorType):
        return _Layout(dtype_of_element(type.element_type), None)
    if not isinstance(type, builtin.TensorType):
        raise Unsupported(f"needs a tensor, not a value of type {describe(type)}")
    sizes = type.get_shape()
    count = sizes.count(builtin.DYNAMIC_INDEX)
    encoding = type.encoding
    names = (
        [*encoding.data] if isinstance(encoding, DimsAttr) else [unknown() for _ in range(count)]
    )
    require(len(names) == count, "a tensor type needs one symbolic size for each '?'")
    dims = tuple(names.pop(0) if size == builtin.DYNAMIC_INDEX else size for size in sizes)
    return _Layout(dtype_of_element(type.element_type), dims)


def type_of(typed: Typed) -> Attribute:
    return getattr(typed, "type", typed)  # type: ignore[arg-type]  # isinstance is slow on ABCs


def is_tensor(typed: Typed) -> bool:
    return type(getattr(typed, "type", typed)) in _TENSORS


def holds_floats(typed: Typed) -> bool:
    return is_tensor(typed) and dtype(typed).is_float


def is_ranked(typed: Typed) -> bool:
    return type(getattr(typed, "type", typed)) is builtin.TensorType


def dtype(typed: Typed) -> DType:
    try:  # this and `shape` are called so often that each call within them counts
        return getattr(typed, "type", typed).pycomp_layout.dtype  # type: ignore[union-attr]
    except AttributeError:
        return _layout(typed).dtype


def shape(typed: Typed) -> Shape:
    try:
        dims = getattr(typed, "type", typed).pycomp_layout.shape  # type: ignore[union-attr]
    except AttributeError:
        dims = _layout(typed).shape
    if dims is None:
        raise Unsupported("needs to know the rank of its operands")
    return dims


def rank(typed: Typed) -> int:
    return len(shape(typed))


def size(typed: Typed) -> Dim:
    """The number of elements."""
    return product(shape(typed))


def is_static(typed: Typed) -> bool:
    return is_ranked(typed) and Sym not in map(type, shape(typed))


def static_shape(typed: Typed) -> tuple[int, ...]:
    """The shape as numbers. A rule that asks declines where a size is symbolic."""
    dims = shape(typed)
    if Sym in map(type, dims):
        raise Unsupported(f"needs fixed sizes where the model has {brief(dims)}", symbols(dims))
    return cast("tuple[int, ...]", dims)


def compatible(a: Typed, b: Typed) -> bool:
    """Whether one tensor can have both types."""
    if (a := getattr(a, "type", a)) is (b := getattr(b, "type", b)):
        return True
    if not is_tensor(a) or not is_tensor(b):
        return a == b
    if not is_ranked(a) or not is_ranked(b):
        return dtype(a) is dtype(b)
    return dtype(a) is dtype(b) and rank(a) == rank(b) and all(map(may_equal, shape(a), shape(b)))


def describe(typed: Typed) -> str:
    """A type as messages spell it: `float32[1, 3, height, width]`."""
    type = type_of(typed)
    if is_tensor(type):
        return f"{dtype(type)}{brief(shape(type)) if is_ranked(type) else '[...]'}"
    return type.data if isinstance(type, OpaqueType) else str(type)
