"""A text that a person may have typed: parsing it with lark, and pointing at its mistakes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken
from xdsl.utils.lexer import Input
from xdsl.utils.mlir_lexer import StringLiteral

from pycomp.dialects.core import CompileError, Diagnostic

_EXCERPT = 60
"""How many characters of a long line are shown on each side of the caret."""


class Syntax(Protocol):
    """A node of lark's tree. The grammar's rule says which children are tokens, nodes or None."""

    @property
    def data(self) -> str: ...

    @property
    def children(self) -> list[Any]: ...


class Grammar(NamedTuple):
    path: Path
    words: Mapping[str, str]
    """What messages call each terminal that is not a fixed string."""


@cache
def _parser(path: Path) -> Lark:
    return Lark(path.read_text(encoding="utf-8"), parser="lalr")


@dataclass(frozen=True)
class Source:
    text: str
    filename: str

    def diagnostic(
        self, position: int, message: str, hint: str = "", code: str = "syntax"
    ) -> Diagnostic:
        start = self.text.rfind("\n", 0, position) + 1
        line = self.text.count("\n", 0, start) + 1
        before = self.text[max(start, position - _EXCERPT) : position]
        after = self.text[position : position + _EXCERPT].partition("\n")[0]
        shown = "".join(c if c.isprintable() else " " for c in before + after).rstrip()
        lines = filter(None, [shown, shown and " " * len(before) + "^", hint])
        where = f"{self.filename}:{line}:{position - start + 1}"
        return Diagnostic(f"{where}: {message}", hint="\n  ".join(lines), code=code)

    def error(self, at: Token | int, message: str, hint: str = "") -> CompileError:
        position = at if isinstance(at, int) else at.start_pos or 0
        return CompileError(self.diagnostic(position, message, hint))

    def parse(self, grammar: Grammar) -> Syntax:
        parser = _parser(grammar.path)
        try:
            return parser.parse(self.text)
        except (UnexpectedCharacters, UnexpectedToken) as error:
            raise self._unexpected(error, parser, grammar) from None

    def _unexpected(
        self, error: UnexpectedCharacters | UnexpectedToken, parser: Lark, grammar: Grammar
    ) -> CompileError:
        state = error.interactive_parser.parser_state
        at_end = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        position = len(self.text.rstrip()) if at_end else error.pos_in_stream or 0
        if self.text.startswith('"', position) and isinstance(error, UnexpectedCharacters):
            return self.error(position, "this string is not closed, or has an unknown escape")
        acceptable = _acceptable(state)
        if "CHUNK" in acceptable:
            *_, opening = (t for t in state.value_stack if getattr(t, "type", "") == "OPEN")
            return self.error(opening, "expected a '>' to close this '<'")

        def word(terminal: str) -> str:
            if terminal == "$END":
                return "the end of the text"
            return grammar.words.get(terminal) or repr(parser.get_terminal(terminal).pattern.value)

        *others, last = sorted({word(terminal) for terminal in acceptable})
        expected = f"{', '.join(others)} or {last}" if others else last
        return self.error(position, f"expected {expected}" + ", but the text ends" * at_end)


def string(token: Token) -> str:
    """What a string literal holds. A bare name stands for itself."""
    if not token.startswith('"'):
        return str(token)
    if "\\" not in token:
        return token[1:-1]
    literal = StringLiteral(0, len(token), Input(str(token), ""))
    return literal.bytes_contents.decode(errors="surrogateescape")


def _acceptable(state: Any) -> list[str]:
    """The terminals that could come next. lark's own `accepts` copies the whole tree so far."""
    table = state.parse_conf.states

    def shifts(terminal: str) -> bool:
        stack = list(state.state_stack)
        while terminal in table[stack[-1]]:
            action, rule = table[stack[-1]][terminal]
            if action.name == "Shift":
                return True
            del stack[len(stack) - len(rule.expansion) :]
            stack.append(table[stack[-1]][rule.origin.name][1])
            if terminal == "$END" and stack[-1] == state.parse_conf.end_state:
                return True
        return False

    return [name for name in table[state.position] if name.isupper() and shifts(name)]
