"""Valid graphs that OpenVINO's own rewrites and fusions get wrong."""

from pycomp.dialects import ngraph
from pycomp.dialects.core import Value, constant, producer, rank, shape, size, users
from pycomp.dialects.core.shapes import normalize_axis
from pycomp.passes.rewrite import RulePass, Rules
from pycomp.passes.to_ngraph.builder import Lowerer

faults = Rules()


@faults
def abs_of_vector(op: ngraph.Abs, emit: Lowerer) -> Value | None:
    """It is moved ahead of a Concat, as if of sizes, and the other readers then get it too."""
    (x,) = op.operands
    if rank(x) != 1:
        return None
    return emit.binary(ngraph.Maximum, x, emit(ngraph.Negative(x)))


@faults
def product_with_vector(op: ngraph.MatMul, emit: Lowerer) -> Value | None:
    """Folding a scale into a vector gives that more axes, and the model then fails to compile."""
    if rank(op.b) != 1:
        return None
    return emit.squeeze(emit(op.but(b=emit.unsqueeze(op.b, 1), transpose_b=False)), -1)


@faults
def reduction_before_channels(op: ngraph.Reduction, emit: Lowerer) -> Value | None:
    """At rank 3, a constant for each channel that is fused in is applied along the wrong axis."""
    if rank(op.data) != 3 or not _meets_constant_vector(op.result):
        return None
    listed = constant(op.axes)
    assert listed is not None
    axes = [normalize_axis(axis, 3) for axis in listed.array().flat]
    # The new axis is reduced too, or OpenVINO would take it out again.
    wider = op.but(data=emit.unsqueeze(op.data, 3), axes=emit.integers([*axes, 3]), keep_dims=True)
    return emit.squeeze(emit(wider), 3, *(() if op.keep_dims else axes))


def _meets_constant_vector(value: Value) -> bool:
    """Whether one is an operand in the chain of elementwise ops that could be fused."""
    while value.has_one_use() and len((op := users(value)[0]).results) == 1:
        others = [each for each in op.operands if each is not value]
        if shape(op.results[0]) != shape(value) or not all(map(_is_weight, others)):
            return False
        if any(size(each) != 1 for each in others):
            return True
        value = op.results[0]
    return False


def _is_weight(value: Value) -> bool:
    while op := producer(value, ngraph.Convert) or producer(value, ngraph.Reshape):
        value = op.data
    return constant(value) is not None


class AvoidNGraphFaults(RulePass):
    """Replace valid graphs that OpenVINO's own rewrites get wrong."""

    name = "avoid-ngraph-faults"
    rules = faults
