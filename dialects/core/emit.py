"""Adding ops to a program."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import ClassVar, TypeAlias

from numpy.typing import ArrayLike
from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Operation

from pycomp.dialects.core.data import TensorData
from pycomp.dialects.core.dims import Sym
from pycomp.dialects.core.dtypes import DType
from pycomp.dialects.core.interfaces import Constant, ConstantOp
from pycomp.dialects.core.op import Op
from pycomp.dialects.core.types import Value, dtype
from pycomp.dialects.core.xdsl_internals import insert_before, operands_of

Operand: TypeAlias = Value | TensorData | Sym | ArrayLike
"""An SSA value, or a number, array or size that is converted to the other operand's type."""


class Emit:
    """Inserts ops before an anchor op. They inherit its location and its full-precision mark."""

    constant_op: ClassVar[type[ConstantOp]] = Constant

    def __init__(self, anchor: Operation) -> None:
        self.move_to(anchor)

    def move_to(self, anchor: Operation) -> None:
        self.anchor = anchor
        self.location: LocationAttr = anchor.location
        self.emitted: list[Operation] = []
        self.keeps_full_precision = isinstance(anchor, Op) and anchor.full_precision

    @contextmanager
    def full_precision(self, *, keep: bool = True) -> Iterator[None]:
        """Keep the ops emitted meanwhile in float32, even where the runtime prefers 16 bits."""
        before, self.keeps_full_precision = self.keeps_full_precision, keep
        try:
            yield
        finally:
            self.keeps_full_precision = before

    def __call__(self, op: Operation) -> Value:
        """Insert an op and give its first result."""
        return self.results(op)[0]

    def results(self, op: Operation) -> Sequence[Value]:
        """Insert an op and give all its results."""
        op.location = self.location
        if self.keeps_full_precision and isinstance(op, Op) and operands_of(op):
            op.keep_full_precision()
        insert_before(op, self.anchor)
        self.emitted.append(op)
        return op.results

    def constant(self, values: TensorData | ArrayLike, dtype: DType | None = None) -> Value:
        data = values if isinstance(values, TensorData) else TensorData.of(values, dtype)
        return self(self.constant_op(value=data.astype(dtype or data.dtype)))


class EmitWithNumbers(Emit):
    """The base of builders whose helpers take an `Operand`."""

    def like(self, operand: Operand, other: Value) -> Value:
        """The operand as a value, of the other's element type unless it is a value already."""
        if isinstance(operand, Value):
            return operand
        return self.constant(int(operand) if isinstance(operand, Sym) else operand, dtype(other))

    def binary(self, kind: Callable[[Value, Value], Operation], a: Operand, b: Operand) -> Value:
        typed = a if isinstance(a, Value) else b
        assert isinstance(typed, Value)
        return self(kind(self.like(a, typed), self.like(b, typed)))
