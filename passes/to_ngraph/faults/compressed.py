"""Quantized weights that the plugin keeps compressed, but then dequantizes wrongly.

Its MatMul and Gather kernels assume a single scale and zero point, or separate ones for each output
column or table row.
"""

from pycomp.dialects import ngraph
from pycomp.dialects.core import Value, constant, dtype, producer, rank, shape, size
from pycomp.dialects.core.shapes import with_rank
from pycomp.passes.lowering import Fault
from pycomp.passes.to_ngraph.shorthands import Builder


def _shares_scales_along(matrix: Value, axis: int) -> bool:
    """Whether it is dequantized by several scales, but not by its own for each index of an axis."""
    if rank(matrix) != 2:
        return False
    weights, is_first = matrix, axis == 0
    while isinstance(step := weights.owner, ngraph.Convert | ngraph.Reshape | ngraph.Transpose):
        weights, is_first = step.data, is_first != isinstance(step, ngraph.Transpose)
    codes, parameters = weights, []
    while arithmetic := producer(codes, ngraph.Multiply) or producer(codes, ngraph.Subtract):
        codes = arithmetic.a
        parameters.append(arithmetic.b)
    widened = producer(codes, ngraph.Convert)
    if not widened or constant(widened.data) is None or dtype(widened.data).bits > 8:
        return False
    several = (with_rank(shape(each), rank(weights)) for each in parameters if size(each) != 1)
    return any(dims[0 if is_first else -1] != shape(matrix)[axis] for dims in several)


def with_expanded_weights(op: ngraph.MatMul, emit: Builder) -> Value:
    return emit(op.but(b=emit.unfused(op.b)))


def with_expanded_table(op: ngraph.Gather, emit: Builder) -> Value:
    return emit(op.but(data=emit.unfused(op.data)))


FAULTS = (
    Fault(
        ngraph.MatMul,
        "takes the scales of a product's weights to be one for each output",
        lambda op: _shares_scales_along(op.b, 0 if op.transpose_b else 1),
        with_expanded_weights,
    ),
    Fault(
        ngraph.Gather,
        "takes the scales of a table to be one for each row",
        lambda op: _shares_scales_along(op.data, 0),
        with_expanded_table,
    ),
)
