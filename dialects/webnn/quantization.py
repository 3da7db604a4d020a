"""Between floats and scaled integers."""

from xdsl.ir import Attribute

from pycomp.dialects.core import (
    INT4,
    INT8,
    INT32,
    UINT4,
    UINT8,
    UINT32,
    Shape,
    Value,
    common_dtype,
    dtype,
    require,
)
from pycomp.dialects.core.dims import may_equal
from pycomp.dialects.webnn.base import FLOATS, WebNNOp, operand

__all__ = ["DequantizeLinear", "Quantization", "QuantizeLinear"]


_QUANTIZED = (INT4, UINT4, INT8, UINT8, INT32, UINT32)


class Quantization(WebNNOp):
    """Each element of `scale` and `zero_point` serves one block of the input."""

    input: Value
    scale: Value
    zero_point: Value

    def blocked_shape(self) -> Shape:
        shape = self.takes(self.input)
        blocks = self.takes(self.scale, FLOATS, len(shape))
        require(self.takes(self.zero_point, _QUANTIZED) == blocks, "needs a zero point per scale")
        require(
            all(may_equal(size % count, 0) for size, count in zip(shape, blocks, strict=True)),
            "the sizes of scale must divide those of the input",
        )
        return shape


class QuantizeLinear(Quantization):
    name = "webnn.quantizeLinear"

    def infer(self) -> Attribute:
        common_dtype(self.input, self.scale)
        return operand(dtype(self.zero_point), self.blocked_shape())


class DequantizeLinear(Quantization):
    name = "webnn.dequantizeLinear"

    def infer(self) -> Attribute:
        common_dtype(self.input, self.zero_point)
        return operand(dtype(self.scale), self.blocked_shape())
