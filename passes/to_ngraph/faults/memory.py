"""Layers that share their memory with an output, which the plugin swaps for the application's."""

from xdsl.dialects.func import ReturnOp

from pycomp.dialects import ngraph
from pycomp.dialects.core import BOOL, Op, dtype, producer, users
from pycomp.passes.lowering import Fault
from pycomp.passes.to_ngraph.faults.fusions import keep_apart

_View = ngraph.Reshape | ngraph.Squeeze | ngraph.Unsqueeze


def _is_output_of_transposed_memory(op: _View) -> bool:
    """A Transpose before a convolution becomes a view too, and goes on reading the old memory."""
    if dtype(op.result) is BOOL or not any(isinstance(u, ReturnOp) for u in users(op.result)):
        return False
    source = op.data
    while isinstance(view := producer(source, Op), _View):
        source = view.data
    readers = users(source)
    for reader in readers:
        if isinstance(reader, _View):
            readers += users(reader.result)
    return any(isinstance(reader, ngraph.Transpose) for reader in readers)


FAULTS = (
    Fault(
        _View,
        "transposes stale memory if the same value is reshaped into an output",
        _is_output_of_transposed_memory,
        keep_apart,
    ),
)
