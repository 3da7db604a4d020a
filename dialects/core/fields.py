"""What an op's annotations declare, and how its attributes are stored as xDSL properties."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from operator import attrgetter, index
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, Union, get_args, get_origin

from xdsl.dialects import builtin
from xdsl.ir import Attribute, Region, SSAValue, TypeAttribute

from pycomp.dialects.core.attributes import DimsAttr
from pycomp.dialects.core.data import TensorData
from pycomp.dialects.core.data_attr import DataAttr
from pycomp.dialects.core.dims import Dim, Sym
from pycomp.dialects.core.dtypes import DType
from pycomp.dialects.core.types import dtype_of_element, element_type
from pycomp.dialects.core.xdsl_internals import notes_on

FROM_END = "counts from the end of the first operand when negative"
Axis: TypeAlias = Annotated[int, FROM_END]
"""An axis of the op's first operand. It may be given negative, and never reads so."""
Axes: TypeAlias = Annotated[tuple[int, ...], FROM_END]

REQUIRED: Any = object()


class Codec(NamedTuple):
    """One kind of attribute, between Python and xDSL."""

    description: str
    encode: Callable[[Any], Attribute]
    decode: Callable[[Any], Any]
    accepts: Callable[[Any], bool]
    holds_floats: bool = False


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    role: Literal["operand", "variadic", "region", "attribute"]
    default: Any
    codec: Codec | None
    metadata: tuple[Any, ...]
    """The extras of an `Annotated` type, such as a printer's id for the attribute."""


def _instance(kind: type) -> Callable[[Any], bool]:
    return lambda attribute: type(attribute) is kind


def _is_integer(attribute: Any) -> bool:
    """Not `true`, which is the one-bit integer -1, and nothing that needs more than 64 bits."""
    return type(attribute) is builtin.IntegerAttr and (
        attribute.type is builtin.i64
        or (attribute.type != builtin.i1 and -(2**63) <= attribute.value.data < 2**63)
    )


def _is_boolean(attribute: Any) -> bool:
    return type(attribute) is builtin.IntegerAttr and (
        attribute.value.data in (0, 1) or attribute.type == builtin.i1
    )


@lru_cache(maxsize=4096)
def _integer(value: int) -> Attribute:
    return builtin.IntegerAttr(index(value), builtin.i64)


@lru_cache(maxsize=1024)
def _float(exact: str) -> Attribute:
    return builtin.FloatAttr(float.fromhex(exact), builtin.f64)


def _list_of(item: Codec) -> Codec:
    key = f"pycomp_list_of {item.description}"  # rules read lists far too often to decode each time
    verdict = f"pycomp_is_list_of {item.description}"

    def decode(attribute: Any) -> tuple[Any, ...]:
        if key not in (kept := notes_on(attribute)):
            kept[key] = tuple(map(item.decode, attribute.data))
        return kept[key]

    def accepts(attribute: Any) -> bool:
        if type(attribute) is not builtin.ArrayAttr:
            return False
        if verdict not in (kept := notes_on(attribute)):
            kept[verdict] = all(map(item.accepts, attribute.data))
        return kept[verdict]

    return Codec(
        f"a list, each {item.description}",
        lambda values: builtin.ArrayAttr(map(item.encode, values)),
        decode,
        accepts,
        item.holds_floats,
    )


def _one_of(options: tuple[Any, ...]) -> Codec:
    plain = _CODECS[type(options[0])]
    return plain._replace(
        description="one of " + ", ".join(map(repr, options)),
        accepts=lambda attribute: plain.accepts(attribute) and plain.decode(attribute) in options,
    )


