"""Importing the subgraph of a branch or a loop as a region."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from xdsl.ir import Attribute, Block, Region

from pycomp.compiler.formats.onnx.importer import Scope
from pycomp.compiler.formats.onnx.node import Imported
from pycomp.dialects import onnx
from pycomp.dialects.core import (
    Diagnostic,
    Dim,
    Unsupported,
    describe,
    program,
    rank,
    size,
    warn,
)
from pycomp.dialects.core.errors import Node
from pycomp.dialects.core.types import Typed, is_ranked
from pycomp.dialects.onnx.control import yielded
from pycomp.passes.rewrite.editing import erase

Body = Callable[[Scope, Sequence[Imported]], Sequence[Imported]]
"""Imports a subgraph in a scope: it takes and gives what the region of `onnx.Loop` does."""


def import_region(scope: Scope, types: Sequence[Attribute], body: Body) -> Region:
    block = Block([end := onnx.Yield([])], arg_types=types)
    inner = replace(scope, emit=type(scope.emit)(end))
    end.location = inner.emit.location = scope.emit.location
    # A temporary holder links the region into the graph, so that its ops can see outer values.
    holder = onnx.Yield.create(regions=[Region(block)])
    scope.emit.results(holder)
    try:
        end.operands = [inner.as_value(each) for each in body(inner, block.args)]
    finally:
        region = holder.detach_region(0)
        erase(holder)
    return region


def require_tensors(region: Region) -> None:
    """Refuse a subgraph with an untyped result, citing its first opaque node."""
    if not all(map(is_ranked, yielded(region))):
        for op in program.operations(region.block):
            if isinstance(op, onnx.Opaque):
                raise Unsupported(f"in its subgraph, {op.refusal()}", frozenset(op.open_sizes))


@contextmanager
def held_back(scope: Scope) -> Iterator[list[Diagnostic]]:
    """Collects the faults of a subgraph that may turn out not to be kept."""
    reported, own = scope.session.faults, list[Diagnostic]()
    before = len(reported)
    try:
        yield own
    finally:
        own[:], reported[before:] = reported[before:], []


def are_single(a: Typed, b: Typed) -> bool:
    """Whether each holds one element, in different ranks. Exporters mix up `[]` and `[1]`."""
    return rank(a) != rank(b) and size(a) == size(b) == 1


def warn_of_ranks(node: Node | None, name: str, taken: Typed, other: Typed) -> None:
    message = f"takes {name!r} to be {describe(taken)} even where it is {describe(other)}"
    warn(Diagnostic(message, node, code="branch"))


def reshape_result(region: Region, index: int, dims: Sequence[Dim]) -> None:
    end = region.block.last_op
    assert end is not None
    end.operands[index] = onnx.Builder(end).reshape(end.operands[index], dims)
