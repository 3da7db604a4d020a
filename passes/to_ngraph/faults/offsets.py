"""The plugin makes `(x + shift) * scale` into `x * scale + shift * scale`."""

from pycomp.dialects import ngraph
from pycomp.dialects.core import Value, constant, dtype, producer
from pycomp.dialects.core.matching import constant_last
from pycomp.passes.lowering import Fault
from pycomp.passes.optimize.fuse.rounding import MOST_CANCELLATION
from pycomp.passes.to_ngraph.shorthands import Builder


def _scales_a_large_shift(op: ngraph.Multiply | ngraph.Divide) -> bool:
    x, scale = constant_last(op)
    while negation := producer(x, ngraph.Negative):  # to the plugin, one more scale
        x = negation.data
    shifted = producer(x, ngraph.Add) or producer(x, ngraph.Subtract)
    if shifted is None or constant(scale) is None or not dtype(x).is_float:
        return False
    shifts = filter(None, map(constant, shifted.operands))
    return any(max(map(abs, shift.extremes())) > MOST_CANCELLATION for shift in shifts)


def shift_first(op: ngraph.Multiply | ngraph.Divide, emit: Builder) -> Value:
    a, b = (x if constant(x) else emit.unfused(x) for x in op.operands)
    return emit(op.but(a=a, b=b))


FAULTS = (
    Fault(
        ngraph.Multiply | ngraph.Divide,
        "scales before it subtracts a large offset, which then cancels most bits",
        _scales_a_large_shift,
        shift_first,
    ),
)
