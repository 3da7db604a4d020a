"""Products, look-ups, attention and recurrence."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY
from typing import Annotated, ClassVar, Literal, TypeAlias

from xdsl.ir import Attribute, OpTraits
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect

from pycomp.dialects.core import INT8, INT32, DType, Need, Value, dtype, rank, require, shape
from pycomp.dialects.core.shapes import matmul_shape, unify, unify_shapes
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
from pycomp.dialects.ncnn.releases import JANUARY_2026, MAY_2025, OCTOBER_2026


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
        # ncnn's own tiles cut the rows, and one token then waits twice as long for its weights.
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


class RotaryEmbed(Layer):
    """Turns the pairs of [heads, positions, width] by angles of [positions, width / 2]."""

    name = "ncnn.RotaryEmbed"
    since = JANUARY_2026
    x: Value
    cos: Value
    sin: Value
    interleaved: Annotated[bool, Id(0)] = False
    """Whether neighbours are paired. Otherwise the first half is paired with the second."""

    def infer(self) -> Attribute:
        _, *plane = floats(self.x, 3)
        for angles in (self.cos, self.sin):
            positions, pairs = floats(angles, 2)
            unify_shapes((positions, 2 * pairs), plane, "the sizes of the angles' pairs and of x")
        return self.x.type


class SDPA(Layer):
    """Attention over [heads, positions, width]. Several heads may share a key and a value."""

    name = "ncnn.SDPA"
    since = JANUARY_2026
    query: Value
    key: Value
    value: Value
    mask: Value | None = None
    """Added to the scores. It may broadcast only over the heads."""
    scale: Annotated[float, Id(6)] = 1.0

    def infer(self) -> Attribute:
        heads, queries, width = floats(self.query, 3)
        key, value = floats(self.key, 3), floats(self.value, 3)
        groups, keys = unify_shapes(key[:2], value[:2], "the leading sizes of key and value")
        unify(width, key[2], "the widths of query and key")
        unify(heads % groups, 0, "the heads left over by the groups and 0")
        require(self.scale != 0, "the scale must not be 0")
        if self.mask is not None:
            *stack, rows, columns = floats(self.mask, 2, 3)
            keys = columns if self.caches() else keys
            unify_shapes((rows, columns), (queries, keys), "the mask's and the scores' sizes")
            if stack and stack != [1]:
                unify(stack[0], heads, "the mask's and the query's heads")
        return blob([heads, queries, value[2]])

    def implied_params(self) -> Params:
        return {5: self.mask is not None}


class CachedSDPA(SDPA):
    """An SDPA that takes only the new rows of its key and value, and keeps the earlier ones."""

    name = "ncnn.CachedSDPA"
    traits = OpTraits(lambda: (MemoryReadEffect(), MemoryWriteEffect()))
    _: KW_ONLY
    key_cache: str
    value_cache: str

    def layer_type(self) -> str:
        return "SDPA"

    def caches(self) -> tuple[str, ...]:
        return self.key_cache, self.value_cache

    def implied_params(self) -> Params:
        return super().implied_params() | {7: 1}


class Keep(Layer):
    """Passes a blob on, and gives it to the application too.

    Once that feeds it back, the runtime finds the blob there, and runs nothing to compute it.
    """

    name = "ncnn.Keep"
    x: Value
    cache: str

    def infer(self) -> Attribute:
        return self.x.type

    def layer_type(self) -> str:
        return "Split"


Direction: TypeAlias = Literal["forward", "reverse", "bidirectional"]


class Recurrent(Layer):
    """Runs over one [steps, inputs] sequence. Weights are [directions, gates * hidden, ...].

    Given first states of [directions, hidden], it also gives the last ones.
    """

    gates: ClassVar[int]
    bias_rows: ClassVar[int]
    state_count: ClassVar[int] = 1
    x: Value
    states: Sequence[Value]
    input_weight: Tagged
    bias: Tagged
    hidden_weight: Tagged
    direction: Annotated[Direction, Id(2, Direction)] = "forward"

    def infer(self) -> Sequence[Attribute]:
        steps, inputs = floats(self.x, 2)
        directions, hidden = 1 + (self.direction == "bidirectional"), self.hidden_weight.shape[-1]
        rows = directions, self.gates * hidden
        unify_shapes(self.input_weight.shape, (*rows, inputs), "the input weight's sizes")
        unify_shapes(self.hidden_weight.shape, (*rows, hidden), "the hidden weight's sizes")
        require_length(self.bias, directions * self.bias_rows * hidden, "the bias")
        require(len(self.states) in (0, self.state_count), f"takes {self.state_count} states")
        for state in self.states:
            unify_shapes(floats(state), (directions, hidden), "a state's sizes")
        return [blob([steps, directions * hidden]), *(state.type for state in self.states)]

    def implied_params(self) -> Params:
        return {0: self.hidden_weight.shape[-1], 1: self.input_weight.size}


class RNN(Recurrent):
    name = "ncnn.RNN"
    gates = bias_rows = 1


class GRU(Recurrent):
    """Gates are reset, update, new. The bias has the new gate's input and hidden parts apart."""

    name = "ncnn.GRU"
    gates, bias_rows = 3, 4


class LSTM(Recurrent):
    """Gates are input, forget, output, cell."""

    name = "ncnn.LSTM"
    gates = bias_rows = 4
    state_count = 2
