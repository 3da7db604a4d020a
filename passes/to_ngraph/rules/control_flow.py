"""Branches and loops, which OpenVINO runs natively."""

from pycomp.dialects import ngraph, onnx
from pycomp.dialects.core import BOOL, Value, shape
from pycomp.dialects.onnx.builder import END
from pycomp.passes.to_ngraph.builder import Lowerer
from pycomp.passes.to_ngraph.rules import lower


@lower
def branch(op: onnx.If, emit: Lowerer) -> list[Value]:
    then, otherwise = (emit.region(each, ngraph.Result) for each in op.regions)
    return emit.sized(ngraph.If(emit[op.condition], then, otherwise))


@lower
def loop(op: onnx.Loop, emit: Lowerer) -> list[Value]:
    body = emit.region(op.body, ngraph.Result)
    end, condition, carried = body.block.last_op, body.block.args[1], len(op.initial) + 1
    assert body.block.first_op is not None and end is not None
    emit.move_to(body.block.first_op)  # the body runs only while the condition is true
    holds = emit.reshape(emit.constant(True, BOOL), shape(condition))
    condition.replace_all_uses_with(holds)
    body.block.erase_arg(condition)
    emit.move_to(end)
    end.operands = [
        *end.operands[:carried],
        *(emit.unsqueeze(v, 0) for v in end.operands[carried:]),
    ]
    emit.move_to(op)
    initial = [emit[value] for value in op.initial]
    return emit.sized(ngraph.Loop(_trip_count(emit, op), emit[op.condition], initial, body))


def _trip_count(emit: Lowerer, op: onnx.Loop) -> Value:
    """OpenVINO reads -1 as no limit, and ONNX as no iterations."""
    if onnx.sizes(op.trip_count) == (END,):
        return emit.integers(-1)
    if isinstance(op.most_trips, int):
        return emit.integers(op.most_trips)
    return emit.binary(ngraph.Maximum, emit[op.trip_count], 0)
