"""Matrix products, attention and Fourier transforms."""

from xdsl.ir import Attribute

from pycomp.dialects.core import (
    BOOL,
    Shape,
    Value,
    broadcast,
    dtype,
    rank,
    require,
    shape,
    supported,
    tensor,
)
from pycomp.dialects.core.shapes import matmul_shape, unify
from pycomp.dialects.ngraph.base import Layer, axes_of, floating, numeric, require_scalars

__all__ = ["DFT", "IDFT", "FourierTransform", "MatMul", "ScaledDotProductAttention"]


def _transposed(dims: Shape) -> Shape:
    return dims[:-2] + dims[-2:][::-1]


class MatMul(Layer, opset=1):
    """numpy's `matmul`, of operands whose last two axes may be swapped first."""

    a: Value
    b: Value
    transpose_a: bool = False
    transpose_b: bool = False

    def infer(self) -> Attribute:
        a = _transposed(shape(self.a)) if self.transpose_a else shape(self.a)
        b = _transposed(shape(self.b)) if self.transpose_b else shape(self.b)
        dims = matmul_shape(a, b)
        supported(a[-1] != 0, "OpenVINO leaves a product over an empty axis undefined")
        return tensor(numeric(self.a, self.b), dims)


class ScaledDotProductAttention(Layer, opset=13):
    """softmax(scale * query @ key.T + mask) @ value. A boolean mask keeps where it is true."""

    query: Value
    key: Value
    value: Value
    mask: Value | None = None
    scale: Value | None = None
    causal: bool = False

    def infer(self) -> Attribute:
        require(min(map(rank, self.operands[:3])) > 2, "needs a batch axis")
        require(self.scale is None or self.mask is not None, "a scale needs a mask before it")
        require_scalars(self.scale)
        additive = None if self.mask is None or dtype(self.mask) is BOOL else self.mask
        type = floating(self.query, self.key, self.value, additive, self.scale)
        scores = matmul_shape(shape(self.query), _transposed(shape(self.key)))
        if self.mask is not None and rank(self.mask):
            require(not self.causal, "a causal attention ignores its mask")
            require(rank(self.mask) > 1, "a mask must be a scalar or have two axes or more")
            broadcast(scores, shape(self.mask))
        return tensor(type, matmul_shape(scores, shape(self.value)))


class FourierTransform(Layer):
    data: Value
    axes: Value

    def infer(self) -> Attribute:
        require(rank(self.data) > 1, "needs a signal axis and one of complex parts")
        unify(shape(self.data)[-1], 2, "the last size and the parts of a complex number")
        axes_of(self.axes, rank(self.data) - 1)
        return tensor(floating(self.data), shape(self.data))


class DFT(FourierTransform, opset=7):
    """The discrete Fourier transform. The last axis holds real and imaginary parts."""


class IDFT(FourierTransform, opset=7):
    """The inverse of `DFT`."""
