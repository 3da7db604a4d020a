"""Python values as JavaScript source."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from pycomp.dialects.core import FLOAT32, DType, Sym
from pycomp.dialects.core.dims import BILLION, Factor

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class Code(str):
    """An expression, to be written as it is."""


def literal(value: object) -> str:
    match value:
        case Code():
            return value
        case str():
            return json.dumps(value).replace("<", "\\u003c")  # safe inside a <script> too
        case Sym():
            return _size(value)
        case DType():
            return f'"{value}"'
        case bool() | None:
            return json.dumps(value)
        case int():
            return str(value)
        case float():
            return _number(value)
        case Mapping():
            entries = ", ".join(f"{_key(key)}: {literal(each)}" for key, each in value.items())
            return f"{{ {entries} }}" if value else "{}"
        case Sequence():
            return f"[{', '.join(map(literal, value))}]"
    raise TypeError(f"{value!r} has no JavaScript literal")


def call(function: str, *arguments: object) -> Code:
    return Code(f"{function}({', '.join(map(literal, arguments))})")


def all_positive(sizes: Iterable[Sym]) -> Code:
    return Code(" && ".join(sorted(f"{_size(size)} > 0" for size in sizes)))


def _size(size: Sym) -> str:
    """It reads the named sizes from the variable `sizes`."""
    text = ""
    for monomial, coefficient in size.terms.items():
        scale = [] if abs(coefficient) == 1 and monomial else [str(abs(coefficient))]
        text += (" - " if coefficient < 0 else " + ") + " * ".join(
            [*scale, *map(_factor, monomial)]
        )
    return text[3:] if text.startswith(" + ") else f"-{text[3:]}"


def _factor(factor: Factor) -> str:
    if isinstance(factor, str):
        return f"sizes.{factor}" if _IDENTIFIER.fullmatch(factor) else f"sizes[{literal(factor)}]"
    if factor.function == "scaled":
        product = f"({literal(factor.left)}) * Math.fround({int(factor.right) / BILLION})"
        return f"Math.floor(Math.fround({product}))"
    function = "floorDiv" if factor.function == "floordiv" else f"Math.{factor.function}"
    return call(function, factor.left, factor.right)


def _key(name: str) -> str:
    if name == "__proto__":  # only as a computed key is it an ordinary property
        return f"[{literal(name)}]"
    return name if _IDENTIFIER.fullmatch(name) else literal(name)


def _number(value: float) -> str:
    """The shortest text that gives this float32 back, or all digits of any other number."""
    if not math.isfinite(value):
        return json.dumps(value)
    if value.is_integer() and abs(value) < 2**53:
        return f"{value:.0f}"
    if abs(value) >= FLOAT32.bounds[1]:  # a browser takes the short form of the largest as infinity
        return repr(value)
    short = float(str(np.float32(value)))
    return repr(short if float(np.float32(short)) == value else value)
