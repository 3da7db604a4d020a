"""The minimum input sizes that a model implies: each convolution and pool must fit one window."""

from collections.abc import Iterable

from xdsl.ir import Operation

from pycomp.dialects.core import shape
from pycomp.dialects.core.dims import symbols
from pycomp.dialects.core.least_sizes import LeastSizes, needed_for
from pycomp.dialects.onnx.convolution import Conv
from pycomp.dialects.onnx.pooling import Pool


def with_room_for_windows(least: LeastSizes, ops: Iterable[Operation]) -> dict[str, int]:
    """`least`, raised to what these ops need. Sizes that depend on two names give no bound."""
    raised = dict(least)
    counts = (dim for op in ops if isinstance(op, Conv | Pool) for dim in shape(op.result)[2:])
    for count in dict.fromkeys(counts):
        if len(symbols([count])) == 1:
            raised |= needed_for(count, raised) or {}
    return raised
