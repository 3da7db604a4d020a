"""What all layers share: blobs, param ids, and how weights lie in the `.bin`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, TypeAlias, get_args

from xdsl.dialects.builtin import BoolAttr
from xdsl.ir import Attribute

from pycomp.dialects.core import (
    FLOAT16,
    FLOAT32,
    UINT8,
    Dim,
    DType,
    ReleasedOp,
    Shape,
    TensorData,
    Value,
    describe,
    dtype,
    product,
    require,
    shape,
    supported,
    tensor,
)

MAX_RANK = 4
FLT_MAX = float(FLOAT32.bounds[1])

Param: TypeAlias = int | float | str | tuple[int, ...] | tuple[float, ...]
Params: TypeAlias = dict[int, Param]


@dataclass(frozen=True, eq=False)  # or `Annotated` would mix up equal words in another order
class Id:
    """The id of an attribute in the `.param` file. A tuple is written as an array."""

    number: int
    names: Any = None
    """For an attribute that is one of several words: their `Literal`, in the order of the codes."""
    first: int = 0
    """The code of the first word."""

    def params(self, value: Any) -> Params:
        code = get_args(self.names).index(value) + self.first if self.names else value
        return {self.number: code}


@dataclass(frozen=True)
class PerAxis:
    """The param ids of a per-axis attribute. Its values align with the last axes."""

    depth: int
    height: int
    width: int

    def params(self, values: Sequence[int]) -> Params:
        return dict(zip((self.width, self.height, self.depth), reversed(values), strict=False))


class Stored(NamedTuple):
    """An array of the `.bin`."""

    data: TensorData
    tagged: bool
    """Whether a tag before it says how it is encoded. Otherwise floats are float32."""
    codebook: TensorData | None = None


TAGGED = "is an array of the .bin, with a tag that says how it is encoded"
RAW = "is an array of the .bin, in bare float32"
Tagged: TypeAlias = Annotated[TensorData, TAGGED]
Raw: TypeAlias = Annotated[TensorData, RAW]
OptionalTagged: TypeAlias = Annotated[TensorData | None, TAGGED]
OptionalRaw: TypeAlias = Annotated[TensorData | None, RAW]


_NO_FLOAT16, _NO_BFLOAT16, NO_VULKAN, NO_WINOGRAD = 0b11, 0b100, 0b10000, 0b1000000
"""Bits of param 31, the feature mask. A GPU has one precision per net, so float32 needs the CPU."""
_NO_FLOAT16_ARITHMETIC = 0b1
_KEYWORD_ONLY = ("full_precision", "direct", "codebook", "activation", "activation_params")


class Layer(ReleasedOp):
    """An op that is one line of the `.param`. Its weights are stored in the order of its fields."""

    param_fields: ClassVar[dict[str, Id | PerAxis]] = {}
    weight_fields: ClassVar[dict[str, str]] = {}
    _: KW_ONLY
    full_precision: bool = False
    """Keeps the layer in float32 where the runtime is set to use 16 bits."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.fields = dict(sorted(cls.fields.items(), key=lambda item: item[0] in _KEYWORD_ONLY))
        marks = [(name, mark) for name, field in cls.fields.items() for mark in field.metadata]
        cls.param_fields = {name: mark for name, mark in marks if isinstance(mark, Id | PerAxis)}
        cls.weight_fields = {name: mark for name, mark in marks if mark in (TAGGED, RAW)}

    def keep_full_precision(self) -> None:
        self.properties["full_precision"] = BoolAttr.from_bool(True)

    def layer_type(self) -> str:
        """What the `.param` calls it."""
        return self.name.removeprefix("ncnn.")

    def caches(self) -> tuple[str, ...]:
        """The names of the layer's caches.

        Each adds an opaque input blob and output blob. The application feeds each step's output to
        the next step.
        """
        return ()

    def params(self) -> Params:
        """The line's `id=value` pairs."""
        found: Params = {}
        for name, ids in self.param_fields.items():
            if (value := getattr(self, name)) is not None:
                found |= ids.params(value)
        if features := self.disabled_features():
            found[31] = features
        return found | self.implied_params()

    def disabled_features(self) -> int:
        if self.full_precision:
            return _NO_FLOAT16 | _NO_BFLOAT16 | NO_VULKAN
        return _NO_FLOAT16_ARITHMETIC if self.outgrows_float16() else 0

    def outgrows_float16(self) -> bool:
        """Whether its kernel's own sums or coordinates need float32, though its blobs do not."""
        return False

    def implied_params(self) -> Params:
        """The params that follow from operands and weights, such as their counts."""
        return {}

    def arrays(self) -> Iterable[Stored]:
        """What the layer reads from the `.bin`."""
        return self._weights()

    def _weights(self) -> Iterator[Stored]:
        for name, mark in self.weight_fields.items():
            if (data := getattr(self, name)) is not None:
                yield Stored(data, mark == TAGGED, self.codebook_of(name))

    def codebook_of(self, field: str) -> TensorData | None:
        return None

    def _inferred(self) -> Sequence[Attribute]:
        for data, tagged, codebook in self._weights():
            if codebook is not None:
                require(data.dtype is UINT8, "weights with a codebook must be uint8")
                require(codebook.shape == (256,), "a codebook must have 256 entries")
            else:
                allowed = self.weight_types() if tagged else (FLOAT32, FLOAT16)
                require(data.dtype in allowed, f"cannot hold weights of {data.dtype}")
        return super()._inferred()

    def weight_types(self) -> tuple[DType, ...]:
        return FLOAT32, FLOAT16


