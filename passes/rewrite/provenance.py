"""Provenance: which ONNX nodes each op came from.

An op's location lists its nodes. When a rewrite erases an op, those nodes pass to its *heirs*, the
ops that now do its work. The drivers see to this, so no rule has to. Constants and sizes are left
out, since unrelated nodes share them.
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
    """If an erased op was marked to stay in float32, mark its heirs too."""
    if any(isinstance(op, Op) and op.full_precision for op in gone):
        for heir in heirs:
            if isinstance(heir, Op):
                heir.keep_full_precision()


def givers(values: Iterable[Value | None]) -> list[Operation]:
    """The producers of these values, which inherit from an op that was removed as a no-op.

    Ops that belong to a model's input or output are left out.
    """
    ops = dict.fromkeys(value.op for value in values if isinstance(value, OpResult))
    return [op for op in ops if computes(op) and not ((node := node_of(op)) and node.is_port)]


def hand_on(
    root: Operation,
    erased: Sequence[Operation],
    emitted: Sequence[Operation],
    values: Sequence[Value | None],
) -> None:
    """Update provenance after a rewrite of `root`. The emitted ops start with root's location.

    A new op of the same class as an erased one keeps that one's name: a Conv with a folded
    BatchNormalization is still named after the Conv. All new ops share the other nodes.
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
