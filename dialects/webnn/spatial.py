"""Convolution, pooling and resampling of images. `padding` is top, bottom, left, right."""

import math
from collections.abc import Sequence
from typing import Any, Literal

from xdsl.ir import Attribute

from pycomp.dialects.core import (
    INT8,
    UINT8,
    Dim,
    Shape,
    Sym,
    Value,
    common_dtype,
    dtype,
    require,
    shape,
)
from pycomp.dialects.core.dims import may_equal, minimum
from pycomp.dialects.core.shapes import (
    window_count,
)
from pycomp.dialects.webnn.base import (
    FLOATS,
    Sizes,
    WebNNOp,
    may_ascend,
    operand,
    require_axes,
    require_like,
)

__all__ = [
    "AveragePool2d",
    "Conv2d",
    "ConvTranspose2d",
    "Convolution",
    "L2Pool2d",
    "MaxPool2d",
    "Pool2d",
    "Resample2d",
    "Sliding",
]


Layout = Literal["nchw", "nhwc"]


def _arranged(sizes: Sequence[Dim], layout: str, wanted: str) -> Shape:
    return tuple(sizes[layout.index(letter)] for letter in wanted)


def _require_pair(pair: Sequence[float | Sym], what: str) -> None:
    require(
        len(pair) == 2 and all(isinstance(each, Sym) or each > 0 for each in pair),
        f"{what} must be two positive numbers",
    )


def _axes(op: "Convolution | Pool2d") -> list[tuple[int, int, int]]:
    """The stride, the dilation and the whole padding of the height and of the width."""
    _require_pair(op.strides, "strides")
    _require_pair(op.dilations, "dilations")
    require(len(op.padding) == 4 and min(op.padding) >= 0, "padding must be four sizes")
    totals = sum(op.padding[:2]), sum(op.padding[2:])
    return list(zip(op.strides, op.dilations, totals, strict=True))


def _window_counts(
    op: "Conv2d | Pool2d", image: Sequence[Dim], window: Sequence[Dim], round_up: bool = False
) -> Shape:
    counts = tuple(
        window_count(size, kernel, stride, dilation, padding + round_up * (stride - 1))
        for size, kernel, (stride, dilation, padding) in zip(image, window, _axes(op), strict=True)
    )
    require(all(may_ascend(1, count) for count in counts), "the window must fit the padded input")
    return counts


class Sliding(WebNNOp):
    """A window that slides over an image."""

    def image(self, value: Value) -> Shape:
        """The height and the width of its input or its result."""
        settings = self.settings()
        return _arranged(shape(value), settings.get("layout") or settings["input_layout"], "hw")

    def room(self) -> Shape:
        """The height and the width that the window slides over."""
        top, bottom, left, right = self.settings()["padding"]
        height, width = self.image(self.operands[0])
        return height + top + bottom, width + left + right

    def options(self) -> dict[str, Any]:
        """Clamps strides and dilations to dynamic sizes, since Chromium refuses larger ones."""
        options, room = super().options(), self.room()
        for name in options.keys() & {"strides", "dilations"}:
            options[name] = tuple(
                minimum(step, size) if step > 1 and isinstance(size, Sym) else step
                for step, size in zip(options[name], room, strict=True)
            )
        return options


class Convolution(Sliding):
    input: Value
    filter: Value
    bias: Value | None = None
    padding: Sizes = (0, 0, 0, 0)
    strides: Sizes = (1, 1)
    dilations: Sizes = (1, 1)
    groups: int = 1
    input_layout: Layout = "nchw"

    @property
    def input_nchw(self) -> Shape:
        return _arranged(self.takes(self.input, FLOATS, 4), self.input_layout, "nchw")

    def output(self, channels: Dim, image: Sequence[Dim]) -> Attribute:
        require_like(self.bias, self.input, [channels], "bias")
        sizes = _arranged((self.input_nchw[0], channels, *image), "nchw", self.input_layout)
        return operand(common_dtype(self.input, self.filter), sizes)


