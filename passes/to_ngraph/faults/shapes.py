"""Shapes that OpenVINO works out wrongly."""

from pycomp.dialects import ngraph
from pycomp.dialects.core import Sym, Value, product, rank, shape
from pycomp.dialects.ngraph.base import integers
from pycomp.passes.lowering import Fault
from pycomp.passes.to_ngraph.shorthands import Builder


def _gains_axes_from_one_element(op: ngraph.Binary) -> bool:
    """The plugin moves such an op ahead of reshapes and gathers, with the element as a scalar."""
    a, b = shape(op.a), shape(op.b)
    return len(a) != len(b) and product(a if len(a) > len(b) else b) == 1


def at_one_rank(op: ngraph.Binary, emit: Builder) -> Value:
    a, b = (_with_rank(emit, x, rank(op.result)) for x in op.operands)
    return emit(op.but(a=a, b=b))


def _only_adds_axes(op: ngraph.Broadcast) -> bool:
    """With open sizes it becomes a product with 1, which then has the fault above."""
    return rank(op.result) > rank(op.data) and set(integers(op.shape) or ()) == {1}


def as_unsqueeze(op: ngraph.Broadcast, emit: Builder) -> Value:
    return _with_rank(emit, op.data, rank(op.result))


def _with_rank(emit: Builder, x: Value, count: int) -> Value:
    return emit.unsqueeze(x, *range(count - rank(x))) if rank(x) < count else x


def _divides_an_open_size(op: ngraph.SpaceToDepth | ngraph.DepthToSpace) -> bool:
    """OpenVINO writes "unbounded" as 2**63 - 1, which dividing turns into a real bound."""
    dims = shape(op.data)
    divided = dims[2:] if isinstance(op, ngraph.SpaceToDepth) else dims[1:2]
    return any(isinstance(dim, Sym) for dim in divided)


FAULTS = (
    Fault(
        ngraph.SpaceToDepth | ngraph.DepthToSpace,
        "gives the open size that this divides a bound, which overflows where it grows again",
        _divides_an_open_size,
    ),
    Fault(
        ngraph.Binary,
        "loses the axes that an operand of one element adds",
        _gains_axes_from_one_element,
        at_one_rank,
    ),
    Fault(ngraph.Broadcast, "loses the axes that a Broadcast adds", _only_adds_axes, as_unsqueeze),
)
