"""Convolutions and pooling, on tensors laid out as batch, channels and one to three more axes."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Literal

from xdsl.ir import Attribute

from pycomp.dialects.core import (
    INT64,
    Dim,
    DType,
    Shape,
    Value,
    rank,
    require,
    shape,
    supported,
    tensor,
)
from pycomp.dialects.core.dims import ceildiv, minimum
from pycomp.dialects.core.shapes import unify, unify_shapes, window_count
from pycomp.dialects.ngraph.base import (
    Layer,
    XmlName,
    floating,
    index_type,
    numeric,
    require_per_axis,
)

__all__ = [
    "AvgPool",
    "Backprop",
    "Convolution",
    "ConvolutionBackpropData",
    "DeformableConvolution",
    "Filtered",
    "GroupConvolution",
    "GroupConvolutionBackpropData",
    "MaxPool",
    "Pool",
    "Windowed",
]


class Windowed(Layer):
    data: Value
    _: KW_ONLY
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    pads_begin: tuple[int, ...]
    pads_end: tuple[int, ...]
    auto_pad: Literal["explicit", "same_upper", "same_lower"] = "explicit"

    def space(self, kernel: Sequence[Dim]) -> Shape:
        """The sizes of the data's spatial axes."""
        dims = shape(self.data)[2:]
        supported(1 <= len(dims) <= 3, "OpenVINO slides windows along one to three axes")
        require(len(kernel) == len(dims), "the kernel must have the data's spatial axes")
        require_per_axis(len(dims), strides=self.strides, dilations=self.dilations)
        require_per_axis(len(dims), pads_begin=self.pads_begin, pads_end=self.pads_end)
        require(min(self.strides + self.dilations) > 0, "strides and dilations must be positive")
        return dims

    def windows(self, kernel: Sequence[Dim], ceil: bool = False) -> list[Dim]:
        """How many windows there are along each spatial axis."""
        counts = []
        for axis, dim in enumerate(self.space(kernel)):
            stride, begin = self.strides[axis], self.pads_begin[axis]
            padding = begin + self.pads_end[axis] + ceil * (stride - 1)
            count = window_count(dim, kernel[axis], stride, self.dilations[axis], padding)
            if ceil:  # no window starts in the padding at the end
                count = minimum(count, ceildiv(begin + dim, stride))
            counts.append(count if self.auto_pad == "explicit" else ceildiv(dim, stride))
        return counts


class Filtered(Windowed):
    weights: Value

    def grouped(self, has_groups: bool) -> Shape:
        """The shape of the weights, with an axis of groups first."""
        require(rank(self.weights) == rank(self.data) + has_groups > 2, "the ranks do not fit")
        return shape(self.weights) if has_groups else (1, *shape(self.weights))

    def image(self, inputs: Dim, outputs: Dim, space: Sequence[Dim]) -> Attribute:
        batch, channels, *_ = shape(self.data)
        unify(channels, inputs, "the channels of the data and of the weights")
        return tensor(numeric(self.data, self.weights), [batch, outputs, *space])


class Convolution(Filtered, opset=1):
    """Correlation with weights of shape [outputs, inputs, kernel...]."""

    def infer(self) -> Attribute:
        _, outputs, inputs, *kernel = self.grouped(False)
        return self.image(inputs, outputs, self.windows(kernel))


class GroupConvolution(Filtered, opset=1):
    """`Convolution` within groups of channels: weights are [groups, outputs, inputs, kernel...]."""

    def infer(self) -> Attribute:
        groups, outputs, inputs, *kernel = self.grouped(True)
        return self.image(groups * inputs, groups * outputs, self.windows(kernel))


class Backprop(Filtered):
    _: KW_ONLY
    output_padding: tuple[int, ...]

    def spread(self, has_groups: bool) -> Attribute:
        groups, inputs, outputs, *kernel = self.grouped(has_groups)
        require(self.auto_pad == "explicit", "needs explicit pads")
        require_per_axis(len(kernel), output_padding=self.output_padding)
        space = [
            (dim - 1) * self.strides[i] + (kernel[i] - 1) * self.dilations[i] + 1
            + self.output_padding[i] - self.pads_begin[i] - self.pads_end[i]
            for i, dim in enumerate(self.space(kernel))
        ]  # fmt: skip
        return self.image(groups * inputs, groups * outputs, space)


class ConvolutionBackpropData(Backprop, opset=1):
    """The transposed convolution, with weights of shape [inputs, outputs, kernel...]."""

    def infer(self) -> Attribute:
        return self.spread(False)


class GroupConvolutionBackpropData(Backprop, opset=1):
    """The transposed convolution in groups: weights are [groups, inputs, outputs, kernel...]."""

    def infer(self) -> Attribute:
        return self.spread(True)


class DeformableConvolution(Windowed, opset=8):
    """A convolution of images that samples each tap at an offset."""

    offsets: Value
    weights: Value
    mask: Value | None = None
    _: KW_ONLY
    group: int = 1
    deformable_group: int = 1
    bilinear_interpolation_pad: bool = True

    def infer(self) -> Attribute:
        supported(rank(self.data) == rank(self.weights) == 4, "OpenVINO deforms only 2-D kernels")
        (batch, channels, *_), (outputs, inputs, *kernel) = shape(self.data), shape(self.weights)
        unify(channels, inputs * self.group, "the channels of the data and of the weights")
        space, taps = self.windows(kernel), self.deformable_group * kernel[0] * kernel[1]
        unify_shapes(shape(self.offsets), [batch, 2 * taps, *space], "the offsets and the taps")
        return tensor(floating(*self.operands), [batch, outputs, *space])


class Pool(Windowed):
    _: KW_ONLY
    kernel: tuple[int, ...]
    rounding_type: Literal["floor", "ceil_torch"] = "floor"

    def pooled(self) -> list[Dim]:
        return [*shape(self.data)[:2], *self.windows(self.kernel, self.rounding_type != "floor")]


class MaxPool(Pool, opset=14):
    """The greatest element of each window, and its index in the data flattened from `axis`."""

    _: KW_ONLY
    axis: int = 0
    index_element_type: DType = INT64

    def infer(self) -> Sequence[Attribute]:
        dims = self.pooled()
        return tensor(numeric(self.data), dims), tensor(index_type(self.index_element_type), dims)


class AvgPool(Pool, opset=16):
    """The mean of each window."""

    _: KW_ONLY
    exclude_pad: Annotated[bool, XmlName("exclude-pad")]

    def infer(self) -> Attribute:
        return tensor(floating(self.data), self.pooled())

    def least_opset(self) -> int:
        if set(self.dilations) != {1}:
            return self.opset
        return 1 if self.rounding_type == "floor" else 14
