"""Adding ops to a program."""

from collections.abc import Sequence
from typing import ClassVar

from numpy.typing import ArrayLike
from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Operation

from pycomp.dialects.core.data import TensorData
from pycomp.dialects.core.dtypes import DType
from pycomp.dialects.core.interfaces import Constant, ConstantOp
from pycomp.dialects.core.types import Value


class Emit:
    """Inserts ops before an anchor, each remembering the ONNX node that the anchor came from."""

    constant_op: ClassVar[type[ConstantOp]] = Constant

    def __init__(self, anchor: Operation) -> None:
        self.move_to(anchor)

    def move_to(self, anchor: Operation) -> None:
        self.anchor = anchor
        self.location: LocationAttr = anchor.location
        self.emitted: list[Operation] = []

    def __call__(self, op: Operation) -> Value:
        """Insert an op and give its first result."""
        return self.results(op)[0]

    def results(self, op: Operation) -> Sequence[Value]:
        """Insert an op and give all its results."""
        assert self.anchor.parent is not None
        op.location = self.location
        self.anchor.parent.insert_op_before(op, self.anchor)
        self.emitted.append(op)
        return op.results

    def constant(self, values: TensorData | ArrayLike, dtype: DType | None = None) -> Value:
        data = values if isinstance(values, TensorData) else TensorData.of(values, dtype)
        return self(self.constant_op(value=data.astype(dtype or data.dtype)))
