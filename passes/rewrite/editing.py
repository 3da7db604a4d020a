"""Replacing and erasing ops."""

from collections.abc import Container, Iterable, Sequence

from xdsl.ir import Block, Operation, SSAValues
from xdsl.rewriter import Rewriter

from pycomp.dialects.core import Value, dtype, is_static, shape, tensor
from pycomp.dialects.core.effects import is_removable
from pycomp.dialects.core.shapes import unify_shapes
from pycomp.dialects.core.types import is_ranked
from pycomp.dialects.core.xdsl_internals import operands_of, ops_in


def is_dead(op: Operation, unwanted: Container[Operation] = ()) -> bool:
    """Whether its results are unused, and it has no side effect (or is among `unwanted`)."""
    for result in op.results:
        if result.first_use is not None:
            return False
    return is_removable(op) or op in unwanted


def erase(op: Operation) -> None:
    assert op.parent is not None
    op.parent.detach_op(op)
    op.drop_all_references()
    op.results = SSAValues()  # breaks a cycle, so that the op is freed at once


def erase_if_dead(ops: Iterable[Operation], unwanted: Container[Operation] = ()) -> list[Operation]:
    """Erase those of the ops that are dead, and then their dead producers. Returns them all."""
    waiting, erased = list(ops), []
    while waiting:
        op = waiting.pop()
        if op.parent is not None and is_dead(op, unwanted):
            waiting += [value.op for value in operands_of(op) if hasattr(value, "op")]
            erase(op)
            erased.append(op)
    return erased


def erase_dead_code(block: Block, unwanted: Container[Operation] = ()) -> None:
    for op in reversed([*ops_in(block)]):
        if is_dead(op, unwanted):
            erase(op)
        else:
            for region in op.regions:
                for inner in region.blocks:
                    erase_dead_code(inner, unwanted)


def replace(op: Operation, values: Sequence[Value | None]) -> list[Operation]:
    """Use these values for the op's results, and erase it as `erase_if_dead` does.

    An unused result needs no value.
    """
    for result, value in zip(op.results, values, strict=True):
        if value is not None:
            result.replace_all_uses_with(value)
    return erase_if_dead([op], unwanted=[op])


def with_known_sizes(new: Value, old: Value) -> Value:
    """Refine the shape of a new value with what was known about the one that it replaces."""
    if new.type is old.type or not is_ranked(new) or not is_ranked(old) or is_static(new):
        return new
    better = tensor(dtype(new), unify_shapes(shape(old), shape(new)))
    return new if better == new.type else Rewriter.replace_value_with_new_type(new, better)
