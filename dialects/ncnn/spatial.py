"""Layers that slide over, or sample from, a blob whose axis 0 is its channels."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY
from typing import Annotated, ClassVar, Literal, TypeAlias

from xdsl.ir import Attribute

from pycomp.dialects.core import (
    INT8,
    Dim,
    DType,
    Need,
    Sym,
    Value,
    dtype,
    is_static,
    rank,
    require,
    shape,
    static_shape,
)
from pycomp.dialects.core.dims import symbols
from pycomp.dialects.core.shapes import is_long_sum, unify, window_count
from pycomp.dialects.ncnn import expressions
from pycomp.dialects.ncnn.base import (
    NO_WINOGRAD,
    Activated,
    Id,
    Layer,
    OptionalRaw,
    OptionalTagged,
    Params,
    PerAxis,
    blob,
    floats,
    require_length,
)
from pycomp.dialects.ncnn.movement import require_all_named, size_names

_KERNEL = PerAxis(21, 11, 1)


def _require_per_axis(count: int, *attributes: Sequence[int]) -> None:
    fits = all(len(each) == count and min(each) >= 0 for each in attributes)
    require(fits, f"needs {count} amounts, none negative, for each attribute of its window")


class Filter(Activated):
    """A convolution or its transpose. The weight is [outputs, inputs per group, *kernel]."""

    spatial_rank: ClassVar[int] = 2
    grouped: ClassVar[bool] = False
    x: Value
    filters: Value | None = None
    """The weight, if it is computed at run time."""
    weight: OptionalTagged = None
    bias: OptionalRaw = None
    strides: Annotated[tuple[int, ...], PerAxis(23, 13, 3)] = (1, 1)
    dilations: Annotated[tuple[int, ...], PerAxis(22, 12, 2)] = (1, 1)
    pads_begin: Annotated[tuple[int, ...], PerAxis(24, 14, 4)] = (0, 0)
    pads_end: Annotated[tuple[int, ...], PerAxis(17, 16, 15)] = (0, 0)
    group: int = 1

    @property
    def weight_shape(self) -> tuple[int, ...]:
        if self.weight is not None:
            return self.weight.shape
        assert self.filters is not None
        return static_shape(self.filters)

    def infer(self) -> Attribute:
        channels, *extent = floats(self.x, self.spatial_rank + 1)
        require((self.weight is None) != (self.filters is None), "needs one weight")
        if self.filters is not None:
            floats(self.filters, self.spatial_rank + 2)
            require(self.bias is None, "a weight from a blob cannot have a stored bias")
        outputs, inputs, *kernel = self.weight_shape
        window = self.strides, self.dilations, self.pads_begin, self.pads_end
        _require_per_axis(self.spatial_rank, kernel, *window)
        require(self.group == 1 or self.grouped, "only the DepthWise layers have groups")
        require(self.group > 0 and outputs % self.group == 0, "the groups must divide the outputs")
        unify(channels, inputs * self.group, "the channels of the input and the weight")
        require_length(self.bias, outputs, "the bias")
        return blob([outputs, *map(self.output_size, range(len(extent)), extent, kernel)])

    def output_size(self, axis: int, size: Dim, kernel: int) -> Dim:
        raise NotImplementedError

    def implied_params(self) -> Params:
        outputs, _, *kernel = self.weight_shape
        count = self.weight.size if self.weight else 0
        groups: Params = {7: self.group} if self.grouped else {}
        return {0: outputs, 5: self.bias is not None, 6: count} | _KERNEL.params(kernel) | groups


class Forward(Filter):
    pad_value: Annotated[float, Id(18)] = 0.0
    _: KW_ONLY
    direct: bool = False
    """Forbids Winograd's algorithm, which does not keep whole numbers whole."""

    def disabled_features(self) -> int:
        return super().disabled_features() | (NO_WINOGRAD if self.direct else 0)

    def output_size(self, axis: int, size: Dim, kernel: int) -> Dim:
        padding = self.pads_begin[axis] + self.pads_end[axis]
        return window_count(size, kernel, self.strides[axis], self.dilations[axis], padding)

    def implied_params(self) -> Params:
        return super().implied_params() | ({19: 1} if self.filters else {})


class Convolution(Forward):
    """With scales it computes in int8: `weight / weight_scales` are the real weights."""

    name = "ncnn.Convolution"
    weight_scales: OptionalRaw = None
    input_scale: OptionalRaw = None

    def infer(self) -> Attribute:
        result = super().infer()
        require((self.weight_scales is None) == (self.input_scale is None), "needs both scales")
        require_length(self.weight_scales, self.weight_shape[0], "the weight's scales")
        require_length(self.input_scale, 1, "the input's scale")
        return result

    def weight_types(self) -> tuple[DType, ...]:
        return (INT8,) if self.weight_scales else super().weight_types()

    def implied_params(self) -> Params:
        params = super().implied_params() | ({8: 1} if self.weight_scales else {})
        if self.has_shape_hint:
            params[30] = (3, *static_shape(self.result)[::-1])
        return params

    @property
    def has_shape_hint(self) -> bool:
        """Whether the file gives the result's shape, by which x86 chooses a Winograd tile."""
        outputs, inputs, *kernel = self.weight_shape
        is_winograd = kernel == [3, 3] and self.strides == (1, 1) and max(outputs, inputs) > 8
        return is_winograd and is_static(self.result)


class ConvolutionDepthWise(Forward):
    """Any number of groups."""

    name = "ncnn.ConvolutionDepthWise"
    grouped = True


