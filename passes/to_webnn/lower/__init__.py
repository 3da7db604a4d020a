"""ONNX ops as the WebNN operators that the specification gives their meaning.

What a browser makes of those is the business of `faults`. An op without a rule is decomposed.
"""

from collections.abc import Callable
from types import MappingProxyType

from xdsl.ir import Attribute

from pycomp.dialects import webnn
from pycomp.dialects.core import (
    BOOL,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT4,
    INT8,
    INT16,
    INT32,
    INT64,
    UINT4,
    UINT8,
    UINT16,
    UINT32,
    UINT64,
    DType,
    Unsupported,
    Value,
    dtype,
    shape,
)
from pycomp.passes.lowering import Lower
from pycomp.passes.rules import Rules
from pycomp.passes.to_webnn.builder import Builder

__all__ = ["Lowerer", "lower"]

lower = Rules(__name__)


class Lowerer(Lower, Builder):
    """Keeps to the data types that every browser computes in."""

    target = "webnn"
    element_types = MappingProxyType(
        {
            FLOAT16: FLOAT16,
            **dict.fromkeys([FLOAT32, FLOAT64], FLOAT32),
            **dict.fromkeys([INT4, INT8], INT8),
            **dict.fromkeys([BOOL, UINT4, UINT8], UINT8),
            **dict.fromkeys([INT16, UINT16, INT32, UINT32, INT64, UINT64], INT32),
        }
    )

    def convert(self, type: Attribute) -> Attribute:
        return webnn.operand(self.element_type(dtype(type)), shape(type))

    def must_hold(self, *values: Value) -> None:
        """Decline unless WebNN has tensors such as these."""
        for value in values:
            self.convert(value.type)

    def enter(self, source: Value, add_argument: Callable[[Attribute], Value]) -> Value:
        try:
            type = self.convert(source.type)
        except Unsupported:
            if source.uses:
                raise
            type = source.type  # it gets no port
        return add_argument(type)

    def leave(self, source: Value) -> Value:
        """int32 arithmetic wraps as uint32's does, so the cast gives back its upper half."""
        return self.cast(self[source], UINT32) if dtype(source) is UINT32 else self[source]

    def wrapped(self, x: Value, to: DType) -> Value:
        """The value as `to` holds it, in the type that stands for `to` and may have more bits."""
        stored = self.element_type(to)
        if to.is_integer and to.bits < stored.bits:
            shift, middle = 1 << (32 - to.bits), (to.kind == "uint") << (to.bits - 1)
            signed = self.div(self.mul(self.sub(self.cast(x, INT32), middle), shift), shift)
            x = self.add(signed, middle)
        return self.cast(x, stored)
