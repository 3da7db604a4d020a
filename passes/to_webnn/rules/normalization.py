"""The normalizations that WebNN has."""

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import Value, product, rank, shape
from pycomp.passes.to_webnn.builder import Lowerer
from pycomp.passes.to_webnn.rules import lower


@lower
def batch_normalization(op: onnx.BatchNormalization, emit: Lowerer) -> Value:
    x = emit[op.input]
    x = x if rank(x) > 2 else emit.reshape(x, [*shape(x), 1])
    parameters = emit[op.mean], emit[op.variance], emit[op.scale], emit[op.bias]
    result = emit(webnn.BatchNormalization(x, *parameters, epsilon=op.epsilon))
    return emit.reshape(result, shape(op.result))


@lower
def instance_normalization(op: onnx.InstanceNormalization, emit: Lowerer) -> Value:
    x, dims = emit[op.input], shape(op.input)
    x = x if len(dims) == 4 else emit.reshape(x, [*dims[:2], 1, product(dims[2:])])
    result = emit(webnn.InstanceNormalization(x, emit[op.scale], emit[op.bias], op.epsilon))
    return emit.reshape(result, dims)


@lower
def layer_normalization(op: onnx.LayerNormalization, emit: Lowerer) -> Value:
    operands = emit[op.input], emit.optional(op.scale), emit.optional(op.bias)
    axes = tuple(range(op.axis, rank(op.input)))
    return emit(webnn.LayerNormalization(*operands, axes, op.epsilon))