class Conv2d(Convolution):
    name = "webnn.conv2d"
    filter_layout: Literal["oihw", "hwio", "ohwi", "ihwo"] = "oihw"

    def infer(self) -> Attribute:
        _, channels, *image = self.input_nchw
        filter = self.takes(self.filter, FLOATS, 4)
        outputs, per_group, *window = _arranged(filter, self.filter_layout, "oihw")
        require(
            may_equal(channels, per_group * self.groups), "the filter must fit the input's channels"
        )
        require(may_equal(outputs % self.groups, 0), "groups must divide the output channels")
        return self.output(outputs, _window_counts(self, image, window))


class ConvTranspose2d(Convolution):
    name = "webnn.convTranspose2d"
    output_padding: Sizes = (0, 0)
    output_sizes: Sizes | None = None
    filter_layout: Literal["iohw", "hwoi", "ohwi"] = "iohw"

    @property
    def filter_iohw(self) -> Shape:
        return _arranged(self.takes(self.filter, FLOATS, 4), self.filter_layout, "iohw")

    def infer(self) -> Attribute:
        (_, channels, *image), (inputs, per_group, *window) = self.input_nchw, self.filter_iohw
        require(may_equal(channels, inputs), "the filter must fit the input's channels")
        require(
            self.groups > 0 and may_equal(channels % self.groups, 0),
            "groups must divide the channels",
        )
        require(len(self.output_padding) == 2, "output_padding must be two sizes")
        if self.output_sizes is not None:
            _require_pair(self.output_sizes, "output_sizes")
        sizes = []
        for axis, (stride, dilation, padding) in enumerate(_axes(self)):
            least = (image[axis] - 1) * stride + (window[axis] - 1) * dilation + 1 - padding
            size = (
                self.output_sizes[axis] if self.output_sizes else least + self.output_padding[axis]
            )
            require(
                may_ascend(least, size, least + stride - 1),
                "the output may grow by less than a stride",
            )
            sizes.append(size)
        return self.output(per_group * self.groups, sizes)

    def room(self) -> Shape:
        return self.image(self.result)


class Pool2d(Sliding):
    """The window is the whole image by default."""

    input: Value
    window_dimensions: Sizes | None = None
    padding: Sizes = (0, 0, 0, 0)
    strides: Sizes = (1, 1)
    dilations: Sizes = (1, 1)
    layout: Layout = "nchw"
    output_shape_rounding: Literal["floor", "ceil"] = "floor"
    output_sizes: Sizes | None = None

    def infer(self) -> Attribute:
        batch, channels, *image = _arranged(self.takes(self.input, FLOATS, 4), self.layout, "nchw")
        window = image if self.window_dimensions is None else self.window_dimensions
        _require_pair(window, "window_dimensions")
        sizes: Shape | None = self.output_sizes
        if sizes is None:
            sizes = _window_counts(self, image, window, self.output_shape_rounding == "ceil")
        else:
            roundings = (_window_counts(self, image, window, up) for up in (True, False))
            require(sizes in roundings, "output_sizes must be the sizes rounded down or up")
        return operand(dtype(self.input), _arranged((batch, channels, *sizes), "nchw", self.layout))


class AveragePool2d(Pool2d):
    name = "webnn.averagePool2d"


class L2Pool2d(Pool2d):
    name = "webnn.l2Pool2d"


class MaxPool2d(Pool2d):
    name = "webnn.maxPool2d"


class Resample2d(WebNNOp):
    """Samples at the centres of the pixels. `sizes`, if given, beats `scales`."""

    name = "webnn.resample2d"
    input: Value
    mode: Literal["nearest-neighbor", "linear"] = "nearest-neighbor"
    scales: tuple[float, ...] = (1.0, 1.0)
    sizes: Shape | None = None
    axes: Sizes = (2, 3)

    def infer(self) -> Attribute:
        dims = list(self.takes(self.input, (*FLOATS, INT8, UINT8), 4))
        require(len(self.axes) == 2, "needs two axes")
        require_axes(self.axes, 4)
        _require_pair(self.scales, "scales")
        require(all(map(math.isfinite, self.scales)), "scales must be finite")
        pairs = zip(self.axes, self.scales, strict=True)
        sizes = (
            tuple(int(int(dims[axis]) * by) for axis, by in pairs)
            if self.sizes is None
            else self.sizes
        )
        _require_pair(sizes, "sizes")
        for axis, size in zip(self.axes, sizes, strict=True):
            dims[axis] = size
        return operand(dtype(self.input), dims)
