"""Numbers and strings as text that xDSL's lexer reads back exactly."""

import math
from typing import SupportsFloat

from xdsl.parser import AttrParser

_NOT_FINITE = {"inf": math.inf, "nan": math.nan}
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}


def spell_float(value: SupportsFloat) -> str:
    """The shortest decimal for a Python or numpy float, with the dot that MLIR demands."""
    digits, e, exponent = str(value).partition("e")
    dot = "" if "." in digits or not math.isfinite(value) else ".0"
    return f"{digits}{dot}{e}{exponent}"


class Hexadecimal(int):
    """An integer written as `0x...`. Where a float is expected, MLIR takes it for the bits."""


def parse_optional_scalar(parser: AttrParser) -> bool | int | float | None:
    """A truth value or a number, `inf` and `nan` included."""
    if (truth := parser.parse_optional_boolean()) is not None:
        return truth
    sign = -1 if parser.parse_optional_punctuation("-") else 1
    if word := parser.parse_optional_keyword_in(_NOT_FINITE):
        return math.copysign(_NOT_FINITE[word], sign)
    start = parser.pos
    if (number := parser.parse_optional_number()) is None:
        return parser.raise_error("expected a number") if sign < 0 else None
    if number in (math.inf, -math.inf):
        parser.raise_error("this number does not fit in 64 bits", start)
    is_hexadecimal = parser.lexer.input.content.startswith("0x", start)
    return Hexadecimal(sign * number) if is_hexadecimal else sign * number


def spell_string(text: str) -> str:
    """A string literal. Printable characters of any script stay as they are."""
    if text.isprintable() and '"' not in text and "\\" not in text:
        return f'"{text}"'
    return f'"{"".join(map(_escape, text))}"'


def _escape(character: str) -> str:
    if character in _ESCAPES or character.isprintable():
        return _ESCAPES.get(character, character)
    return "".join(f"\\{byte:02X}" for byte in character.encode(errors="surrogateescape"))


def parse_optional_string(parser: AttrParser) -> str | None:
    """xDSL takes a literal with both escapes and non-ASCII characters for bytes; we do not."""
    raw = parser.parse_optional_bytes_literal()
    if raw is None:
        return parser.parse_optional_str_literal()
    return raw.decode(errors="surrogateescape")


def parse_string(parser: AttrParser) -> str:
    return parser.expect(lambda: parse_optional_string(parser), "expected a string")
