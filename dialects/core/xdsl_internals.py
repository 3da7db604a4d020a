"""All that pycomp knows of xDSL's private parts. Each use saves much time, or serves type checkers.

Look here first when moving to another release of xDSL.
"""

from abc import ABCMeta
from collections.abc import Callable, Iterable
from dataclasses import field
from typing import TYPE_CHECKING, Any, dataclass_transform

from xdsl.dialects.builtin import ArrayAttr, FusedLoc, NameLoc, NoneAttr, StringAttr
from xdsl.ir import Attribute, Operation, OpResult, SSAValue, SSAValues

_item = tuple.__getitem__  # xDSL's own views of operands and results cost three calls for each read
_NO_METADATA = NoneAttr()

notes_on: Callable[[Any], dict[str, Any]] = vars
"""Where to cache what was decoded from an attribute. It is frozen, but has a `__dict__`."""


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

    @property
    def result(self) -> SSAValue:
        """The first result."""
        return _item(self.results, 0)


def operand_list(op: Operation) -> list[Any]:
    return list(op._operands)


def operand_reader(index: int) -> Callable[[Operation], SSAValue]:
    return lambda op: _item(op._operands, index)


def name_location(name: str, inner: Attribute) -> NameLoc:
    """A `NameLoc` without its constructor's checks, which cost a tenth of an import."""
    location = object.__new__(NameLoc)
    vars(location).update(desc=StringAttr(name), location=inner)
    return location


def fused_location(parts: Iterable[Attribute]) -> FusedLoc:
    """A `FusedLoc`, likewise."""
    location = object.__new__(FusedLoc)
    vars(location).update(locations=ArrayAttr(parts), metadata=_NO_METADATA)
    return location
