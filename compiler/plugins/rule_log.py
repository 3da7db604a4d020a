"""Logging each attempt to apply a rule, and reporting plugins' rules that never applied."""

import linecache
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from xdsl.ir import Operation
from xdsl.pattern_rewriter import RewritePattern

from pycomp.dialects.core import Unsupported, program
from pycomp.passes.rewrite import Rule
from pycomp.passes.rewrite.rules import is_plugins, name_of
from pycomp.passes.rewrite.tracing import Apply, Made

_NAMES_SHOWN = 4


class RuleLog:
    """A `Watcher`. It hands `show` a line for each attempt on `node`, or on any if that is ""."""

    def __init__(self, show: Callable[[str], None] | None = None, node: str = "") -> None:
        self._show, self._node = show, node
        self.pass_name = ""
        """That of the running pass, for the headings."""
        self._heading: object = None
        self._offered: dict[object, RewritePattern] = {}
        self._tried = Counter[object]()
        self._applied: set[object] = set()

    def offered(self, patterns: Iterable[RewritePattern]) -> None:
        self._offered |= {_key(each): each for each in patterns if is_plugins(each)}

    def attempt(self, apply: Apply, pattern: RewritePattern, op: Operation) -> Made:
        self._tried[_key(pattern)] += 1
        made = self._shown(apply, pattern, op) if self._show else apply(pattern, op)
        if made is not None:
            self._applied.add(_key(pattern))
        return made

    def _shown(self, apply: Apply, pattern: RewritePattern, op: Operation) -> Made:
        assert self._show
        if self._node and all(node.name != self._node for node in program.nodes_of(op)):
            return apply(pattern, op)
        node = program.node_of(op)
        with _returns_of(pattern) as places:
            try:
                made = apply(pattern, op)
            except Unsupported as why:
                self._say(op, node, f"{name_of(pattern)} declined: {why}")
                raise
        outcome = "applied" if made is not None else " ".join(["declined", *places[-1:]])
        self._say(op, node, f"{name_of(pattern)} {outcome}")
        return made

    def _say(self, op: Operation, node: object, line: str) -> None:
        assert self._show
        if self._heading != (self.pass_name, op):
            self._heading = self.pass_name, op
            self._show(f"{self.pass_name}: {op.name}{f' of the {node}' if node else ''}")
        self._show(f"  {line}")

    def notes(self) -> list[str]:
        """Notes about plugins' rules that were available to a pass but never applied."""
        idle = [
            each
            for key, each in self._offered.items()
            if key not in self._applied and not _is_of_a_new_target(each)
        ]
        notes = [
            f"the rule {name_of(each)} never applied: it declined {count} op{'s' * (count > 1)}; "
            "--print-rules shows why"
            for each in idle
            if (count := self._tried[_key(each)])
        ]
        unseen = [each for each in idle if not self._tried[_key(each)]]
        if len(unseen) > _NAMES_SHOWN:
            names = ", ".join(map(name_of, unseen[:_NAMES_SHOWN]))
            more = len(unseen) - _NAMES_SHOWN
            return [*notes, f"the rules {names} and {more} more never applied: no op reached them"]
        return notes + [
            f"the rule {name_of(each)} never applied: no {_kinds(each)} reached it"
            for each in unseen
        ]


def _key(pattern: RewritePattern) -> object:
    """Identifies a rule across the copies that passes make to restrict it to a profile."""
    return pattern.function if isinstance(pattern, Rule) else type(pattern)


def _kinds(pattern: RewritePattern) -> str:
    kinds = pattern.op_types if isinstance(pattern, Rule) else ()
    return " or ".join(getattr(kind, "name", kind.__name__) for kind in kinds) or "op"


def _is_of_a_new_target(pattern: RewritePattern) -> bool:
    """Whether it lowers to a plugin's target. Most such rules are idle for any one model."""
    if not isinstance(pattern, Rule) or not hasattr(pattern.emit_type, "target"):
        return False
    return not pattern.emit_type.__module__.startswith("pycomp.")


@contextmanager
def _returns_of(pattern: RewritePattern) -> Iterator[list[str]]:
    """Record the line at which the rule returns, the only clue to why it gave None."""
    places: list[str] = []
    codes = (pattern.code, pattern.function.__code__) if isinstance(pattern, Rule) else ()

    def see(frame: FrameType, event: str, _: object) -> None:
        if event == "return" and frame.f_code in codes and not places:
            file, line = frame.f_code.co_filename, frame.f_lineno
            above, text = (linecache.getline(file, n).strip() for n in (line - 1, line))
            if text in ("return", "return None") and above.endswith(":"):  # its condition says more
                text = f"{above} {text}"
            places.append(f"at {Path(file).name}:{line}: {text}")

    before = sys.getprofile()
    sys.setprofile(see)
    try:
        yield places
    finally:
        sys.setprofile(before)
