"""Quantization. WebNN has blocks along any axes, and ONNX along one at most."""

from typing import Any

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import FLOAT32, Value, constant, dtype, size, static_shape
from pycomp.passes.from_webnn.rules import raising


@raising
def dequantize(op: webnn.DequantizeLinear, emit: onnx.Builder) -> Value:
    parameters, granularity = _in_onnx_form(op, emit)
    return emit(onnx.DequantizeLinear(op.input, *parameters, **granularity))


@raising
def quantize(op: webnn.QuantizeLinear, emit: onnx.Builder) -> Value:
    to = dtype(op.result)
    if to.bits < 32:
        parameters, granularity = _in_onnx_form(op, emit)
        return emit(onnx.QuantizeLinear(op.input, *parameters, **granularity, to=to))
    x, scale, zero_point = (  # ONNX quantizes to no type so wide
        emit.cast(_spread(emit, each, static_shape(op.input)), FLOAT32) for each in op.operands
    )
    steps = emit.add(emit(onnx.Round(emit.div(x, scale))), zero_point)
    least, most = to.bounds
    fitting = emit.cast(
        emit.clip(steps, least, most - (int(most) >> 24)), to
    )  # the last float below it
    return emit.where(emit.less(steps, most), fitting, most)


def _in_onnx_form(op: webnn.Quantization, emit: onnx.Builder) -> tuple[list[Value], dict[str, Any]]:
    """The scale and the zero point, and the attributes that say which elements each serves."""
    sizes, counts = static_shape(op.input), static_shape(op.scale)
    parameters = op.scale, op.zero_point
    if size(op.scale) == 1:
        return [emit.reshape(each, []) for each in parameters], {}
    for axis, count in enumerate(counts):
        if count == sizes[axis] == size(op.scale):
            return [emit.reshape(each, [count]) for each in parameters], {"axis": axis}
    blocks = [length // count for length, count in zip(sizes, counts, strict=True)]
    axis = blocks.index(max(blocks))
    wanted = (*sizes[:axis], counts[axis], *sizes[axis + 1 :])
    granularity = {"axis": axis, "block_size": blocks[axis]}
    return [_spread(emit, each, wanted) for each in parameters], granularity


def _spread(emit: onnx.Builder, parameter: Value, sizes: tuple[int, ...]) -> Value:
    """A parameter for each block, repeated to these sizes. A constant stays one, however large."""
    for axis, (count, length) in enumerate(zip(static_shape(parameter), sizes, strict=True)):
        if count == length:
            continue
        if data := constant(parameter):
            parameter = emit.constant(data.repeat(length // count, axis))
        else:
            parameter = emit.repeat(parameter, axis, length // count)
    return parameter