class Convolution3D(Forward):
    name = "ncnn.Convolution3D"
    spatial_rank = 3


class ConvolutionDepthWise3D(Forward):
    name = "ncnn.ConvolutionDepthWise3D"
    spatial_rank = 3
    grouped = True


class Transposed(Filter):
    """The pads crop the result."""

    output_padding: Annotated[tuple[int, ...], PerAxis(20, 19, 18)] = (0, 0)

    def infer(self) -> Attribute:
        require(self.filters is None, "needs a stored weight")
        _require_per_axis(self.spatial_rank, self.output_padding)
        return super().infer()

    def output_size(self, axis: int, size: Dim, kernel: int) -> Dim:
        full = (size - 1) * self.strides[axis] + (kernel - 1) * self.dilations[axis] + 1
        return full + self.output_padding[axis] - self.pads_begin[axis] - self.pads_end[axis]


class Deconvolution(Transposed):
    name = "ncnn.Deconvolution"


class DeconvolutionDepthWise(Transposed):
    name = "ncnn.DeconvolutionDepthWise"
    grouped = True


class Deconvolution3D(Transposed):
    name = "ncnn.Deconvolution3D"
    spatial_rank = 3


class DeconvolutionDepthWise3D(Transposed):
    name = "ncnn.DeconvolutionDepthWise3D"
    spatial_rank = 3
    grouped = True


PoolKind: TypeAlias = Literal["max", "average"]


class Pool(Layer):
    """Takes only whole windows. Without a kernel it pools each channel into one element."""

    spatial_rank: ClassVar[int]
    x: Value
    kind: Annotated[PoolKind, Id(0, PoolKind)]
    kernel: Annotated[tuple[int, ...], _KERNEL] = ()
    strides: Annotated[tuple[int, ...], PerAxis(22, 12, 2)] = ()
    pads_begin: Annotated[tuple[int, ...], PerAxis(23, 13, 3)] = ()
    pads_end: Annotated[tuple[int, ...], PerAxis(16, 15, 14)] = ()
    count_include_pad: Annotated[bool, Id(6)] = False

    def infer(self) -> Attribute:
        channels, *extent = floats(self.x, self.spatial_rank + 1)
        if not self.kernel:
            return blob([channels])
        window = self.kernel, self.strides, self.pads_begin, self.pads_end
        _require_per_axis(self.spatial_rank, *window)
        counts = (
            window_count(size, kernel, stride, 1, before + after)
            for size, kernel, stride, before, after in zip(extent, *window, strict=True)
        )
        return blob([channels, *counts])

    def implied_params(self) -> Params:
        return {4: not self.kernel, 5: 1}

    def outgrows_float16(self) -> bool:
        return self.kind == "average" and is_long_sum(self.kernel)  # a global one sums in float32


class Pooling(Pool):
    name = "ncnn.Pooling"
    spatial_rank = 2


class Pooling3D(Pool):
    name = "ncnn.Pooling3D"
    spatial_rank = 3


InterpMode: TypeAlias = Literal["nearest", "linear", "cubic"]


class Interp(Layer):
    """Resizes the last two axes. Nearest rounds down; the others sample at half pixels."""

    name = "ncnn.Interp"
    x: Value
    references: Sequence[Value] = ()
    """Extra inputs that are read only for their sizes, by the size expressions."""
    mode: Annotated[InterpMode, Id(0, InterpMode, first=1)] = "nearest"
    sizes: tuple[Dim, ...] = ()
    align_corners: Annotated[bool, Id(6)] = False

    def infer(self) -> Attribute:
        require(len(self.sizes) == 2, "needs a height and a width")
        self.implied_params()
        return blob([floats(self.x, 3)[0], *self.sizes])

    def implied_params(self) -> Params:
        if not any(isinstance(size, Sym) for size in self.sizes):
            require(not self.references, "has a reference that it does not need")
            return {3: int(self.sizes[0]), 4: int(self.sizes[1])}
        text = expressions.spell(self.sizes[::-1], size_names(self.operands))
        require_all_named(text, self.references)
        return {9: text}

    def needs(self) -> Iterator[Need]:
        if symbols(self.sizes):
            yield from expressions.needs(self.sizes)

    def outgrows_float16(self) -> bool:
        return True  # Vulkan's coordinates would be off by a quarter at 512


SampleMode: TypeAlias = Literal["linear", "nearest", "cubic"]
SamplePadding: TypeAlias = Literal["zeros", "border", "reflection"]


class GridSample(Layer):
    """In nearest mode it copies bits, and so serves as a gather, even of int32."""

    name = "ncnn.GridSample"
    x: Value
    grid: Value
    mode: Annotated[SampleMode, Id(0, SampleMode, first=1)] = "linear"
    padding_mode: Annotated[SamplePadding, Id(1, SamplePadding, first=1)] = "zeros"
    align_corners: Annotated[bool, Id(2)] = False
    planar: Annotated[bool, Id(3)] = False
    """Whether the grid has the coordinates on its first axis, not its last."""

    def infer(self) -> Attribute:
        dims = shape(self.x) if self.mode == "nearest" else floats(self.x)
        require(rank(self.x) in (3, 4), "needs a blob of rank 3 or 4")
        require(self.mode != "cubic" or len(dims) == 3, "samples cubically only in a plane")
        extent = list(floats(self.grid, len(dims)))
        coordinates = extent.pop(0 if self.planar else -1)
        unify(coordinates, len(extent), "the numbers of coordinates and of spatial axes")
        return blob([dims[0], *extent], dtype(self.x))
