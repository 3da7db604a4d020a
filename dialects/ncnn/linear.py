"""Matrix products and embedding lookups."""

from collections.abc import Iterable, Iterator
from typing import Annotated, ClassVar

from xdsl.ir import Attribute

from pycomp.dialects.core import INT8, INT32, DType, Need, Value, dtype, rank, require, shape
from pycomp.dialects.core.shapes import matmul_shape, unify
from pycomp.dialects.ncnn.base import (
    NO_VULKAN,
    Activated,
    Id,
    Layer,
    OptionalRaw,
    OptionalTagged,
    Params,
    Raw,
    Stored,
    Tagged,
    Weighted,
    blob,
    floats,
    require_length,
)
from pycomp.dialects.ncnn.releases import MAY_2025, OCTOBER_2026


class Gemm(Weighted):
    """A matrix times a stored one, plus a bias for each column.

    With a `weight_scale` it quantizes each row of `x` and computes in int8; the real weights are
    `weight / weight_scale`.
    """

    name = "ncnn.Gemm"
    IN_INT8: ClassVar[Need] = Need(MAY_2025, "Gemm in int8")
    x: Value
    weight: Tagged
    bias: OptionalTagged = None
    weight_scale: OptionalRaw = None
    transpose_x: Annotated[bool, Id(2)] = False
    transpose_weight: Annotated[bool, Id(3)] = False
    transpose_result: Annotated[bool, Id(14)] = False
    rows_as_channels: Annotated[bool, Id(11)] = False
    """Gives [rows, 1, columns]. The operand may always have that form."""

    @property
    def inner_and_columns(self) -> tuple[int, ...]:
        return self.weight.shape[:: -1 if self.transpose_weight else 1]

    def infer(self) -> Attribute:
        require(len(self.weight.shape) == 2, "the weight must be a matrix")
        rows, *between, inner = floats(self.x, 2, 3)[:: -1 if self.transpose_x else 1]
        require(between in ([], [1]), "needs a matrix")
        depth, columns = self.inner_and_columns
        unify(inner, depth, "the inner sizes")
        require_length(self.bias, columns, "the bias")
        require_length(self.weight_scale, 1, "the weight's scale")
        quantized = self.weight.dtype is INT8
        require(quantized == (self.weight_scale is not None), "an int8 weight goes with a scale")
        dims = (rows, 1, columns) if self.rows_as_channels else (rows, columns)
        return blob(dims[:: -1 if self.transpose_result else 1])

    def weight_types(self) -> tuple[DType, ...]:
        return *super().weight_types(), INT8

    def implied_params(self) -> Params:
        inner, columns = self.inner_and_columns
        absent, per_column = -1, 4
        stored: Params = {5: 1, 6: 1, 8: columns, 9: inner, 10: per_column if self.bias else absent}
        return stored | ({18: 2} if self.weight_scale else {})

    def needs(self) -> Iterator[Need]:
        if self.weight_scale:
            yield self.IN_INT8

    def disabled_features(self) -> int:
        """The int8 shader does not compile, which ends the process."""
        return super().disabled_features() | (NO_VULKAN if self.weight_scale else 0)


class BlockGemm(Layer):
    """A matrix times the transpose of `weight / weight_scales`, in int8.

    There is a scale for each `block` weights of a row, and the kernel rounds `x` in such blocks.
    """

    name = "ncnn.BlockGemm"
    since = OCTOBER_2026
    BLOCKS: ClassVar[tuple[int, ...]] = (32, 64, 128)
    TILE_ROWS: ClassVar[int] = 64
    x: Value
    weight: Tagged
    weight_scales: Raw
    block: int

    def infer(self) -> Attribute:
        require(len(self.weight.shape) == 2, "the weight must be a matrix")
        require(self.block in self.BLOCKS, f"the block must be one of {self.BLOCKS}")
        (rows, inner), (columns, depth) = floats(self.x, 2), self.weight.shape
        unify(inner, depth, "the inner sizes")
        require_length(self.weight_scales, columns * -(-depth // self.block), "the scales")
        return blob([rows, columns])

    def layer_type(self) -> str:
        return "Gemm"

    def weight_types(self) -> tuple[DType, ...]:
        return (INT8,)

    def arrays(self) -> Iterable[Stored]:
        """Unlike other weights in int8, these have no tag."""
        return (each._replace(tagged=False) for each in super().arrays())

    def implied_params(self) -> Params:
        (columns, inner), eight_bits = self.weight.shape, 800
        stored: Params = {3: 1, 5: 1, 6: 1, 8: columns, 9: inner, 10: -1}
        # ncnn's default tiles split the weight's rows, which halves the speed for a single token.
        tiles: Params = {21: self.TILE_ROWS, 22: inner}
        return stored | tiles | {18: eight_bits + self.BLOCKS.index(self.block)}


class InnerProduct(Activated):
    """A stored [outputs, inputs] matrix times a vector."""

    name = "ncnn.InnerProduct"
    x: Value
    weight: Tagged
    bias: OptionalRaw = None

    def infer(self) -> Attribute:
        require(len(self.weight.shape) == 2, "the weight must be a matrix")
        outputs, inputs = self.weight.shape
        unify(floats(self.x, 1)[0], inputs, "the inner sizes")
        require_length(self.bias, outputs, "the bias")
        return blob([outputs])

    def implied_params(self) -> Params:
        return {0: self.weight.shape[0], 1: self.bias is not None, 2: self.weight.size}


class MatMul(Layer):
    name = "ncnn.MatMul"
    a: Value
    b: Value
    transpose_b: Annotated[bool, Id(0)] = False

    def infer(self) -> Attribute:
        a = floats(self.a, 2, 3, 4)
        *stack, rows, columns = floats(self.b, len(a))
        b = (*stack, columns, rows) if self.transpose_b else (*stack, rows, columns)
        return blob(matmul_shape(a, b))


class Embed(Weighted):
    """Rows of a stored table. Indices are clamped to it."""

    name = "ncnn.Embed"
    indices: Value
    weight: Tagged

    def infer(self) -> Attribute:
        require(dtype(self.indices) is INT32 and rank(self.indices) == 1, "needs an int32 vector")
        require(len(self.weight.shape) == 2, "the weight must be a matrix")
        return blob([*shape(self.indices), self.weight.shape[1]])

    def implied_params(self) -> Params:
        rows, width = self.weight.shape
        return {0: width, 1: rows, 2: 0, 3: self.weight.size}
