"""Symbolic sizes as text: `#pycomp.dims<"batch", 3, "floordiv(h + 1, 2)">`."""

import ast
import operator
from collections.abc import Callable, Sequence

from xdsl.parser import AttrParser
from xdsl.printer import Printer

from pycomp.dialects.core.dims import FUNCTIONS, Dim, Sym, symbol, terms_of
from pycomp.dialects.core.syntax_literals import parse_string, spell_string

MAX_TERMS = 4096
"""How many terms one product of sizes may have, so that a short text cannot take hours."""
_OPERATORS: dict[type[ast.operator], Callable[[Dim, Dim], Dim]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}


def print_dims(dims: Sequence[Dim], printer: Printer) -> None:
    spelled = (spell_string(str(dim)) if isinstance(dim, Sym) else str(dim) for dim in dims)
    printer.print_string(f"<{', '.join(spelled)}>")


def parse_dims(parser: AttrParser) -> tuple[Dim, ...]:
    dims = parser.parse_comma_separated_list(parser.Delimiter.ANGLE, lambda: _parse_dim(parser))
    return tuple(dims)


def _parse_dim(parser: AttrParser) -> Dim:
    start = parser.pos
    if (number := parser.parse_optional_integer(allow_boolean=False)) is not None:
        return number
    text = parse_string(parser)
    try:
        return _evaluate(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, ZeroDivisionError, RecursionError):
        parser.raise_error(
            "expected a size, made of names, integers, + - *, floordiv, min, max and scaled;"
            " a name that is no identifier goes in single quotes",
            start,
        )


def _evaluate(node: ast.expr) -> Dim:
    match node:
        case ast.Name(name) | ast.Constant(str(name)):
            return symbol(name)
        case ast.Constant(int(number)):
            return int(number)
        case ast.UnaryOp(ast.USub(), operand):
            return -_evaluate(operand)
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            function = _OPERATORS[type(op)]
        case ast.Call(ast.Name(name), [left, right], []) if name in FUNCTIONS:
            function = FUNCTIONS[name]
        case _:
            raise ValueError("not a size")
    a, b = _evaluate(left), _evaluate(right)
    if len(terms_of(a)) * len(terms_of(b)) > MAX_TERMS:
        raise ValueError("too many terms")
    return function(a, b)
