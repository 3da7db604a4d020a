"""The builder of the rules that lower to OpenVINO."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import count, groupby

from numpy.typing import ArrayLike
from xdsl.ir import Attribute, Operation

from pycomp.dialects import ngraph, onnx
from pycomp.dialects.core import (
    FLOAT32,
    INT32,
    INT64,
    Dim,
    DType,
    Sym,
    TensorData,
    Value,
    dtype,
    shape,
)
from pycomp.dialects.core.dims import BILLION, Call, Factor, not_worked_out, symbols
from pycomp.passes.lowering import Lower
from pycomp.passes.to_ngraph.profiles import OPENVINO
from pycomp.passes.to_ngraph.shorthands import Builder

_Shown = tuple[Dim, Value, int]
"""A size, and the value and axis that have it."""


def _axes_of(values: Iterable[Value]) -> Iterator[_Shown]:
    return ((dim, value, axis) for value in values for axis, dim in enumerate(shape(value)))


class Lowerer(Lower, Builder):
    target = "ngraph"
    profile = OPENVINO

    def __init__(self, anchor: Operation) -> None:
        super().__init__(anchor)
        self.random_streams = count(1)
        self._main = anchor
        self._inputs: list[Value] = []
        self._constants: dict[TensorData, Value] = {}

    def enter(self, source: Value, add_argument: Callable[[Attribute], Value]) -> Value:
        lowered = super().enter(source, add_argument)
        if self.anchor.parent_op() is self._main:
            self._inputs.append(source)
        return lowered

    def constant(self, values: TensorData | ArrayLike, dtype: DType | None = None) -> Value:
        """Outside regions each is made once: nearly every layer needs axes or a shape."""
        data = values if isinstance(values, TensorData) else TensorData.of(values, dtype)
        data = data.astype(dtype or data.dtype)
        if self.anchor.parent_op() is not self._main:
            return super().constant(data)
        if data not in self._constants:
            self._constants[data] = super().constant(data)
        return self._constants[data]

    def zero_from_inputs(self) -> Value:
        """A float32 zero that OpenVINO cannot take for a constant, if the model reads an input."""
        read = next((each for each in self._inputs if each.uses and 0 not in shape(each)), None)
        if read is None:
            return self.constant(0, FLOAT32)
        flat = self(ngraph.Reshape(self[read], self.integers([-1]), special_zero=False))
        start, one = self.integers([0]), self.integers([1])
        first = self.cast(self(ngraph.Slice(flat, start, one, one, start)), FLOAT32)
        return self(ngraph.ReduceSum(self.cast(self.less(first, first), FLOAT32), start, False))

    def indices(self, source: Value) -> Value:
        """The counterpart of a tensor of indices, in a type that OpenVINO indexes with."""
        return self[source] if dtype(source) is INT64 else self.cast(self[source], INT32)

    def reshape(self, x: Value, dims: Sequence[Dim]) -> Value:
        """With a constant pattern where possible, which OpenVINO infers shapes from best."""
        before = shape(x)
        if before == tuple(dims):
            return x
        kept = [isinstance(dim, Sym) and before[i : i + 1] == (dim,) for i, dim in enumerate(dims)]
        wanted = [0 if keep else dim for keep, dim in zip(kept, dims, strict=True)]
        if 0 in dims or sum(isinstance(dim, Sym) for dim in wanted) > 1:
            return self(ngraph.Reshape(x, self.sizes(dims), special_zero=False))
        pattern = [-1 if isinstance(dim, Sym) else dim for dim in wanted]
        return self(ngraph.Reshape(x, self.integers(pattern), special_zero=any(kept)))

    def vector(self, source: Value) -> Value:
        """The counterpart of an operand that lists sizes."""
        dims = onnx.sizes(source)
        return self.cast(self[source], INT64) if dims is None else self.sizes(dims)

    def sizes(self, dims: Sequence[Dim]) -> Value:
        """A vector of sizes. Symbolic ones are computed from the shapes of tensors."""
        parts: list[Value] = []
        for is_symbolic, group in groupby(dims, lambda dim: isinstance(dim, Sym)):
            run = list(group)
            parts += map(self._size, run) if is_symbolic else [self.integers(list(map(int, run)))]
        if len(parts) > 1:
            return self(ngraph.Concat(parts, axis=0))
        return parts[0] if parts else self.integers([])

    def _size(self, dim: Dim) -> Value:
        """A vector of one size."""
        if not isinstance(dim, Sym):
            return self.integers([dim])
        of_inputs = symbols([dim]) <= symbols(d for each in self._inputs for d in shape(each))
        for size, witness, axis in _axes_of(self._inputs) if of_inputs else self._nearby():
            if size == dim:
                return self.gather(self(ngraph.ShapeOf(self[witness])), [axis])
        if isinstance(dim.factor, str):
            raise not_worked_out(dim)
        return reduce(self.add, (self._term(*term) for term in dim.terms.items()))

    def _nearby(self) -> Iterator[_Shown]:
        """The sizes that can be read from the shapes around the current op.

        After equal ops are merged, a witness may have other symbols, so the names in `unknowns`
        count.
        """
        for op in (self.anchor, *(operand.owner for operand in self.anchor.operands)):
            if isinstance(op, onnx.Sizes):
                yield from zip(op.unknowns, op.witnesses, op.axes, strict=True)
        yield from _axes_of(self.anchor.operands)

    def _term(self, factors: Sequence[Factor], coefficient: int) -> Value:
        scale = [self._size(coefficient)] if coefficient != 1 or not factors else []
        return reduce(self.mul, [*map(self._factor, factors), *scale])

    def _factor(self, factor: Factor) -> Value:
        if not isinstance(factor, Call):
            return self._size(Sym({(factor,): 1}))
        if factor.function == "scaled":
            real = self.cast(self._size(factor.left), FLOAT32)
            return self.cast(self(ngraph.Floor(self.mul(real, int(factor.right) / BILLION))), INT64)
        a, b = self._size(factor.left), self._size(factor.right)
        if factor.function == "floordiv":
            return self(ngraph.Divide(a, b, m_pythondiv=True))
        return self.binary(ngraph.Minimum if factor.function == "min" else ngraph.Maximum, a, b)
