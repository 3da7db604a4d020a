"""Activations with parameters, in the forms that the plugin fuses into the layer before."""

import math

from pycomp.dialects import ngraph, onnx
from pycomp.dialects.core import Value, dtype, rank, scalar, shape
from pycomp.dialects.core.shapes import with_rank
from pycomp.passes.to_ngraph.builder import Lowerer
from pycomp.passes.to_ngraph.rules import lower


@lower
def clip(op: onnx.Clip, emit: Lowerer) -> Value | None:
    low = -math.inf if op.min is None else scalar(op.min)
    high = math.inf if op.max is None else scalar(op.max)
    if low is None or high is None or not dtype(op.input).is_float:
        return None
    if not -math.inf < low <= high < math.inf:  # Clamp would make infinities finite
        return None
    return emit(ngraph.Clamp(emit[op.input], low, high))


@lower
def leaky_relu(op: onnx.LeakyRelu, emit: Lowerer) -> Value:
    x = emit[op.input]
    return emit(ngraph.PReLU(x, emit.like(op.alpha, x)))


@lower
def prelu(op: onnx.PRelu, emit: Lowerer) -> Value:
    slope = emit.reshape(emit[op.b], with_rank(shape(op.b), rank(op.a)))
    return emit(ngraph.PReLU(emit[op.a], slope))


@lower
def elu(op: onnx.Elu, emit: Lowerer) -> Value:
    return emit(ngraph.Elu(emit[op.input], op.alpha))


@lower
def gelu(op: onnx.Gelu, emit: Lowerer) -> Value:
    return emit(ngraph.Gelu(emit[op.input], "TANH" if op.approximate == "tanh" else "ERF"))


@lower
def swish(op: onnx.Swish, emit: Lowerer) -> Value:
    x = emit[op.input]
    return emit(ngraph.Swish(x, None if op.alpha == 1 else emit.like(op.alpha, x)))


@lower
def softmax(op: onnx.Softmax, emit: Lowerer) -> Value:
    return emit(ngraph.SoftMax(emit[op.input], op.axis))


@lower
def log_softmax(op: onnx.LogSoftmax, emit: Lowerer) -> Value:
    return emit(ngraph.LogSoftmax(emit[op.input], op.axis))
