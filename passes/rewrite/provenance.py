"""Handing the ONNX nodes of ops that disappear on to the ops that now do their work.

The drivers do this, so no rule has to. Constants and sizes take no part: they are shared by
unrelated nodes, and what was computed while compiling has left nothing to point at.
"""

from collections.abc import Iterable, Sequence

from xdsl.ir import Operation, OpResult

from pycomp.dialects import onnx
from pycomp.dialects.core import ConstantOp, Op, Value
from pycomp.dialects.core.locations import fuse, node_of


def computes(op: Operation) -> bool:
    return not isinstance(op, (ConstantOp, onnx.Sizes))


def take_in(heirs: Iterable[Operation], gone: Sequence[Operation]) -> None:
    """Add the nodes of the ops that are gone to those of each heir."""
    if gone:
        added = fuse(op.location for op in gone)
        for heir in heirs:
            heir.location = fuse([heir.location, added])


def hand_on_precision(heirs: Iterable[Operation], gone: Iterable[Operation]) -> None:
    """What had to be computed in float32 still has to."""
    if any(isinstance(op, Op) and op.full_precision for op in gone):
        for heir in heirs:
            if isinstance(heir, Op):
                heir.keep_full_precision()


def givers(values: Iterable[Value | None]) -> list[Operation]:
    """The heirs of an op that did nothing to these values. A port's ops stay the port's alone."""
    ops = dict.fromkeys(value.op for value in values if isinstance(value, OpResult))
    return [op for op in ops if computes(op) and not ((node := node_of(op)) and node.is_port)]


def hand_on(
    root: Operation,
    erased: Sequence[Operation],
    emitted: Sequence[Operation],
    values: Sequence[Value | None],
) -> None:
    """After a rewrite of `root`, whose location the emitted ops have so far.

    A new op of the class of an erased one is that op, changed or moved, and keeps its name: a Conv
    that takes in a BatchNormalization is still named after the Conv. All new ops share the rest.
    """
    made = [op for op in emitted if op.parent is not None and computes(op)]
    gone = dict.fromkeys(filter(computes, erased))
    if made and len(erased) == 1 and erased[0] is root:
        return
    hand_on_precision(made, gone)
    by_class: dict[type, list[Operation]] = {}
    for op in reversed(gone):
        by_class.setdefault(type(op), []).append(op)
    for new in reversed(made):
        if new.location is root.location and new is not root and by_class.get(type(new)):
            old = by_class[type(new)].pop()
            new.location = old.location
            del gone[old]
    take_in(made or givers(values), list(gone))
