"""Emitting OpenVINO's operations, in the lowering and after it."""

from collections.abc import Sequence

from numpy.typing import ArrayLike
from xdsl.ir import Operation, SSAValue

from pycomp.dialects import ngraph
from pycomp.dialects.core import (
    INT32,
    INT64,
    DType,
    Value,
    dtype,
)
from pycomp.dialects.core.emit import EmitWithNumbers, Operand
from pycomp.passes.rewrite.editing import with_known_sizes


class Builder(EmitWithNumbers):
    constant_op = ngraph.Const

    def sized(self, op: Operation) -> list[Value]:
        """Emit the op that replaces the current one, keeping what was known of its shapes."""
        return list(map(with_known_sizes, self.results(op), self.anchor.results))

    def add(self, a: Operand, b: Operand) -> Value:
        return self.binary(ngraph.Add, a, b)

    def sub(self, a: Operand, b: Operand) -> Value:
        return self.binary(ngraph.Subtract, a, b)

    def mul(self, a: Operand, b: Operand) -> Value:
        return self.binary(ngraph.Multiply, a, b)

    def less(self, a: Operand, b: Operand) -> Value:
        return self.binary(ngraph.Less, a, b)

    def select(self, condition: Value, a: Value, b: Operand) -> Value:
        b = self.like(b, a)
        if not dtype(a).is_integer or dtype(a).bits < 32:
            return self(ngraph.Select(condition, a, b))
        # Select can pass through float32. Integer arithmetic does not, and it wraps.
        flag, first, second = (self.cast(each, INT32) for each in (condition, a, b))
        return self.cast(self.add(second, self.mul(flag, self.sub(first, second))), dtype(a))

    def unfused(self, x: Value) -> Value:
        """The same values, from an op that the plugin neither fuses nor regroups."""
        return self.binary(ngraph.BitwiseOr if dtype(x).is_integer else ngraph.Maximum, x, x)

    def cast(self, x: Value, to: DType) -> Value:
        return x if dtype(x) is to else self(ngraph.Convert(x, to))

    def integers(self, values: ArrayLike) -> Value:
        return self.constant(values, INT64)

    def transpose(self, x: Value, perm: Sequence[int]) -> Value:
        return self(ngraph.Transpose(x, self.integers(perm)))

    def squeeze(self, x: Value, *axes: int) -> Value:
        return self(ngraph.Squeeze(x, self.integers(axes)))

    def unsqueeze(self, x: Value, *axes: int) -> Value:
        return self(ngraph.Unsqueeze(x, self.integers(axes)))

    def gather(self, x: Value, indices: Value | ArrayLike, axis: int = 0) -> Value:
        at = indices if isinstance(indices, SSAValue) else self.integers(indices)
        return self(ngraph.Gather(x, at, self.integers(axis)))

    def full_lengths(self, x: Value) -> Value:
        """For a recurrent layer, in the form that shows the plugin that none is cut short."""
        dims = self(ngraph.ShapeOf(x))
        return self(ngraph.Broadcast(self.gather(dims, [1]), self.gather(dims, [0])))
