"""Activation functions."""

import math

from pycomp.dialects import ncnn, onnx
from pycomp.dialects.core import Value, rank, scalar, shape, size
from pycomp.passes.to_ncnn.builder import Lowerer, lower

_LAYERS: dict[type[onnx.Unary], type[ncnn.Pointwise]] = {
    onnx.Mish: ncnn.Mish,
    onnx.Relu: ncnn.ReLU,
    onnx.Sigmoid: ncnn.Sigmoid,
    onnx.Tanh: ncnn.TanH,
}
_BY_PLANES: dict[type[onnx.Unary], type[ncnn.ByPlanes]] = {
    onnx.Erf: ncnn.Erf,
    onnx.Exp: ncnn.Exp,
    onnx.Log: ncnn.Log,
}


@lower
def activation(op: onnx.Unary, emit: Lowerer) -> Value | None:
    x = emit[op.input]
    match op:
        case onnx.LeakyRelu():
            return emit(ncnn.ReLU(x, op.alpha))
        case onnx.Elu():
            return emit(ncnn.ELU(x, op.alpha))
        case onnx.Selu():
            return emit(ncnn.SELU(x, op.alpha, op.gamma))
        case onnx.HardSigmoid() if op.alpha > 0:
            return emit(ncnn.HardSigmoid(x, op.alpha, op.beta))
        case onnx.HardSwish():
            return emit(ncnn.HardSwish(x, 1 / 6, 0.5))
        case onnx.Swish(alpha=1):
            return emit(ncnn.Swish(x))
        case onnx.Gelu():
            return emit(ncnn.GELU(x, op.approximate == "tanh"))
    if type(op) in _BY_PLANES:
        return emit.by_planes(_BY_PLANES[type(op)], x)
    return emit(_LAYERS[type(op)](x)) if type(op) in _LAYERS else None


@lower
def softplus(op: onnx.Softplus, emit: Lowerer) -> Value:
    """The layer of that name overflows, and earlier releases skip BinaryOp's logaddexp."""
    x = emit[op.input]
    decay = emit.unary("exp", emit.unary("neg", emit.unary("abs", x)))
    total = emit.add(decay, 1)
    lost = emit.sub(decay, emit.sub(total, 1))  # in 16 bits, all of a small decay
    return emit.add(emit.add(emit.unary("log", total), lost), emit(ncnn.ReLU(x)))


@lower
def clip(op: onnx.Clip, emit: Lowerer) -> Value:
    x = emit[op.input]
    low = -math.inf if op.min is None else scalar(op.min)
    high = math.inf if op.max is None else scalar(op.max)
    if (low, high) == (0, math.inf):
        return emit(ncnn.ReLU(x))
    if low is not None and high is not None and -ncnn.FLT_MAX <= low <= high <= ncnn.FLT_MAX:
        return emit(ncnn.Clip(x, low, high))
    x = x if op.min is None else emit.binary("max", x, emit[op.min])
    return x if op.max is None else emit.binary("min", x, emit[op.max])


@lower
def prelu(op: onnx.PRelu, emit: Lowerer) -> Value:
    x, slope = emit.aligned(op.a, op.b)
    if (data := emit.data(slope)) is not None:
        if data.size == 1:
            return emit(ncnn.ReLU(x, data.array().item()))
        if size(slope) == shape(slope)[0] == shape(x)[0] and rank(x) < ncnn.MAX_RANK:
            return emit(ncnn.PReLU(x, data.reshape([data.size])))
    return emit.add(emit(ncnn.ReLU(x)), emit.mul(emit.binary("min", x, 0), slope))
