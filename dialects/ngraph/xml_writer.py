"""Writing XML, with values spelled as OpenVINO's reader expects them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from pycomp.dialects.core import (
    DType,
    Sym,
)
from pycomp.dialects.ngraph.base import ELEMENT_TYPES


class Xml:
    """Lines of XML, indented by depth."""

    def __init__(self) -> None:
        self.lines = ['<?xml version="1.0" encoding="UTF-8"?>\n']
        self._indent = ""

    def line(self, text: str) -> None:
        self.lines.append(f"{self._indent}{text}\n")

    def leaf(self, tag: str, /, **attributes: object) -> None:
        self.line(f"<{tag}{spell_attributes(attributes)}/>")

    @contextmanager
    def element(self, tag: str, /, **attributes: object) -> Iterator[None]:
        self.line(f"<{tag}{spell_attributes(attributes)}>")
        self._indent += "\t"
        yield
        self._indent = self._indent[:-1]
        self.line(f"</{tag}>")


_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#x27;"}
_ESCAPES |= {"\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}
_SPECIAL = re.compile(f"[{''.join(_ESCAPES)}]")


def spell_attributes(attributes: dict[str, object]) -> str:
    return "".join([f' {name}="{spell(value)}"' for name, value in attributes.items()])


def spell(value: object) -> str:
    match value:
        case bool():
            return "true" if value else "false"
        case int():
            return str(value)
        case str():
            return _SPECIAL.sub(lambda found: _ESCAPES[found[0]], value)
        case tuple():
            return ",".join(map(spell, value))
        case DType():
            return ELEMENT_TYPES[value].element_type
        case Sym():
            return "?"
    return str(value)
