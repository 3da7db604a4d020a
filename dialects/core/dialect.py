"""Making xDSL dialects of op classes."""

from collections.abc import Iterable

from xdsl.dialect_interfaces import DialectInterface
from xdsl.ir import Dialect, Operation

from pycomp.dialects.core.attributes import DimsAttr, OpaqueType, StringType
from pycomp.dialects.core.data_attr import DataAttr
from pycomp.dialects.core.interfaces import Constant

CORE = Dialect("pycomp", [Constant], [DataAttr, DimsAttr, OpaqueType, StringType])


def make_dialect(name: str, members: Iterable[object], *interfaces: DialectInterface) -> Dialect:
    """The dialect of those members, such as `globals().values()`, that are ops named `name.*`."""
    ops = {
        member.name: member
        for member in members
        if isinstance(member, type)
        and issubclass(member, Operation)
        and getattr(member, "name", "").startswith(f"{name}.")
    }
    return Dialect(name, list(ops.values()), [], list(interfaces))
