"""Keeping the runtime's recursion shallow.

ncnn computes a blob by recursing into the producer of each operand in turn, unless the operand is
there already. So an output that first asks for a few blobs along the way never recurses far.
"""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from pycomp.dialects import ncnn
from pycomp.dialects.core import FLOAT32, Emit, Value, dtype, program, size
from pycomp.dialects.ncnn import graph

MAX_DEPTH = 2000
"""A level takes about 200 bytes of stack, and a thread on iOS has 512 KB."""


class BoundDepth(ModulePass):
    """Make a very deep graph run in stages, so that the runtime's recursion fits a small stack."""

    name = "bound-ncnn-depth"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        stops, behind_a_stop = _stages(op)
        end, ports = program.body(op).last_op, program.outputs(op)
        if behind_a_stop.isdisjoint(port.value for port in ports):
            return
        assert end is not None
        emit, batches = Emit(end), graph.batch_sizes(op)

        def one_element(blob: Value) -> Value:
            batch = batches.get(blob, 1)
            flat = ncnn.Reshape(blob, (), (batch * size(blob),), None if batch == 1 else (batch, 1))
            return emit(ncnn.Crop(emit(flat), (), (0,), (0,), (1,)))

        staged = emit(ncnn.Noop(list(map(one_element, stops)), full_precision=True))
        end.operands = [
            emit.results(ncnn.Noop([staged, value], 2, full_precision=True))[1]
            if value in behind_a_stop
            else value
            for value in end.operands
        ]


def _stages(module: ModuleOp) -> tuple[list[Value], set[Value]]:
    """The blobs that end a stage, in order, and all that are computed from one."""
    stops: list[Value] = []
    behind_a_stop: set[Value] = set()
    depths: dict[Value, int] = {}
    for layer in graph.layers(module):
        # A blob with several readers will pass through a Split.
        below = (depths.get(each, 0) + (not each.has_one_use()) for each in layer.operands)
        depth = 1 + max(below, default=0)
        if not behind_a_stop.isdisjoint(layer.operands):
            behind_a_stop.update(layer.results)
        if depth >= MAX_DEPTH and dtype(layer.result) is FLOAT32:
            stops.append(layer.result)
            behind_a_stop.update(layer.results)
            depth = 0
        depths.update(dict.fromkeys(layer.results, depth))
    return stops, behind_a_stop
