"""The op and dialect interfaces that shared passes rely on. A dialect opts in by subclassing."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, BinaryIO, ClassVar, Protocol

from xdsl.dialect_interfaces import DialectInterface
from xdsl.dialect_interfaces.constant_materialization import ConstantMaterializationInterface
from xdsl.dialects.builtin import ModuleOp
from xdsl.interfaces import HasFolderInterface
from xdsl.ir import Attribute, Operation, OpTraits
from xdsl.traits import ConstantLike, IsTerminator, Pure, RecursiveMemoryEffect

from pycomp.dialects.core.data import TensorData
from pycomp.dialects.core.data_attr import DataAttr
from pycomp.dialects.core.op import Op
from pycomp.dialects.core.types import Value, dtype, tensor


class ConstantOp(Op, HasFolderInterface):
    """A dialect's constant."""

    traits: ClassVar[OpTraits] = OpTraits(
        lambda: (Pure(), ConstantLike(), *HasFolderInterface.traits)
    )
    value: TensorData

    def infer(self) -> Attribute:
        return tensor(self.value.dtype, self.value.shape)

    def fold(self) -> Sequence[Attribute]:
        return [self.properties["value"]]


class Constant(ConstantOp):
    """A constant of no dialect yet. `materialize-constants` makes it the target's own."""

    name = "pycomp.constant"


class Constants(ConstantMaterializationInterface):
    """Tells xDSL, and `materialize-constants`, which op is a dialect's constant."""

    def __init__(self, op: type[ConstantOp]) -> None:
        self._op = op

    def materialize_constant(self, value: Attribute, type: Attribute) -> Operation | None:
        return self._op(value=value.data) if isinstance(value, DataAttr) else None


class CastOp(Op):
    """Converts its one operand to the element type of its result. `fold-casts` serves these."""

    @property
    def is_plain(self) -> bool:
        """Whether it converts as `dtypes.convert` does, wherever that is defined."""
        return True

    def converted(self, data: TensorData) -> TensorData | None:
        """What it makes of a constant, if that is known."""
        return data.astype(dtype(self.result)) if self.is_plain else None

    def applied_to(self, value: Value) -> "CastOp":
        """The same conversion of another operand."""
        return self.but(**{self.operand_fields[0].name: value})


EFFECTS_OF_REGIONS = OpTraits(lambda: (RecursiveMemoryEffect(),))
"""The `traits` of an op with regions: it has the effects of the ops in them."""


class Terminator(Op):
    """Ends a region, and gives its values to the op around it."""

    traits: ClassVar[OpTraits] = OpTraits(lambda: (IsTerminator(), Pure()))
    values: Sequence[Value]

    def infer(self) -> Sequence[Attribute]:
        return []


class Output(Protocol):
    """Where a target writes. The files appear together once all are written, or not at all."""

    @property
    def stem(self) -> str: ...

    def open(self, suffix: str) -> BinaryIO:
        """A new file named `stem + suffix`, open for writing and reading back."""

    def note(self, text: str) -> None:
        """Tell the user something about the files, in the summary."""


Interface = dict[str, Any]
"""The target's part of the interface file: `inputs`, `outputs` and whatever it adds."""


class Target(DialectInterface):
    """Makes a dialect one that a runtime loads."""

    def verify(self, module: ModuleOp) -> None:
        """Raise `CompileError` for faults of the graph as a whole; each op is verified already."""

    @abstractmethod
    def write(self, module: ModuleOp, output: Output) -> Interface | None:
        """Write the runtime's files, and describe their ports if they need an interface file."""
