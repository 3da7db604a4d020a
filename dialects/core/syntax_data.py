"""Constants as text. Printing reads no file and leaves nothing out.

#pycomp.data<tensor<3xf32>, [0.5, -inf, 1.0e-05]>
#pycomp.data<tensor<32xf32>, "0x0000803f...">
#pycomp.data<tensor<64x96xf32>, file "model.onnx" at 4096>
#pycomp.data<tensor<96x64xf32>, transpose[1, 0](<tensor<64x96xf32>, file "model.onnx" at 4096>)>
"""

import operator
from collections.abc import Callable, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any, Protocol, runtime_checkable

import numpy as np
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from pycomp.dialects.core.data import Recipe, Span, TensorData
from pycomp.dialects.core.dtypes import BOOL, Array, DType, convert
from pycomp.dialects.core.errors import require
from pycomp.dialects.core.packing import pack, unpack
from pycomp.dialects.core.syntax_literals import (
    Hexadecimal,
    parse_optional_scalar,
    parse_optional_string,
    parse_string,
    spell_float,
    spell_string,
)
from pycomp.dialects.core.types import dtype, is_static, static_shape

MAX_LISTED = 16
"""A constant in memory with up to this many elements prints as a list."""
MAX_SPLAT = 1 << 24
"""How many elements one number may stand for."""


@runtime_checkable
class Locator(Protocol):
    """A parser that knows where a text's files are. Others look in the current folder."""

    def locate(self, name: Path, offset: int, length: int) -> Span:
        """So many bytes in the file of that name, which must have them."""


def print_data(data: TensorData, printer: Printer) -> None:
    printer.print_string(_spell(data))


def _spell(data: TensorData) -> str:
    match source := data.source:
        case Span():
            value = f"file {spell_string(source.path.as_posix())} at {source.offset}"
        case Recipe():
            operands = ", ".join(map(_spell, source.operands))
            value = f"{source.step}{list(map(int, source.parameters)) or ''}({operands})"
        case _:
            value = _spell_elements(data) or f'"0x{data.tobytes().hex()}"'
    sizes = "".join(f"{size}x" for size in data.shape)
    return f"<tensor<{sizes}{data.dtype.spelling}>, {value}>"


def _spell_elements(data: TensorData) -> str | None:
    """The list of elements, if it is short and gives the same bytes (a NaN's payload may not)."""
    if data.size > MAX_LISTED or data.dtype.kind in ("complex", "string"):
        return None
    array = data.array().reshape(-1)
    if data.dtype.is_float:
        words = [*map(spell_float, array if array.dtype.isbuiltin == 1 else array.astype("f4"))]
        elements = [*map(float, words)]
    else:
        elements = array.tolist()
        words = [str(element).lower() for element in elements]
    same = _encode(elements, data.dtype) == data.tobytes()
    return f"[{', '.join(words)}]" if same else None


def _encode(elements: Sequence[float], element: DType) -> bytes:
    array = np.array(elements, np.float64 if element.is_float else element.numpy)
    return TensorData.of(array, element).tobytes()


def parse_data(parser: AttrParser) -> TensorData:
    with parser.in_angle_brackets():
        start = parser.pos
        try:
            like = parse_constant_type(parser)
            parser.parse_punctuation(",")
            start = parser.pos
            return _parse_value(parser, like)
        except VerifyException as error:
            parser.raise_error(str(error), start)


def parse_constant_type(parser: AttrParser) -> TensorData:
    """A constant of the type that comes next, still without its elements."""
    declared = parser.parse_type()
    require(is_static(declared), "a constant needs a tensor type of fixed sizes")
    return TensorData(dtype(declared), static_shape(declared), b"")


def _parse_value(parser: AttrParser, like: TensorData) -> TensorData:
    source: bytes | Span
    if step := parser.parse_optional_keyword_in(REBUILDERS):
        return _parse_recipe(parser, step, like)
    if parser.parse_optional_keyword("file"):
        source = _parse_span(parser, like.nbytes)
    elif (digits := parse_optional_string(parser)) is not None:
        source = from_hex(digits, like.nbytes)
    else:
        source = from_elements(parse_elements(parser), like)
    return TensorData(like.dtype, like.shape, source)


def _parse_span(parser: AttrParser, length: int) -> Span:
    name = parse_string(parser)
    parser.parse_keyword("at")
    offset = parser.parse_integer(allow_boolean=False, allow_negative=False)
    anywhere = PureWindowsPath(name)  # knows both separators, and drives
    require(
        anywhere.parts and not anywhere.anchor and ".." not in anywhere.parts and "\0" not in name,
        f"{name!r} is not a file inside the folder of this text",
    )
    if isinstance(parser, Locator):
        return parser.locate(Path(name), offset, length)
    return Span(Path(name), offset)


def from_hex(digits: str, length: int) -> bytes:
    expected = f'expected "0x" and {2 * length} hexadecimal digits'
    try:
        raw = bytes.fromhex(digits[2:])
    except ValueError:
        raise VerifyException(expected) from None
    require(digits.startswith("0x") and len(raw) == length, expected)
    return raw


