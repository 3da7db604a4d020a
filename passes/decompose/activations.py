"""Activation functions as arithmetic."""

import math

from pycomp.dialects import onnx
from pycomp.dialects.core import Value
from pycomp.passes.decompose import decompose


@decompose
def relu(op: onnx.Relu, emit: onnx.Builder) -> Value:
    return emit.max(op.input, 0)


@decompose
def leaky_relu(op: onnx.LeakyRelu, emit: onnx.Builder) -> Value:
    return emit(onnx.PRelu(op.input, emit.like(op.alpha, op.input)))


@decompose
def prelu(op: onnx.PRelu, emit: onnx.Builder) -> Value:
    return emit.where(emit.less(op.a, 0), emit.mul(op.a, op.b), op.a)


@decompose
def clip(op: onnx.Clip, emit: onnx.Builder) -> Value:
    x = op.input if op.min is None else emit.max(op.input, op.min)
    return x if op.max is None else emit.min(x, op.max)


@decompose
def elu(op: onnx.Elu, emit: onnx.Builder) -> Value:
    x = op.input
    return emit.where(emit.less(x, 0), emit.mul(emit(onnx.Expm1(x)), op.alpha), x)


@decompose
def selu(op: onnx.Selu, emit: onnx.Builder) -> Value:
    return emit.mul(emit(onnx.Elu(op.input, alpha=op.alpha)), op.gamma)


@decompose
def sigmoid(op: onnx.Sigmoid, emit: onnx.Builder) -> Value:
    return emit.div(1, emit.add(emit(onnx.Exp(emit(onnx.Neg(op.input)))), 1))


@decompose
def hard_sigmoid(op: onnx.HardSigmoid, emit: onnx.Builder) -> Value:
    return emit.clip(emit.add(emit.mul(op.input, op.alpha), op.beta), 0, 1)


@decompose
def hard_swish(op: onnx.HardSwish, emit: onnx.Builder) -> Value:
    return emit.mul(op.input, emit(onnx.HardSigmoid(op.input, alpha=1 / 6, beta=0.5)))


@decompose
def swish(op: onnx.Swish, emit: onnx.Builder) -> Value:
    x = op.input
    return emit.mul(x, emit(onnx.Sigmoid(x if op.alpha == 1 else emit.mul(x, op.alpha))))


@decompose
def gelu(op: onnx.Gelu, emit: onnx.Builder) -> Value:
    x = op.input
    if op.approximate == "none":
        erf = emit(onnx.Erf(emit.mul(x, math.sqrt(0.5))))
        return emit.mul(emit.mul(x, 0.5), emit.add(erf, 1))
    scale = 2 * math.sqrt(2 / math.pi)  # (1 + tanh(u)) / 2 is sigmoid(2u)
    slope = emit.add(emit.mul(emit.mul(x, x), 0.044715 * scale), scale)
    return emit.mul(x, emit(onnx.Sigmoid(emit.mul(x, slope))))


@decompose
def softplus(op: onnx.Softplus, emit: onnx.Builder) -> Value:
    decay = emit(onnx.Exp(emit(onnx.Neg(emit(onnx.Abs(op.input))))))
    return emit.add(emit(onnx.Relu(op.input)), emit(onnx.Log1p(decay)))


@decompose
def softsign(op: onnx.Softsign, emit: onnx.Builder) -> Value:
    return emit.div(op.input, emit.add(emit(onnx.Abs(op.input)), 1))


@decompose
def mish(op: onnx.Mish, emit: onnx.Builder) -> Value:
    return emit.mul(op.input, emit(onnx.Tanh(emit(onnx.Softplus(op.input)))))
