"""Reductions, and the normalizations that are built on them."""

from typing import Literal

from xdsl.ir import Attribute

from pycomp.dialects.core import Axis, DType, Value, rank, require, shape, tensor
from pycomp.dialects.core.dims import may_equal
from pycomp.dialects.core.shapes import reduced, unify_shapes
from pycomp.dialects.ngraph.base import Layer, axes_of, axis_of, boolean, floating, numeric

__all__ = [
    "LRN",
    "MVN",
    "AlongAxis",
    "CumSum",
    "GroupNormalization",
    "LogSoftmax",
    "LogicalReduction",
    "ReduceL1",
    "ReduceL2",
    "ReduceLogicalAnd",
    "ReduceLogicalOr",
    "ReduceMax",
    "ReduceMean",
    "ReduceMin",
    "ReduceProd",
    "ReduceSum",
    "Reduction",
    "SoftMax",
]


class Reduction(Layer):
    data: Value
    axes: Value
    keep_dims: bool

    def result_dtype(self) -> DType:
        return numeric(self.data)

    def infer(self) -> Attribute:
        axes = axes_of(self.axes, rank(self.data))
        return tensor(self.result_dtype(), reduced(shape(self.data), axes, self.keep_dims))


class LogicalReduction(Reduction):
    def result_dtype(self) -> DType:
        return boolean(self.data)


class ReduceSum(Reduction, opset=1):
    """The sum."""


class ReduceMean(Reduction, opset=1):
    """The mean."""


class ReduceProd(Reduction, opset=1):
    """The product."""


class ReduceMax(Reduction, opset=1):
    """The greatest element, but no less than the least finite number."""


class ReduceMin(Reduction, opset=1):
    """The least element, but no more than the greatest finite number."""


class ReduceL1(Reduction, opset=4):
    """The sum of absolute values."""


class ReduceL2(Reduction, opset=4):
    """The root of the sum of squares."""


class ReduceLogicalAnd(LogicalReduction, opset=1):
    """Whether all are true."""


class ReduceLogicalOr(LogicalReduction, opset=1):
    """Whether any is true."""


class CumSum(Layer, opset=3):
    """Running sums along an axis."""

    data: Value
    axis: Value
    exclusive: bool = False
    reverse: bool = False

    def infer(self) -> Attribute:
        axis_of(self.axis, rank(self.data))
        return tensor(numeric(self.data), shape(self.data))


class AlongAxis(Layer):
    data: Value
    axis: Axis

    def infer(self) -> Attribute:
        require(self.axis < rank(self.data), "needs an axis of the data")
        return tensor(floating(self.data), shape(self.data))


class SoftMax(AlongAxis, opset=8):
    """exp(x) over its sum along an axis."""

    def least_opset(self) -> int:
        return 1 if self.full_precision else self.opset  # downgrading it would drop the mark


class LogSoftmax(AlongAxis, opset=5):
    """The logarithm of `SoftMax`."""


class MVN(Layer, opset=6):
    """Subtracts the mean over some axes, and divides by the standard deviation."""

    data: Value
    axes: Value
    eps: float
    normalize_variance: bool = True
    eps_mode: Literal["INSIDE_SQRT", "OUTSIDE_SQRT"] = "INSIDE_SQRT"

    def infer(self) -> Attribute:
        require(axes_of(self.axes, rank(self.data)), "needs at least one axis")
        return tensor(floating(self.data), shape(self.data))


class GroupNormalization(Layer, opset=12):
    """`MVN` within groups of channels, then a scale and a bias for each channel."""

    data: Value
    scale: Value
    bias: Value
    num_groups: int
    epsilon: float

    def infer(self) -> Attribute:
        require(rank(self.data) > 1 and self.num_groups > 0, "needs channels and groups")
        channels = shape(self.data)[1]
        require(may_equal(channels % self.num_groups, 0), "the groups must divide the channels")
        for vector in (self.scale, self.bias):
            unify_shapes(shape(vector), [channels], "a parameter's size and the channels")
        return tensor(floating(*self.operands), shape(self.data))


class LRN(Layer, opset=1):
    """Divides by a power of the sum of squares in a window."""

    data: Value
    axes: Value
    alpha: float
    beta: float
    bias: float
    size: int

    def infer(self) -> Attribute:
        axes_of(self.axes, rank(self.data))
        require(self.size > 0, "the size must be positive")
        return tensor(floating(self.data), shape(self.data))
