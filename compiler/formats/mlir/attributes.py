"""From the syntax trees of types, attributes and locations to xDSL's."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from lark import Token
from xdsl.context import Context
from xdsl.dialects import builtin
from xdsl.ir import Attribute, TypeAttribute
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError, VerifyException
from xdsl.utils.lexer import Input
from xdsl.utils.mlir_lexer import StringLiteral

from pycomp.compiler.formats.mlir.files import SAVE_HINT, Folder, StaleFile
from pycomp.compiler.formats.mlir.source import Source, Syntax
from pycomp.dialects.core import dtype, shape, symbol, tensor
from pycomp.dialects.core.attributes import DimsAttr
from pycomp.dialects.core.dims import unknown
from pycomp.dialects.core.locations import fuse
from pycomp.dialects.core.syntax import check_number, scalar_attribute


class _DialectParser(Parser):
    """xDSL's parser, on one type or attribute. It is a `Locator`."""

    def __init__(self, reader: "AttributeReader", text: str) -> None:
        super().__init__(reader.ctx, text)
        self.attribute_aliases = reader.aliases
        self.locate = reader.folder.locate


class AttributeReader:
    def __init__(self, source: Source, ctx: Context, folder: Path) -> None:
        self.source = source
        self.ctx = ctx
        self.folder = Folder(folder)
        self.aliases: dict[str, Attribute] = {}
        self._parsed: dict[str, Attribute] = {}
        for name in set(re.findall(r"\?[0-9]{1,18}", source.text)):
            symbol(name)  # so that a bare `?` gets none of these names

    def value(self, tree: Syntax, wants_float: bool = False) -> Attribute:
        match tree.data:
            case "number":
                token = tree.children[0]
                return self._checked(token, self._number(token), wants_float)
            case "typed" if isinstance(token := tree.children[0], Token):
                return self._checked(token, self._by_dialect(tree), wants_float)
            case "string":
                return builtin.StringAttr(string(tree.children[0]))
            case "list":
                return builtin.ArrayAttr([self.value(item, wants_float) for item in tree.children])
            case "dictionary":
                return builtin.DictionaryAttr(self.dictionary(tree))
            case "function_type":
                return self.function_type(tree)
        return self._by_dialect(tree)

    def dictionary(self, tree: Syntax | None, floats: Collection[str] = ()) -> dict[str, Attribute]:
        """`floats` names the entries that should hold floats."""
        entries: dict[str, Attribute] = {}
        for key, value in (entry.children for entry in children(tree)):
            if (name := string(key)) in entries:
                raise self.source.error(key, f"{name} is given twice")
            entries[name] = self.value(value, name in floats) if value else builtin.UnitAttr()
        return entries

    def type(self, tree: Syntax) -> Attribute:
        if not isinstance(found := self._by_dialect(tree), TypeAttribute):
            raise self.source.error(tree.children[0], "expected a type")
        return found

    def types(self, tree: Syntax | None) -> list[Attribute]:
        return [self.type(each) for each in children(tree)]

    def function_type(self, tree: Syntax) -> builtin.FunctionType:
        inputs, outputs = tree.children[0], tree.children[-1]
        is_single = outputs is not None and outputs.data == "type"
        results = [self.type(outputs)] if is_single else self.types(outputs)
        return builtin.FunctionType.from_lists(self.types(inputs), results)

    def location(self, tree: Syntax) -> Any:
        """Nodes and lists of them are read here, which is quicker. xDSL reads the other kinds."""
        place = tree.children[2]
        if place.data != "fused":
            return _named_location(place) or self._by_dialect(tree)
        parts = [_named_location(each) for each in place.children[3:-1:2]]
        return fuse(parts) if all(parts) else self._by_dialect(tree)

    def _number(self, token: Token) -> Attribute:
        try:
            if "x" in token or token.lstrip("-").isdecimal():
                return scalar_attribute(int(token, 16 if "x" in token else 10))
            return scalar_attribute(float(token))
        except (VerifyException, ValueError):
            raise self.source.error(token, "this number does not fit in 64 bits") from None

    def _checked(self, token: Token, number: Attribute, wants_float: bool) -> Attribute:
        try:
            check_number(token, number, wants_float)
        except VerifyException as error:
            raise self.source.error(token, str(error)) from None
        return number

    def _by_dialect(self, tree: Syntax) -> Attribute:
        start, end = _first(tree).start_pos or 0, _last(tree).end_pos or 0
        text = self.source.text[start:end]
        if text not in self._parsed:
            self._parsed[text] = self._parse(text, start)
        return _with_named_sizes(self._parsed[text])

    def _parse(self, text: str, start: int) -> Attribute:
        try:
            parser = _DialectParser(self, text)
            found = parser.parse_optional_attribute()
            if found is None or parser.pos < len(text):
                parser.raise_error("expected a type or a value; a string needs double quotes")
            return _as_ours(found)
        except ParseError as error:
            hint = SAVE_HINT if isinstance(error.__context__, StaleFile) else ""
            raise self.source.error(start + error.span.start, error.msg, hint) from None
        except VerifyException as error:
            raise self.source.error(start, str(error)) from None
        except Exception as error:  # a dialect's parser may fail in any way on a wrong text
            raise self.source.error(start, f"cannot read this: {error}") from None


def _as_ours(attribute: Attribute) -> Attribute:
    """A tensor type with symbolic sizes as `tensor` makes it, which also checks it."""
    if isinstance(attribute, builtin.TensorType) and isinstance(attribute.encoding, DimsAttr):
        return tensor(dtype(attribute), shape(attribute))
    return attribute


def _with_named_sizes(attribute: Attribute) -> Attribute:
    """Each `?` that the text does not name is a size of its own, wherever it stands."""
    if not isinstance(attribute, builtin.TensorType):
        return attribute
    count = attribute.get_shape().count(builtin.DYNAMIC_INDEX)
    if not count or not isinstance(attribute.encoding, builtin.NoneAttr):
        return attribute
    names = DimsAttr(tuple(unknown() for _ in range(count)))
    return builtin.TensorType(attribute.element_type, attribute.shape, names)


def string(token: Token) -> str:
    """What a string literal holds. A bare name stands for itself."""
    if not token.startswith('"'):
        return str(token)
    if "\\" not in token:
        return token[1:-1]
    literal = StringLiteral(0, len(token), Input(str(token), ""))
    return literal.bytes_contents.decode(errors="surrogateescape")


def children(tree: Syntax | None) -> list[Any]:
    return [] if tree is None else tree.children


def _first(tree: Syntax | Token) -> Token:
    return tree if isinstance(tree, Token) else _first(tree.children[0])


def _last(tree: Syntax | Token) -> Token:
    return tree if isinstance(tree, Token) else _last(tree.children[-1] or tree.children[-2])


def _named_location(place: Syntax | None) -> Any:
    """None if the place is anything but names within names."""
    names = []
    while place is not None and place.data == "named":
        names.append(builtin.StringAttr(string(place.children[0])))
        place = place.children[2]
    if place is not None:
        return None
    location: Any = builtin.NoneAttr()
    for name in reversed(names):
        location = builtin.NameLoc(name, location)
    return location
