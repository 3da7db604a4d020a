"""The text of an op, for xDSL's printer and parser.

%3, %4 = onnx.Split(%1, none, %2) {axis = 1} : tensor<2x3xf32>, tensor<2x5xf32>
%5 = onnx.If(%0) : tensor<f32> then_branch {...} else_branch {...}
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

from xdsl.dialects import builtin
from xdsl.ir import Attribute, Region
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from pycomp.dialects.core.data_attr import DataAttr
from pycomp.dialects.core.errors import require
from pycomp.dialects.core.fields import Codec, split_slots
from pycomp.dialects.core.syntax_dense import parse_optional_dense
from pycomp.dialects.core.syntax_literals import (
    parse_optional_scalar,
    parse_optional_string,
    spell_float,
    spell_string,
)
from pycomp.dialects.core.types import Value

if TYPE_CHECKING:
    from pycomp.dialects.core.op import Op

OpType = TypeVar("OpType", bound="Op")


def print_op(op: Op, printer: Printer) -> None:
    """All that follows the op's name."""

    def print_slot(slot: Value | None) -> None:
        printer.print_string("none") if slot is None else printer.print_operand(slot)

    def print_entry(name: str) -> None:
        printer.print_string(f"{name} = ")
        _print_value(op.properties[name], printer)

    with printer.in_parens():
        printer.print_list(op.slots, print_slot)
    if names := [name for name in op.properties if name != "absent"]:
        with printer.delimited(" {", "}"):
            printer.print_list(names, print_entry)
    printer.print_op_attributes(op.attributes, print_keyword=True)
    if op.results:
        printer.print_string(" : ")
        printer.print_list(op.result_types, printer.print_attribute)
    for field, region in zip(op.region_fields, op.regions, strict=False):
        printer.print_string(f" {field.name} ")
        printer.print_region(region)


def _print_value(value: Attribute, printer: Printer) -> None:
    """As xDSL prints it, but with no `: i64` and `: f64`."""
    if isinstance(value, builtin.ArrayAttr):
        with printer.in_square_brackets():
            printer.print_list(value.data, lambda item: _print_value(item, printer))
    elif isinstance(value, builtin.StringAttr):
        printer.print_string(spell_string(value.data))
    elif isinstance(value, builtin.IntegerAttr) and value.type == builtin.i64:
        printer.print_string(str(value.value.data))
    elif isinstance(value, builtin.FloatAttr) and value.type == builtin.f64:
        printer.print_string(spell_float(value.value.data))
    else:
        printer.print_attribute(value)


def parse_op(cls: type[OpType], parser: Parser) -> OpType:
    slots = parser.parse_comma_separated_list(parser.Delimiter.PAREN, lambda: _parse_slot(parser))
    entries = parser.parse_optional_comma_separated_list(
        parser.Delimiter.BRACES, lambda: _parse_entry(cls, parser)
    )
    attributes = parser.parse_optional_attr_dict_with_keyword()
    types = []
    if parser.parse_optional_punctuation(":"):
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
    regions = []
    for field in cls.region_fields:
        parser.parse_keyword(field.name)
        regions.append(parser.parse_region())
    extras = attributes.data if attributes else {}
    return assemble(cls, slots, dict(entries or ()), extras, types, regions)


def _parse_slot(parser: Parser) -> Value | None:
    if parser.parse_optional_keyword("none"):
        return None
    operand = parser.parse_unresolved_operand()
    values = parser.ssa_values.get(operand.operand_name, ())
    if operand.index >= len(values):
        parser.raise_error("this value is not defined above", operand.span)
    return values[operand.index]


def _parse_entry(cls: type[Op], parser: Parser) -> tuple[str, Attribute]:
    name = parser.parse_identifier_or_str_literal()
    parser.parse_punctuation("=")
    return name, _parse_value(parser, codecs_of(cls).get(name))


def _parse_value(parser: Parser, codec: Codec | None) -> Attribute:
    items = parser.parse_optional_comma_separated_list(
        parser.Delimiter.SQUARE, lambda: _parse_value(parser, codec)
    )
    if items is not None:
        return builtin.ArrayAttr(items)
    if (text := parse_optional_string(parser)) is not None:
        return builtin.StringAttr(text)
    if (data := parse_optional_dense(parser)) is not None:
        return DataAttr(data)
    start = parser.pos
    if (number := parse_optional_scalar(parser)) is None:
        return parser.parse_attribute()
    text = parser.lexer.input.content
    literal = text[start : parser.pos].partition("//")[0]
    try:
        if parser.parse_optional_punctuation(":"):
            parser.parse_type()
            attribute = Parser(parser.ctx, text[start : parser.pos]).parse_attribute()
        else:
            attribute = scalar_attribute(number)
        check_number(literal, attribute, codec)
    except VerifyException as error:
        parser.raise_error(str(error), start)
    return attribute


def codecs_of(cls: type[Op]) -> dict[str, Codec]:
    """What each of an op's attributes holds."""
    return {name: each.codec for name, each in cls.fields.items() if each.codec}


def check_number(literal: str, attribute: Attribute, codec: Codec | None) -> None:
    """Refuse a literal that xDSL has read as another number than was meant."""
    if not isinstance(attribute, builtin.FloatAttr):
        hint = "the bits of a float need its type, as in `0xFF800000 : f32`"
        require(not (codec and codec.holds_floats) or "0x" not in literal, hint)
    elif "0x" in literal:
        require("-" not in literal, "the bits of a float take no sign")
    elif math.isinf(attribute.value.data):
        require("inf" in literal, f"this number does not fit in {attribute.type}")


def scalar_attribute(number: bool | int | float) -> Attribute:
    """What a literal without a type stands for."""
    if isinstance(number, bool):
        return builtin.IntegerAttr.from_bool(number)
    if isinstance(number, float):
        return builtin.FloatAttr(math.nan if math.isnan(number) else number, builtin.f64)
    if not -(2**63) <= number < 2**63:
        raise VerifyException(f"{number} does not fit in 64 bits")
    return builtin.IntegerAttr(int(number), builtin.i64)


def assemble(
    cls: type[OpType],
    slots: Sequence[Value | None],
    properties: Mapping[str, Attribute],
    attributes: Mapping[str, Attribute],
    result_types: Sequence[Attribute],
    regions: Sequence[Region],
) -> OpType:
    """The op that a text spells. It is not verified yet."""
    operands, holes = split_slots(slots)
    return cls.create(
        operands=operands,
        result_types=result_types,
        properties={**properties, **holes},
        attributes=attributes,
        regions=regions,
    )
