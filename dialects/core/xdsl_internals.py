"""Every use of xDSL's private API. Each saves much time, or helps type checkers.

Look here first when upgrading xDSL.
"""

from abc import ABCMeta
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import field
from operator import attrgetter
from typing import TYPE_CHECKING, Any, dataclass_transform

from xdsl.dialects.builtin import ArrayAttr, FusedLoc, NameLoc, NoneAttr, StringAttr, UnknownLoc
from xdsl.ir import Attribute, Block, Data, Operation, OpResult, SSAValue, SSAValues, Use

_item = tuple.__getitem__  # xDSL's own views of operands and results cost three calls for each read
_NO_METADATA = NoneAttr()
_NOWHERE = UnknownLoc()

notes_on: Callable[[Any], dict[str, Any]] = vars
"""Where to cache what was decoded from an attribute. It is frozen, but has a `__dict__`."""
operands_of: Callable[[Operation], tuple[SSAValue, ...]] = attrgetter("_operands")
"""`op.operands` for loops over a whole program: a tuple, where xDSL makes a view each time."""


class _Result(OpResult):
    """An `OpResult` whose hash, equality and accessors run in C rather than in Python."""

    if not TYPE_CHECKING:
        __hash__, __eq__ = object.__hash__, object.__eq__
        type, owner = property(attrgetter("_type")), property(attrgetter("op"))


class _QuickToTest(ABCMeta):
    """Rules call `isinstance` on ops all the time, and no op is a virtual subclass."""

    __instancecheck__ = type.__instancecheck__
    __subclasscheck__ = type.__subclasscheck__


@dataclass_transform(eq_default=False, field_specifiers=(field,))
class _Declared(Operation, metaclass=_QuickToTest):
    """Makes type checkers read subclasses as they read dataclasses."""


class DeclaredOperation(_Declared):
    """An operation whose constructor takes what its class annotates."""

    if TYPE_CHECKING:  # Operation is a dataclass: keep its fields out of our constructors
        _operands: Any = field(init=False)
        _operand_uses: Any = field(init=False)
        _successors: Any = field(init=False)
        _successor_uses: Any = field(init=False)
        _next_op: Any = field(init=False)
        _prev_op: Any = field(init=False)
        results: SSAValues[OpResult] = field(init=False)
        properties: dict[str, Attribute] = field(init=False)
        attributes: dict[str, Attribute] = field(init=False)
        location: Any = field(init=False)
        regions: tuple[Any, ...] = field(init=False)
        parent: Any = field(init=False)
    else:
        __hash__, __eq__ = object.__hash__, object.__eq__

    @property
    def result(self) -> SSAValue:
        """The first result."""
        return _item(self.results, 0)


def initialize(
    op: Operation, operands: Sequence[SSAValue], properties: dict[str, Attribute]
) -> None:
    """A faster `Operation.__init__`, for a new op that has no successors and no regions yet."""
    op._operands, uses = SSAValues(operands), []
    for index, operand in enumerate(operands):
        uses.append(use := Use(op, index))
        operand.add_use(use)
    op._operand_uses = tuple(uses)
    op.properties, op.attributes, op.location = properties, {}, _NOWHERE


def make_results(op: Operation, types: Iterable[Attribute]) -> SSAValues[OpResult]:
    return SSAValues([_Result(type, op, index) for index, type in enumerate(types)])


def ops_in(block: Block) -> Iterator[Operation]:
    """A faster `block.ops`. The current op may be erased while iterating."""
    following = block.first_op
    while (op := following) is not None:
        following = op._next_op
        yield op


def operations(block: Block) -> Iterator[Operation]:
    """Every op in order, each after those in its regions. Quicker than xDSL's `walk`."""
    following = block.first_op
    while (op := following) is not None:
        following = op._next_op
        for region in op.regions:
            for inner in region.blocks:
                yield from operations(inner)
        yield op


def insert_before(op: Operation, anchor: Operation) -> None:
    """`Block.insert_op_before`, without searching the anchor's ancestors for the op."""
    block, before = anchor.parent, anchor._prev_op
    assert block is not None
    if before is None or op.regions or op.parent is not None:
        block.insert_op_before(op, anchor)
    else:
        op.parent, op._prev_op, op._next_op = block, before, anchor
        before._next_op = anchor._prev_op = op


def users(value: SSAValue) -> list[Operation]:
    """The op of each use."""
    found, use = [], value.first_use
    while use is not None:
        found.append(use._operation)
        use = use._next_use
    return found


def operand_reader(index: int) -> Callable[[Operation], SSAValue]:
    return lambda op: _item(op._operands, index)


def name_location(name: str, inner: Attribute) -> NameLoc:
    """A `NameLoc` without its constructor's checks, which take a tenth of a model's import."""
    location = object.__new__(NameLoc)
    vars(location).update(desc=_unchecked(StringAttr, name), location=inner)
    return location


def fused_location(parts: Iterable[Attribute]) -> FusedLoc:
    """A `FusedLoc`, likewise."""
    location = object.__new__(FusedLoc)
    vars(location).update(locations=_unchecked(ArrayAttr, tuple(parts)), metadata=_NO_METADATA)
    return location


def _unchecked(kind: type[Data[Any]], data: object) -> Attribute:
    attribute = object.__new__(kind)
    vars(attribute)["data"] = data
    return attribute