_BOOLEANS = [builtin.IntegerAttr.from_bool(value) for value in (False, True)]
_INTEGER = Codec("an integer", _integer, attrgetter("value.data"), _is_integer)
_INTEGERS = _list_of(_INTEGER)
_cached_integers = lru_cache(maxsize=4096)(_INTEGERS.encode)
_CODECS: dict[Any, Codec] = {
    int: _INTEGER,
    bool: Codec(
        "true or false",
        lambda value: _BOOLEANS[bool(value)],
        lambda attribute: bool(attribute.value.data),
        _is_boolean,
    ),
    float: Codec(
        "a number",
        lambda value: _float(float(value).hex()),
        lambda attribute: float(attribute.value.data),
        lambda attribute: type(attribute) is builtin.FloatAttr or _is_integer(attribute),
        holds_floats=True,
    ),
    str: Codec(
        "a string",
        lru_cache(maxsize=256)(builtin.StringAttr),
        attrgetter("data"),
        _instance(builtin.StringAttr),
    ),
    DType: Codec(
        "an element type",
        element_type,
        dtype_of_element,
        lambda attribute: isinstance(attribute, TypeAttribute),
    ),
    TensorData: Codec("#pycomp.data", DataAttr, attrgetter("data"), _instance(DataAttr)),
    tuple[int, ...]: _INTEGERS._replace(encode=lambda values: _cached_integers(tuple(values))),
    Dim: Codec(
        "an integer or a size",
        lambda dim: DimsAttr((dim,)) if isinstance(dim, Sym) else _integer(dim),
        lambda a: a.data[0] if isinstance(a, DimsAttr) else a.value.data,
        lambda a: len(a.data) == 1 if isinstance(a, DimsAttr) else _is_integer(a),
    ),
    tuple[Dim, ...]: Codec(
        "a list of sizes",
        lambda dims: (
            DimsAttr(tuple(dims))
            if any(isinstance(dim, Sym) for dim in dims)
            else _cached_integers(tuple(dims))
        ),
        lambda a: a.data if isinstance(a, DimsAttr) else _INTEGERS.decode(a),
        lambda a: isinstance(a, DimsAttr) or _INTEGERS.accepts(a),
    ),
}


def are_alike(name: str, other: str) -> bool:
    """Whether two spell one name, as `trans_b` and ONNX's `transB` do."""
    return [*filter(str.isalnum, name.lower())] == [*filter(str.isalnum, other.lower())]


def declare(name: str, annotation: Any, default: Any) -> Field:
    role, codec, metadata = _interpret(annotation)
    return Field(name, role, default, codec, metadata)


@cache
def _interpret(annotation: Any) -> tuple[Any, Codec | None, tuple[Any, ...]]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        role, codec, metadata = _interpret(arguments[0])
        return role, codec, metadata + arguments[1:]
    if origin in (Union, UnionType) and arguments[1:] == (NoneType,):
        return _interpret(arguments[0])
    if annotation is SSAValue:
        return "operand", None, ()
    if annotation is Region:
        return "region", None, ()
    if origin is Sequence and arguments == (SSAValue,):
        return "variadic", None, ()
    if annotation in _CODECS:
        return "attribute", _CODECS[annotation], ()
    if origin is Literal:
        return "attribute", _one_of(arguments), ()
    if origin is tuple and arguments[1:] == (...,) and (item := _interpret(arguments[0])[1]):
        return "attribute", _list_of(item), ()
    raise TypeError(f"{annotation} is not a type that an op's field can have")


ABSENT = declare("absent", tuple[int, ...], ())
"""The property that lists omitted optional operands, such as `min` in `Clip(x, none, max)`."""


def split_slots(slots: Sequence[SSAValue | None]) -> tuple[list[SSAValue], dict[str, Attribute]]:
    """The operands that are present, and the property that records the holes between them."""
    operands = [slot for slot in slots if slot is not None]
    end = max((i for i, slot in enumerate(slots) if slot is not None), default=0)
    holes = tuple(i for i in range(end) if slots[i] is None)
    assert ABSENT.codec
    return operands, {"absent": ABSENT.codec.encode(holes)} if holes else {}
