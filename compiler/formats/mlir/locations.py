"""From the syntax trees of locations to xDSL's."""

from typing import Any

from lark import Token
from xdsl.dialects import builtin

from pycomp.compiler.formats.mlir.source import Source, Syntax, string
from pycomp.dialects.core.locations import fuse


class LocationReader:
    """`mlir-opt` defines most aliases below their uses, so each is read when it is first used."""

    def __init__(self, source: Source) -> None:
        self._error = source.error
        self._aliases: dict[str, Syntax] = {}
        self._read: dict[str, Any] = {}

    def define(self, name: Token, location: Syntax) -> None:
        if self._aliases.setdefault(str(name), location) is not location:
            raise self._error(name, f"{name} is defined twice")

    def location(self, tree: Syntax) -> Any:
        return self._place(tree.children[0])

    def _place(self, tree: Syntax) -> Any:
        match tree.data, tree.children:
            case "named", [name, inner]:
                within = self._place(inner) if inner else builtin.UnknownLoc()
                known = builtin.NoneAttr() if isinstance(within, builtin.UnknownLoc) else within
                return builtin.NameLoc(builtin.StringAttr(string(name)), known)
            case "in_file", [file, line, column, *_]:
                numbers = self._count(line), self._count(column)
                return builtin.FileLineColLoc(builtin.StringAttr(string(file)), *numbers)
            case "call", [callee, caller]:
                return builtin.CallSiteLoc(self._place(callee), self._place(caller))
            case "fused", [_, *parts]:
                return fuse(map(self._place, parts))
            case "aliased", [name]:
                return self._aliased(name)
        return builtin.UnknownLoc()

    def _count(self, number: Token) -> builtin.IntAttr:
        if not number.isdecimal() or len(number) > 10:
            raise self._error(number, "expected the number of a line or a column")
        return builtin.IntAttr(int(number))

    def _aliased(self, token: Token) -> Any:
        if (name := str(token)) not in self._aliases:
            raise self._error(token, f"there is no location {name}")
        if name not in self._read:
            self._read[name] = None
            self._read[name] = self.location(self._aliases[name])
        if self._read[name] is None:
            raise self._error(token, f"{name} is defined by itself")
        return self._read[name]