class Weighted(Layer):
    """A layer with a large array called `weight`."""

    _: KW_ONLY
    codebook: TensorData | None = None
    """The 256 numbers that a uint8 `weight` stands for. The runtime expands it while loading."""

    def codebook_of(self, field: str) -> TensorData | None:
        return self.codebook if field == "weight" else None


Activation: TypeAlias = Literal["none", "relu", "leaky", "clip", "sigmoid", "mish", "hardswish"]
_ACTIVATION_ARITY = {"leaky": 1, "clip": 2, "hardswish": 2}


class Activated(Weighted):
    """A layer that can apply an activation to its result."""

    _: KW_ONLY
    activation: Annotated[Activation, Id(9, Activation)] = "none"
    activation_params: Annotated[tuple[float, ...] | None, Id(10)] = None

    def _inferred(self) -> Sequence[Attribute]:
        count = _ACTIVATION_ARITY.get(self.activation, 0)
        given = len(self.activation_params or ())
        require(given == count, f"the activation {self.activation} takes {count} params")
        return super()._inferred()


def blob(dims: Sequence[Dim], element: DType = FLOAT32) -> Attribute:
    """The type of a blob. That of a batched blob is the type of one sample."""
    supported(0 not in dims, "ncnn has no empty tensors")
    require(1 <= len(dims) <= MAX_RANK, f"a blob has 1 to {MAX_RANK} axes, not {len(dims)}")
    return tensor(element, dims)


def floats(value: Value, *ranks: int) -> Shape:
    """The shape of an operand that must hold floats, and have one of these ranks if any."""
    dims = shape(value)
    if dtype(value) is not FLOAT32 or (ranks and len(dims) not in ranks):
        of_rank = f" of rank {' or '.join(map(str, ranks))}" if ranks else ""
        require(False, f"needs a float32 blob{of_rank}, not {describe(value)}")
    return dims


def require_length(data: TensorData | None, length: Dim, what: str) -> None:
    if data is not None and data.size != length:
        require(False, f"{what} must have {length} elements, not {data.size}")


def blob_shape(dims: Shape) -> Shape:
    """A row-major view with a rank that blobs can have."""
    extra = max(len(dims) - MAX_RANK, 0)
    return (product(dims[: extra + 1]), *dims[extra + 1 :])


def size_params(dims: Sequence[int]) -> Params:
    """Sizes as Input, MemoryData and Reshape spell them."""
    ids = (0, 1, 11, 2) if len(dims) == MAX_RANK else (0, 1, 2)
    return dict(zip(ids, reversed(dims), strict=False))
