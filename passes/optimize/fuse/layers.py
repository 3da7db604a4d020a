"""Folding neighbouring ops into matrix products, normalizations and lookup tables."""

from typing import NamedTuple

import numpy as np

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    Array,
    TensorData,
    Value,
    constant,
    dtype,
    is_static,
    producer,
    rank,
    shape,
    size,
    sole_producer,
)
from pycomp.dialects.core.matching import constant_last
from pycomp.dialects.core.shapes import with_rank
from pycomp.passes.optimize.fuse import absorb
from pycomp.passes.optimize.fuse.affine import (
    Scaling,
    affine,
    bias_of,
    own_weight,
    variable,
    vector,
)
from pycomp.passes.optimize.fuse.rounding import cancels_exactly, moves_rounding

_LARGEST_TABLE = 1 << 18
"""Folding computes on a whole table at once."""


class _Linear(NamedTuple):
    """`x @ weight + bias`, as a Gemm or as a MatMul and perhaps an Add."""

    product: onnx.Gemm | onnx.MatMul
    weight: TensorData
    bias: Array

    @property
    def is_transposed(self) -> bool:
        return isinstance(self.product, onnx.Gemm) and self.product.trans_b

    def matrix(self) -> TensorData:
        return self.weight.transpose((1, 0)) if self.is_transposed else self.weight

    def emit(self, emit: onnx.Builder) -> Value:
        op, weight = self.product, emit.constant(self.weight)
        bias = vector(emit, self.bias, self.weight.shape[not self.is_transposed], weight)
        if isinstance(op, onnx.Gemm):
            return emit(op.but(b=weight, c=bias))
        y = emit.matmul(op.a, weight)
        return y if bias is None else emit.add(y, bias)


def _product(op: onnx.Gemm | onnx.MatMul) -> _Linear | None:
    weight, bias = own_weight(op.b), bias_of(op.c if isinstance(op, onnx.Gemm) else None)
    if weight is None or rank(op.b) != 2 or bias is None or (bias.ndim == 2 and len(bias) != 1):
        return None
    is_plain = isinstance(op, onnx.MatMul) or op.alpha == op.beta == 1
    return _Linear(op, weight, bias.reshape(-1)) if is_plain else None


def _linear(value: Value) -> _Linear | None:
    """The linear layer that produces this value, if nothing else uses its results."""
    op = sole_producer(value, onnx.OnnxOp)
    if isinstance(op, onnx.Gemm | onnx.MatMul):
        return _product(op)
    if not isinstance(op, onnx.Add) or not (product := sole_producer(variable(op), onnx.MatMul)):
        return None
    found, layer = affine(op, rank(value) - 1), _product(product)
    return layer._replace(bias=found.shift) if found and layer else None


@absorb
@moves_rounding
def scaling_after_product(op: Scaling, emit: onnx.Builder) -> Value | None:
    if isinstance(op, onnx.Add) and producer(variable(op), onnx.MatMul):
        return None  # that is how a MatMul has its bias
    if not (layer := _linear(variable(op))) or not (found := affine(op, rank(op.result) - 1)):
        return None
    if found.scales and cancels_exactly(layer.bias, variable(op)):
        return None
    factors = found.scale[:, None] if layer.is_transposed else found.scale
    weight = layer.weight * factors if found.scales else layer.weight
    return layer._replace(weight=weight, bias=layer.bias * found.scale + found.shift).emit(emit)


@absorb
@moves_rounding
def product_after_product(op: onnx.Gemm | onnx.MatMul, emit: onnx.Builder) -> Value | None:
    """Two products in a row are one, which is cheaper unless the first is a bottleneck."""
    if isinstance(op, onnx.Gemm) and op.trans_a:
        return None
    if not (first := _linear(op.a)) or not (second := _product(op)):
        return None
    inner, outer = first.matrix(), second.matrix()
    if inner.shape[0] * outer.shape[1] >= inner.size + outer.size:
        return None
    weight = (inner @ outer).transpose((1, 0)) if first.is_transposed else inner @ outer
    bias = np.broadcast_to(first.bias, len(matrix := outer.array())) @ matrix + second.bias
    return first._replace(weight=weight, bias=bias).emit(emit)


@absorb
def scale_of_attention(op: onnx.Attention, emit: onnx.Builder) -> Value | None:
    """Fold the scale into the queries' projection, across the ops that split it into heads."""
    x, moves = op.q, []
    while isinstance(move := sole_producer(x, onnx.OnnxOp), onnx.Reshape | onnx.Transpose):
        x = move.data
        moves.append(move)
    if not 0 < op.scale < 1 or not (layer := _linear(x)) or cancels_exactly(layer.bias, x):
        return None
    x = layer._replace(weight=layer.weight * op.scale, bias=layer.bias * op.scale).emit(emit)
    for move in reversed(moves):
        x = emit(move.but(data=x))
    return emit(op.but(q=x, scale=1.0))


@absorb
def parameters_of_normalization(op: onnx.Mul | onnx.Add, emit: onnx.Builder) -> Value | None:
    x, parameter = constant_last(op)
    norm = sole_producer(x, onnx.OnnxOp)
    if not isinstance(norm, onnx.LayerNormalization | onnx.RMSNormalization):
        return None
    covered = shape(x)[norm.axis :]
    if not constant(parameter) or with_rank(shape(parameter), rank(x)) != with_rank(
        covered, rank(x)
    ):
        return None
    if isinstance(op, onnx.Mul) and len(norm.operands) == 1:
        return emit(norm.but(scale=emit.reshape(parameter, covered)))
    if isinstance(op, onnx.Add) and isinstance(norm, onnx.LayerNormalization) and not norm.bias:
        return emit(norm.but(bias=emit.reshape(parameter, covered)))
    return None


@absorb
@moves_rounding
def scaling_after_normalization(op: Scaling, emit: onnx.Builder) -> Value | None:
    norm = sole_producer(variable(op), onnx.OnnxOp)
    if not isinstance(
        norm, onnx.BatchNormalization | onnx.InstanceNormalization | onnx.GroupNormalization
    ):
        return None
    found, scale, bias = affine(op, 1), bias_of(norm.scale), bias_of(norm.bias)
    if found is None or scale is None or bias is None:
        return None
    scale, bias = scale * found.scale, bias * found.scale + found.shift
    return emit(norm.but(scale=emit.like(scale, norm.input), bias=emit.like(bias, norm.input)))


@absorb
def arithmetic_on_table(op: onnx.Elementwise, emit: onnx.Builder) -> Value | None:
    """`f(table[ids])` as `f(table)[ids]`, if the table is smaller than the rows looked up."""
    variables = [operand for operand in op.operands if constant(operand) is None]
    lookup = sole_producer(variables[0], onnx.Gather) if len(variables) == 1 else None
    if lookup is None or lookup.axis != 0 or lookup.result.type != op.result.type:
        return None
    table, count = constant(lookup.data), rank(lookup.indices)
    if table is None or not lookup.data.has_one_use() or not is_static(op.result):
        return None
    if not dtype(op.result).is_float or table.size > min(size(op.result), _LARGEST_TABLE):
        return None
    operands = {}
    for field in op.operand_fields:
        if (operand := getattr(op, field.name)) is lookup.result:
            operands[field.name] = lookup.data
        elif operand is not None and rank(operand):
            dims = with_rank(shape(operand), rank(op.result))
            if any(dim != 1 for dim in dims[:count]):
                return None
            operands[field.name] = emit.reshape(operand, dims[count:])
    rows = emit(op.but(**operands))
    return emit.gather(rows, lookup.indices) if constant(rows) else None
