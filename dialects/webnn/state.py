"""Pseudo-ops for a decoder's state. The generated JavaScript implements them, not WebNN."""

from typing import NamedTuple, Self

from xdsl.dialects.builtin import DictionaryAttr, IntegerAttr, ModuleOp, StringAttr
from xdsl.ir import Attribute

from pycomp.dialects.core import (
    INT32,
    CompileError,
    Diagnostic,
    Dim,
    DType,
    Op,
    Shape,
    Value,
    dtype,
    require,
    shape,
)
from pycomp.dialects.webnn.base import operand

__all__ = ["ActualSize", "Decoding", "Keep", "Past", "Present", "Stateful"]

_DECODING = "webnn.decoding"


class Stateful(Op):
    """An op that becomes a hidden graph input or output, which the generated module binds."""


class ActualSize(Stateful):
    """`[size]` without padding, fed at each step. All other sizes include the padding tokens."""

    name = "webnn.actualSize"
    size: Dim

    def infer(self) -> Attribute:
        return operand(INT32, (1,))


class Past(Stateful):
    """What the last step left in a cache."""

    name = "webnn.past"
    cache: str
    data_type: DType
    dims: Shape

    def infer(self) -> Attribute:
        require(len(self.dims) == 4, "a cache is [batch, heads, tokens, size]")
        return operand(self.data_type, self.dims)


class Present(Stateful):
    """Returns its operand, and stores it in the cache for the next step."""

    name = "webnn.present"
    input: Value
    cache: str

    def infer(self) -> Attribute:
        return operand(dtype(self.input), shape(self.input))


class Keep(Stateful):
    """Returns its operand, which a separate graph computes once before the first step."""

    name = "webnn.keep"
    input: Value
    cache: str

    def infer(self) -> Attribute:
        return operand(dtype(self.input), shape(self.input))


class Decoding(NamedTuple):
    """How to step a decoder. It is an attribute of the module."""

    ids: str
    """The input that takes the new tokens."""
    total: str
    """The size that counts the old and the new tokens."""
    vocabulary: int
    causal: bool
    """Whether no token sees a later one, so that a prompt may be read in pieces."""
    mask: str | None = None
    positions: str | None = None
    max_tokens: int | None = None
    """How many tokens the model has positions for."""

    def record(self, module: ModuleOp) -> None:
        module.attributes[_DECODING] = DictionaryAttr(
            {
                key: StringAttr(value) if isinstance(value, str) else IntegerAttr(int(value), 64)
                for key, value in self._asdict().items()
                if value is not None
            }
        )

    @classmethod
    def of(cls, module: ModuleOp) -> Self | None:
        if (stated := module.attributes.get(_DECODING)) is None:
            return None
        entries = stated.data if isinstance(stated, DictionaryAttr) else {}
        values = {
            key: each.value.data if isinstance(each, IntegerAttr) else getattr(each, "data", None)
            for key, each in entries.items()
        }
        try:
            return cls(**values)  # type: ignore[arg-type]
        except TypeError:
            message = f"{_DECODING} must be a dictionary of {', '.join(cls._fields)}"
            raise CompileError(Diagnostic(message, code="invalid-ir")) from None
