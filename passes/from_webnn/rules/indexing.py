"""Gathers and scatters. WebNN clamps an index that is out of range; ONNX has no such index."""

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import INT64, UINT32, Value, dtype, shape
from pycomp.passes.from_webnn.rules import raising

_ALONG_AN_AXIS = {
    webnn.Gather: onnx.Gather,
    webnn.GatherElements: onnx.GatherElements,
    webnn.ScatterElements: onnx.ScatterElements,
}


@raising
def along_an_axis(
    op: webnn.Gather | webnn.GatherElements | webnn.ScatterElements, emit: onnx.Builder
) -> Value:
    length = shape(op.input)[op.axis]
    indices = emit.clip(_signed(emit, op.indices), -length, length - 1)
    return emit(_ALONG_AN_AXIS[type(op)](op.input, indices, *op.operands[2:], axis=op.axis))


@raising
def by_tuples(op: webnn.GatherND | webnn.ScatterND, emit: onnx.Builder) -> Value:
    lengths = shape(op.input)[: int(shape(op.indices)[-1])]
    indices = _signed(emit, op.indices)
    indices = emit.max(indices, emit.sizes([-n for n in lengths], to=dtype(indices)))
    indices = emit.min(indices, emit.sizes([n - 1 for n in lengths], to=dtype(indices)))
    if isinstance(op, webnn.ScatterND):
        return emit(onnx.ScatterND(op.input, indices, op.updates))
    return emit(onnx.GatherND(op.input, indices))


def _signed(emit: onnx.Builder, indices: Value) -> Value:
    return emit.cast(indices, INT64) if dtype(indices) is UINT32 else indices