def parse_elements(parser: AttrParser) -> Any:
    if (number := parse_optional_scalar(parser)) is not None:
        return number
    return parser.expect(
        lambda: parser.parse_optional_comma_separated_list(
            parser.Delimiter.SQUARE, lambda: parse_elements(parser)
        ),
        "expected a number or a list",
    )


def from_elements(listed: Any, like: TensorData) -> bytes:
    element, given = like.dtype, np.array(listed, object)
    require(element.kind not in ("complex", "string"), f"{element} is written in hexadecimal")
    require(
        given.shape in ((), (like.size,), like.shape),
        f"the type has {like.size} elements, in the shape {list(like.shape)},"
        f" but the list has the shape {list(given.shape)}",
    )
    if not given.size:
        return b""
    elements = np.concatenate([_element(number, element) for number in given.flat])
    return bytes(pack(elements, element)) if given.shape else splat(elements, like)


def splat(element: Array, like: TensorData) -> bytes:
    require(like.size <= MAX_SPLAT, f"one number can stand for {MAX_SPLAT} elements at most")
    return bytes(pack(element.repeat(like.size), like.dtype))


def _element(number: Any, element: DType) -> Array:
    """What a literal stands for, as an array of one element."""
    if element.is_float and isinstance(number, Hexadecimal):
        require(0 <= number < 2**element.bits, f"{number:#x} is not the bits of one {element}")
        return unpack(number.to_bytes(element.byte_length(1), "little"), element, 1)
    require(_is_element(number, element), f"{number} is not a value of {element}")
    return convert(np.array([number], np.float64 if element.is_float else element.numpy), element)


def _is_element(number: object, element: DType) -> bool:
    low, high = element.bounds
    if not element.is_float:
        is_integer = type(number) in (int, Hexadecimal) or (
            element is BOOL and isinstance(number, bool)
        )
        return is_integer and low <= number <= high  # type: ignore[operator]
    if isinstance(number, bool) or not isinstance(number, int | float):
        return False
    if low <= number <= high:
        return True
    # Beyond the bounds, a decimal may still round to one, and only some types have inf or nan.
    if isinstance(number, int):
        return False
    stored = float(TensorData.of(number, element).array())
    if not np.isfinite(number):
        return str(stored) == str(number)
    return abs(number - stored) <= abs(stored) / 1000 and bool(np.isfinite(stored))


def _parse_recipe(parser: AttrParser, step: str, like: TensorData) -> TensorData:
    listed = parser.parse_optional_comma_separated_list(
        parser.Delimiter.SQUARE, lambda: parser.parse_integer(False, allow_negative=False)
    )
    operands = parser.parse_comma_separated_list(parser.Delimiter.PAREN, lambda: parse_data(parser))
    try:
        made = REBUILDERS[step](operands, listed or [])
    except (ValueError, IndexError, TypeError):
        raise VerifyException(f"{step} cannot take these operands and parameters") from None
    if step == "cast":
        made = made.astype(like.dtype)
    require(made.dtype is like.dtype, f"{step} gives {made.dtype}, not {like.dtype}")
    return made.reshape(like.shape)


def _transpose(data: TensorData, *perm: int) -> TensorData:
    require(sorted(perm) == [*range(len(data.shape))], "transpose needs each axis once")
    return data.transpose(perm)


def _slice(data: TensorData, axis: int, start: int, stop: int) -> TensorData:
    require(start <= stop <= data.shape[axis], "the slice must lie inside its operand")
    return data.slice(axis, start, stop)


def _take(data: TensorData, indices: TensorData, axis: int) -> TensorData:
    low, high = indices.extremes()
    inside = -data.shape[axis] <= low and high < data.shape[axis]
    require(indices.dtype.is_integer and inside, "take needs indices inside its operand")
    return data.take(indices.array().reshape(-1), axis)


def _concat(parts: Sequence[TensorData], axis: int) -> TensorData:
    others = {(part.dtype, *np.delete(part.shape, axis)) for part in parts}
    require(len(others) == 1, "concat needs operands that differ only along its axis")
    return TensorData.concat(parts, axis)


def _matmul(left: TensorData, right: TensorData) -> TensorData:
    require(left.shape[-1] == right.shape[0], "matmul needs operands whose inner sizes agree")
    return left @ right


def _calling(function: Callable[..., TensorData]) -> Callable[[Any, Any], TensorData]:
    return lambda operands, parameters: function(*operands, *parameters)


REBUILDERS: dict[str, Callable[[Sequence[TensorData], Sequence[int]], TensorData]] = {
    "cast": _calling(lambda data: data),
    "add": _calling(operator.add),
    "subtract": _calling(operator.sub),
    "multiply": _calling(operator.mul),
    "divide": _calling(operator.truediv),
    "clip": _calling(TensorData.clip),
    "transpose": _calling(_transpose),
    "slice": _calling(_slice),
    "take": _calling(_take),
    "repeat": _calling(lambda data, axis, count: data.repeat(count, axis)),
    "concat": lambda parts, parameters: _concat(parts, *parameters),
    "pad": _calling(lambda data, *pads: data.pad([*zip(pads[::2], pads[1::2], strict=True)])),
    "matmul": _calling(_matmul),
}
"""Each of `STEPS` through the method that defers it, which works out the shape of its result."""
