"""Forms of `onnx` ops that OpenVINO's CPU kernels run faster than the usual ones."""

from typing import NamedTuple

from pycomp.dialects import ngraph, onnx
from pycomp.dialects.core import (
    FLOAT32,
    INT4,
    INT8,
    UINT4,
    Value,
    constant,
    dtype,
    is_static,
    product,
    rank,
    shape,
    sole_producer,
)
from pycomp.dialects.core.matching import constant_last
from pycomp.passes.analysis.storage import uniform
from pycomp.passes.decompose.transposed_convolution import convolution_by_phases, has_full_phases
from pycomp.passes.rewrite import RulePass, Rules

LANES = 8
FEWEST_ROWS = 16
FEWEST_WEIGHTS = 2**18

tune = Rules()


@tune
def without_unit_width(op: onnx.Conv, emit: onnx.Builder) -> Value | None:
    """The kernels are vectorized along the last axis, so one of size 1 halves their speed."""
    count = rank(op.input) - 2
    if count < 2 or op.auto_pad != "NOTSET" or op.windows()[-1][:2] != (1, 1):
        return None
    if shape(op.result)[-1] != 1 or op.pads[count - 1] or shape(op.result)[-2] == 1:
        return None
    narrower = op.but(
        input=emit.squeeze(op.input, -1),
        weight=emit.squeeze(op.weight, -1),
        strides=op.strides[:-1],
        dilations=op.dilations[:-1],
        pads=op.pads[: count - 1] + op.pads[count:-1],
    )
    return emit.unsqueeze(emit(narrower), -1)


@tune
def narrow_deconvolution(op: onnx.ConvTranspose, emit: onnx.Builder) -> Value | None:
    """The kernel is vectorized across output channels. A sub-pixel Conv has more of those."""
    is_narrow = op.group == 1 and int(shape(op.result)[1]) < LANES and max(op.strides) > 1
    return convolution_by_phases(op, emit) if is_narrow and has_full_phases(op) else None


@tune
def linear_as_convolution(
    op: onnx.Gelu | onnx.Relu | onnx.Swish, emit: onnx.Builder
) -> Value | None:
    """With an activation fused in, a large MatMul gets a slower kernel than a Convolution does."""
    if not is_static(op.result) or dtype(op.result) is not FLOAT32:
        return None
    if (layer := _linear_layer(op.input)) is None or (weights := constant(layer.weights)) is None:
        return None
    inputs, outputs = shape(layer.x)[-1], shape(op.result)[-1]
    rows = product(shape(op.result)[:-1])
    if rows < FEWEST_ROWS or weights.size < FEWEST_WEIGHTS:
        return None
    filters = layer.weights
    if not layer.is_transposed:  # OpenVINO repacks weights as it loads them anyway
        filters = emit(ngraph.Transpose(filters, emit.sizes([1, 0])))
    image = emit.transpose(emit.reshape(layer.x, [1, 1, rows, inputs]), (0, 3, 1, 2))
    filters = emit.reshape(filters, [outputs, inputs, 1, 1])
    sums = onnx.Conv(image, filters, layer.bias, strides=(1, 1), dilations=(1, 1), pads=(0,) * 4)
    activated = emit(op.but(input=emit(sums)))
    return emit.reshape(emit.transpose(activated, (0, 2, 3, 1)), shape(op.result))


@tune
def without_zero_points(op: onnx.DequantizeLinear, emit: onnx.Builder) -> Value | None:
    """Symmetric 4-bit weights as signed codes, whose kernel has a quarter less to do."""
    codes, zeros, middle = constant(op.x), onnx.weights(op.zero_point), -INT4.bounds[0]
    if codes is None or zeros is None or codes.dtype is not UINT4 or uniform(zeros) != middle:
        return None
    signed = (codes.astype(INT8) - middle).astype(INT4)
    return emit(op.but(x=emit.constant(signed), zero_point=None))


class _Linear(NamedTuple):
    x: Value
    weights: Value
    bias: Value | None
    is_transposed: bool


def _linear_layer(y: Value) -> _Linear | None:
    """The product with a matrix, plus a constant vector, that gives this value and no other."""
    if (reshape := sole_producer(y, onnx.Reshape)) and shape(reshape.data)[-1:] == shape(y)[-1:]:
        y = reshape.data
    if gemm := sole_producer(y, onnx.Gemm):
        is_plain = gemm.alpha == gemm.beta == 1 and not gemm.trans_a
        fits = gemm.c is None or _is_bias(gemm.c, y)
        return _Linear(gemm.a, gemm.b, gemm.c, gemm.trans_b) if is_plain and fits else None
    bias = None
    if add := sole_producer(y, onnx.Add):
        y, bias = constant_last(add)
    matmul = sole_producer(y, onnx.MatMul)
    if matmul is None or rank(matmul.b) != 2 or (bias and not _is_bias(bias, y)):
        return None
    return _Linear(matmul.a, matmul.b, bias, False)


def _is_bias(value: Value, y: Value) -> bool:
    return constant(value) is not None and shape(value) == shape(y)[-1:]


class TuneForNGraph(RulePass):
    """Use the forms of `onnx` ops that OpenVINO's CPU kernels run fastest."""

    name = "tune-for-ngraph"
    rules = tune
