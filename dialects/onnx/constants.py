"""Values known while compiling: constants, and tensors of symbolic sizes."""

from collections.abc import Sequence
from dataclasses import KW_ONLY

import numpy as np
from xdsl.ir import Attribute

from pycomp.dialects.core import (
    INT64,
    Array,
    ConstantOp,
    Dim,
    DType,
    Op,
    Unsupported,
    Value,
    constant,
    dtype,
    producer,
    product,
    rank,
    require,
    shape,
    static_shape,
    tensor,
)
from pycomp.dialects.core.dims import is_abbreviation, is_unknown, symbols
from pycomp.dialects.onnx.base import OnnxOp

__all__ = ["Constant", "Shape", "Sizes", "known_sizes", "sizes"]

MAX_SIZES = 64
"""The most elements of a tensor that is taken for sizes."""


class Constant(ConstantOp):
    name = "onnx.Constant"


class Sizes(Op):
    """An integer tensor of symbolic sizes: the folded form of arithmetic on Shape's result.

    A named symbol is a dimension of an input. A data-dependent one, `unknowns[i]`, is read at run
    time from axis `axes[i]` of the tensor `witnesses[i]`.
    """

    name = "onnx.Sizes"
    witnesses: Sequence[Value]
    _: KW_ONLY
    values: tuple[Dim, ...]
    dims: tuple[int, ...]
    to: DType = INT64
    unknowns: tuple[Dim, ...] = ()
    axes: tuple[int, ...] = ()

    def infer(self) -> Attribute:
        require(len(self.values) == product(self.dims), "needs a value for each element")
        require(
            len(self.witnesses) == len(self.unknowns) == len(self.axes)
            and all(0 <= a < rank(w) for w, a in zip(self.witnesses, self.axes, strict=True))
            and set(filter(is_unknown, symbols(self.values))) <= symbols(self.unknowns),
            "needs a witness and one of its axes for each size that depends on data",
        )
        return tensor(self.to, self.dims)

    def array(self) -> Array:
        return np.array(self.values, object).reshape(self.dims)


class Shape(OnnxOp):
    name = "onnx.Shape"
    only_selects = True
    data: Value

    def infer(self) -> Attribute:
        return tensor(INT64, [rank(self.data)])

    def evaluate(self, data: Array) -> Array:
        return np.array(data.shape, np.int64)


def sizes(value: Value) -> tuple[Dim, ...] | None:
    """The elements of an integer tensor, flattened, unless they depend on data."""
    if not dtype(value).is_integer:
        require(False, f"sizes must be integers, not {dtype(value)}")
    if (data := constant(value)) is not None:
        return data.numbers()
    if op := producer(value, Sizes):
        return op.values
    if of := producer(value, Shape):
        return shape(of.data)
    return None


def known_sizes(value: Value, what: str) -> tuple[Dim, ...]:
    """As `sizes`, for a rule that declines if they depend on data."""
    if (dims := sizes(value)) is not None:
        return dims
    if names := sizes_behind(value):
        raise Unsupported(f"its {what} follow from open sizes by too involved a formula", names)
    raise Unsupported(f"its {what} depend on data, so the size of its result does too")


def sizes_behind(value: Value) -> frozenset[str]:
    """The dynamic sizes that a value is computed from; empty if it also depends on data."""
    names, seen, waiting = frozenset[str](), {value}, [value]
    while waiting:
        op = waiting.pop().owner
        if isinstance(op, Sizes | Shape):
            names |= symbols(sizes(op.result) or ())
        elif isinstance(op, ConstantOp | OnnxOp) and op.repeatable and not op.regions:
            waiting += (each for each in op.operands if each not in seen)
            seen.update(op.operands)
        else:
            return frozenset()
    has_data = any(is_unknown(name) and not is_abbreviation(name) for name in names)
    return frozenset() if has_data else names


def length(vector: Value) -> int:
    """How many elements a tensor of sizes has."""
    return int(product(static_shape(vector)))
