"""How type rules, rewrite rules and passes say that something is wrong."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.utils.exceptions import VerifyException

_FUSED_SHOWN = 3


class Unsupported(VerifyException):
    """A valid program that this rule or target cannot express. It makes a rule decline."""

    def __init__(self, reason: str, open_sizes: frozenset[str] = frozenset()) -> None:
        super().__init__(reason)
        self.open_sizes = open_sizes


def require(holds: object, what: str) -> None:
    """State what must hold of any well-formed op."""
    if not holds:
        raise VerifyException(what)


def supported(holds: object, reason: str) -> None:
    """State a limit of a target or of a rule. The user reads `reason` if no rule applies."""
    if not holds:
        raise Unsupported(reason)


class Node(NamedTuple):
    """A node of the user's model. An unnamed one is identified by its first output."""

    name: str
    op_type: str

    @property
    def is_port(self) -> bool:
        """Whether this is a graph input or output, the provenance of ops that adapt one."""
        return self.op_type in ("input", "output")

    def __str__(self) -> str:
        if self.is_port:
            return f"{self.op_type} {self.name!r}"
        return f"{self.op_type} node {self.name!r}" if self.op_type else f"node {self.name!r}"


@dataclass(frozen=True)
class Diagnostic:
    """One thing that is wrong or worth knowing, in the user's names."""

    message: str
    node: Node | None = None
    hint: str = ""
    """What to do about it."""
    code: str = "error"
    """A stable word for scripts, such as `unsupported`, `narrowing` or `cycle`."""
    open_sizes: frozenset[str] = frozenset()
    """The symbolic sizes that cause it."""
    fused: tuple[Node, ...] = ()
    """The other nodes that were fused into one op with `node`."""
    port: Node | None = None
    """The input or output that the message names, where no node is at fault."""

    @property
    def nodes(self) -> tuple[Node, ...]:
        return (self.node, *self.fused) if self.node else ()

    @property
    def fusion(self) -> str:
        """What to say of the other nodes, after the name of the first."""
        if not self.fused:
            return ""
        more = len(self.fused) - _FUSED_SHOWN
        shown = ", ".join(f"{each.op_type} {each.name!r}" for each in self.fused[:_FUSED_SHOWN])
        return f" (fused with {shown}{f' and {more} more' if more > 0 else ''})"

    def __str__(self) -> str:
        text = f"{self.node}{self.fusion}: {self.message}" if self.node else self.message
        return f"{text}\n  {self.hint}" if self.hint else text


class CompileError(Exception):
    """A refusal, with every reason found."""

    def __init__(self, *diagnostics: Diagnostic | str) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = tuple(Diagnostic(d) if isinstance(d, str) else d for d in diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class CompileWarning(UserWarning):
    """The category of pycomp's warnings where nothing collects them."""


_collected: ContextVar[list[Diagnostic] | None] = ContextVar("warnings", default=None)


def warn(diagnostic: Diagnostic) -> None:
    if (collected := _collected.get()) is None:
        warnings.warn(str(diagnostic), CompileWarning, stacklevel=2)
    elif diagnostic not in collected:
        collected.append(diagnostic)


@contextmanager
def collect_warnings() -> Iterator[list[Diagnostic]]:
    collected: list[Diagnostic] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)
