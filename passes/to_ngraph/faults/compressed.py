"""Quantised weights that the plugin keeps compressed in a kernel that cannot dequantise them."""

from pycomp.dialects import ngraph
from pycomp.dialects.core import Value, constant, dtype, producer, rank, shape, size
from pycomp.dialects.core.shapes import with_rank
from pycomp.passes.lowering import Fault
from pycomp.passes.to_ngraph.shorthands import Builder


def _varies_only_by_input(op: ngraph.MatMul) -> bool:
    """The kernel takes scales and zero points to have an entry for each output, or one in all."""
    weights, outputs_first = op.b, op.transpose_b
    if rank(weights) != 2:
        return False
    while isinstance(step := weights.owner, ngraph.Convert | ngraph.Reshape | ngraph.Transpose):
        weights, outputs_first = step.data, outputs_first != isinstance(step, ngraph.Transpose)
    codes, parameters = weights, []
    while arithmetic := producer(codes, ngraph.Multiply) or producer(codes, ngraph.Subtract):
        codes = arithmetic.a
        parameters.append(arithmetic.b)
    widened = producer(codes, ngraph.Convert)
    if not widened or constant(widened.data) is None or dtype(widened.data).bits > 8:
        return False
    axis = 0 if outputs_first else -1
    return any(
        size(each) != 1 and with_rank(shape(each), rank(weights))[axis] != shape(weights)[axis]
        for each in parameters
    )


def expanded_on_loading(op: ngraph.MatMul, emit: Builder) -> Value:
    return emit(op.but(b=emit.unfused(op.b)))


FAULTS = (
    Fault(
        ngraph.MatMul,
        "applies scales that vary along a product's inputs to its outputs",
        _varies_only_by_input,
        expanded_on_loading,
    ),
)
