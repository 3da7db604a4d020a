"""Provenance: the ONNX nodes that an op came from, stored as its MLIR location.

One node is `loc("name"("OpType"))`. Several are `loc(fused[...])`, and the op is named after the
first. A graph input or output counts as a node of the op type `input` or `output`.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from xdsl.dialects.builtin import (
    ArrayAttr,
    FusedLoc,
    LocationAttr,
    NameLoc,
    NoneAttr,
    StringAttr,
    UnknownLoc,
)
from xdsl.ir import Attribute, Operation

from pycomp.dialects.core.errors import Diagnostic, Node
from pycomp.dialects.core.xdsl_internals import fused_location, name_location

_MOST_COPIED = 64
"""`fuse` nests a longer list, since copying it at each step of a long chain would be quadratic."""


def location_of(node: Node) -> NameLoc:
    return name_location(node.name, _op_type_location(node.op_type))


@cache
def _op_type_location(op_type: str) -> Any:
    return NameLoc(StringAttr(op_type), NoneAttr()) if op_type else NoneAttr()


def fuse(locations: Iterable[LocationAttr]) -> LocationAttr:
    """One location for all of these, in their order."""
    parts: dict[int, Any] = {}  # by identity, as an attribute is slow to hash
    for location in locations:
        members = _members(location) if type(location) is FusedLoc else (location,)
        for part in members if len(members) <= _MOST_COPIED else (members[0], location):
            if type(part) is not UnknownLoc:
                parts[id(part)] = part
    if len(parts) > 1:
        return fused_location(parts.values())
    return parts.popitem()[1] if parts else UnknownLoc()


def flattened(location: LocationAttr) -> LocationAttr:
    """The same location with no nested lists and no repeats."""
    if not isinstance(location, FusedLoc):
        return location
    parts: dict[Any, None] = dict.fromkeys(_leaves(location))
    return fused_location(parts) if len(parts) > 1 else next(iter(parts), UnknownLoc())


def node_of(op: Operation) -> Node | None:
    """The ONNX node that an op is named after."""
    return node_at(op.location)


def nodes_of(op: Operation) -> list[Node]:
    """All the ONNX nodes that an op stands for, `node_of` it first."""
    return list(dict.fromkeys(_nodes(op.location)))


def node_at(location: Attribute) -> Node | None:
    first = next(iter(_members(location)), None) if type(location) is FusedLoc else location
    return _node(first) if type(first) is NameLoc else next(_nodes(location), None)


def about(op: Operation, message: str, code: str, **details: Any) -> Diagnostic:
    """A diagnostic that names all the op's nodes."""
    return Diagnostic(message, node_of(op), code=code, fused=tuple(nodes_of(op)[1:]), **details)


def _nodes(location: Attribute) -> Iterator[Node]:
    return (_node(leaf) for leaf in _leaves(location) if isinstance(leaf, NameLoc))


def _node(location: NameLoc) -> Node:
    inner = location.location
    return Node(location.desc.data, inner.desc.data if isinstance(inner, NameLoc) else "")


def _leaves(location: Attribute) -> Iterator[Attribute]:
    waiting, seen = [location], set()
    while waiting:
        each = waiting.pop()
        if not isinstance(each, FusedLoc):
            yield each
        elif id(each) not in seen:
            seen.add(id(each))
            waiting += reversed(_members(each))


def _members(location: FusedLoc) -> tuple[Attribute, ...]:
    assert isinstance(location.locations, ArrayAttr)
    return location.locations.data
