"""From the syntax trees of types and attributes to xDSL's."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lark import Token
from xdsl.context import Context
from xdsl.dialects import builtin
from xdsl.ir import Attribute, TypeAttribute
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError, VerifyException

from pycomp.compiler.formats.mlir.files import SAVE_HINT, Folder, StaleFile
from pycomp.compiler.formats.mlir.source import Source, Syntax, string
from pycomp.dialects.core import dtype, shape, symbol, tensor
from pycomp.dialects.core.attributes import DimsAttr
from pycomp.dialects.core.data_attr import DataAttr
from pycomp.dialects.core.dims import unknown
from pycomp.dialects.core.fields import Codec
from pycomp.dialects.core.syntax import check_number, scalar_attribute
from pycomp.dialects.core.syntax_dense import parse_optional_dense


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
        self._spellings: dict[str, Syntax] = {}
        self._parsed: dict[tuple[str, bool], Attribute] = {}
        for name in set(re.findall(r"\?[0-9]{1,18}", source.text)):
            symbol(name)  # so that a bare `?` gets none of these names

    def define(self, name: Token, value: Syntax) -> None:
        if name in self.aliases:
            raise self.source.error(name, f"{name} is defined twice")
        self.aliases[str(name)] = self.value(value)
        self._spellings[str(name)] = value

    def value(self, tree: Syntax, codec: Codec | None = None) -> Attribute:
        """`codec` is that of the op's field that gets the value."""
        match tree.data:
            case "type" if codec and tree.children[0] in self._spellings:
                return self.value(self._spellings[tree.children[0]], codec)
            case "typed" if codec and _first(tree) == "dense":
                return self._by_dialect(tree, is_constant=True)
            case "number":
                token = tree.children[0]
                return self._checked(token, self._number(token), codec)
            case "typed" if isinstance(token := tree.children[0], Token):
                return self._checked(token, self._by_dialect(tree), codec)
            case "string":
                return builtin.StringAttr(string(tree.children[0]))
            case "list":
                return builtin.ArrayAttr([self.value(item, codec) for item in tree.children])
            case "dictionary":
                return builtin.DictionaryAttr(self.dictionary(tree))
            case "function_type":
                return self.function_type(tree)
        return self._by_dialect(tree)

    def dictionary(
        self, tree: Syntax | None, codecs: Mapping[str, Codec] | None = None
    ) -> dict[str, Attribute]:
        entries: dict[str, Attribute] = {}
        for key, value in (entry.children for entry in children(tree)):
            if (name := string(key)) in entries:
                raise self.source.error(key, f"{name} is given twice")
            codec = codecs.get(name) if codecs else None
            entries[name] = self.value(value, codec) if value else builtin.UnitAttr()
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

    def _number(self, token: Token) -> Attribute:
        try:
            if "x" in token or token.lstrip("-").isdecimal():
                return scalar_attribute(int(token, 16 if "x" in token else 10))
            return scalar_attribute(float(token))
        except (VerifyException, ValueError):
            raise self.source.error(token, "this number does not fit in 64 bits") from None

    def _checked(self, token: Token, number: Attribute, codec: Codec | None) -> Attribute:
        try:
            check_number(token, number, codec)
        except VerifyException as error:
            raise self.source.error(token, str(error)) from None
        return number

    def _by_dialect(self, tree: Syntax, is_constant: bool = False) -> Attribute:
        start, end = _first(tree).start_pos or 0, _last(tree).end_pos or 0
        text = self.source.text[start:end]
        if (key := (text, is_constant)) not in self._parsed:
            self._parsed[key] = self._parse(text, start, is_constant)
        return _with_named_sizes(self._parsed[key])

    def _parse(self, text: str, start: int, is_constant: bool) -> Attribute:
        try:
            parser = _DialectParser(self, text)
            data = parse_optional_dense(parser) if is_constant else None
            found = parser.parse_optional_attribute() if data is None else DataAttr(data)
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
    """Give each unnamed `?` a fresh symbol, so that two of them are never assumed equal."""
    if not isinstance(attribute, builtin.TensorType):
        return attribute
    count = attribute.get_shape().count(builtin.DYNAMIC_INDEX)
    if not count or not isinstance(attribute.encoding, builtin.NoneAttr):
        return attribute
    names = DimsAttr(tuple(unknown() for _ in range(count)))
    return builtin.TensorType(attribute.element_type, attribute.shape, names)


def children(tree: Syntax | None) -> list[Any]:
    return [] if tree is None else tree.children


def _first(tree: Syntax | Token) -> Token:
    return tree if isinstance(tree, Token) else _first(tree.children[0])


def _last(tree: Syntax | Token) -> Token:
    return tree if isinstance(tree, Token) else _last(tree.children[-1] or tree.children[-2])
