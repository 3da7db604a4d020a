"""Constants, and changes of element type or precision."""

from collections.abc import Iterator
from typing import Literal

from xdsl.ir import Attribute
from xdsl.traits import IsTerminator

from pycomp.dialects.core import (
    INT8,
    CastOp,
    ConstantOp,
    DType,
    Need,
    TensorData,
    Value,
    broadcast,
    dtype,
    require,
    shape,
    tensor,
    users,
)
from pycomp.dialects.ngraph.base import Layer, element, floating
from pycomp.dialects.ngraph.releases import V2025_4

__all__ = ["Const", "Convert", "FakeQuantize"]


class Const(Layer, ConstantOp, opset=1):
    """A tensor in the .bin file."""

    traits = ConstantOp.traits

    def infer(self) -> Attribute:
        return tensor(element(self.value.dtype), self.value.shape)

    def needs(self) -> Iterator[Need]:
        is_narrowed = self.value.dtype.bits == 64 and not self.value.size
        if is_narrowed and any(user.has_trait(IsTerminator) for user in users(self.result)):
            yield Need(V2025_4, "an empty result of 64 bits")


class Convert(Layer, CastOp, opset=1):
    """The same numbers in another element type."""

    data: Value
    destination_type: DType

    def infer(self) -> Attribute:
        element(dtype(self.data))
        return tensor(element(self.destination_type), shape(self.data))

    def converted(self, data: TensorData) -> TensorData | None:
        """Decline to fold the conversion of quantized weights.

        int8 filters always stay, since OpenVINO needs them to choose its integer kernels. Other
        8-bit and 4-bit constants stay unless they are small.
        """
        converted = super().converted(data)
        are_codes = data.dtype.is_integer and data.dtype.bits <= 8 and dtype(self.result).is_float
        if data.dtype is INT8 and len(data.shape) > 2:
            return None
        return None if converted and are_codes and not converted.is_small else converted


class FakeQuantize(Layer, opset=1):
    """Rounds to one of `levels` steps of the input range, and maps these to the output range."""

    data: Value
    input_low: Value
    input_high: Value
    output_low: Value
    output_high: Value
    levels: int
    auto_broadcast: Literal["numpy"] = "numpy"

    def infer(self) -> Attribute:
        require(self.levels > 1, "needs at least two levels")
        whole = broadcast(*map(shape, self.operands))
        require(whole == shape(self.data), "the ranges must broadcast to the data")
        return tensor(floating(*self.operands), whole)
