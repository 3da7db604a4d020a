"""Carrying the plans out, as QuantizeLinear and DequantizeLinear around each layer."""

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from pycomp.dialects import onnx
from pycomp.dialects.core import INT8, UINT8, Array, TensorData, Value, dtype, shape
from pycomp.passes.analysis.layers import Layer, reads_outputs_last
from pycomp.passes.quantize.bands import bands
from pycomp.passes.quantize.plan import Method, Plan, plans, set_plan
from pycomp.passes.rewrite.editing import replace


class InsertQdq(Method):
    """Replace each planned layer with its quantized form."""

    name = "insert-qdq"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for layer, plan in plans(op):
            set_plan(layer, None)
            if plan.codes:
                replace(layer.op, [_quantized(onnx.Builder(layer.op), layer, plan)])


def _quantized(emit: onnx.Builder, layer: Layer, plan: Plan) -> Value:
    op = layer.op
    weights = emit.cast(_weights(emit, layer, plan), dtype(op.result))
    changes = {op.operand_fields[layer.weight_index].name: weights}
    if plan.activations:
        changes[op.operand_fields[0].name] = _input(emit, layer, plan)
    if (change := _bias_change(layer, plan)) is None:
        return emit(op.but(**changes))
    if isinstance(op, onnx.Conv):
        bias = emit.like(change, op.result) if op.bias is None else emit.add(op.bias, change)
        return emit(op.but(bias=bias, **changes))
    if isinstance(op, onnx.Gemm) and op.c is not None and op.beta == 1:
        return emit(op.but(c=emit.add(op.c, change), **changes))
    return emit.add(emit(op.but(**changes)), change)


def _input(emit: onnx.Builder, layer: Layer, plan: Plan) -> Value:
    x = layer.op.operands[0]
    scales = plan.channel_scales.array() if plan.channel_scales else np.ones(1, np.float32)
    if plan.channel_scales:
        x = emit.mul(x, layer.along_channels(1 / scales))
    if plan.channel_shifts:
        x = emit.add(x, layer.along_channels(-plan.channel_shifts.array() / scales))
    if plan.step is None:
        return x
    codes = UINT8 if plan.activations == "uint8" else INT8
    step, zero_point = emit.like(plan.step, x), emit.constant(plan.zero_point, codes)
    steps = emit(onnx.QuantizeLinear(x, step, zero_point, to=codes))
    return emit(onnx.DequantizeLinear(steps, step, zero_point))


def _weights(emit: onnx.Builder, layer: Layer, plan: Plan) -> Value:
    """A matrix keeps its outputs first, so that a product and a lookup can share it."""
    assert plan.codes and plan.scales
    outputs, is_transposed = plan.codes.shape[0], layer.kind == "transposed"
    kernel = shape(layer.op.operands[1])[2:] if isinstance(layer.op, onnx.Convolution) else ()

    def laid_out(data: TensorData) -> Value:
        data = data.reshape([outputs, data.size // (outputs * layer.taps), *kernel])
        swapped = (1, 0, *range(2, len(data.shape)))
        return emit.constant(data.transpose(swapped) if is_transposed else data)

    def parameter(data: TensorData) -> Value:
        return laid_out(data) if plan.block else emit.constant(data.reshape([outputs]))

    dequantize = onnx.DequantizeLinear(
        laid_out(plan.codes),
        parameter(plan.scales),
        parameter(plan.zero_points) if plan.zero_points else None,
        axis=int(bool(plan.block) != is_transposed),
        block_size=plan.block,
    )
    weights = emit(dequantize)
    return emit.transpose(weights, (1, 0)) if reads_outputs_last(layer.op) else weights


def _bias_change(layer: Layer, plan: Plan) -> Array | None:
    """The planned one, and what the rounded weights make of the shifts that the input has lost."""
    change = plan.bias_change.array() if plan.bias_change else None
    if not plan.channel_shifts:
        return change
    shifts = layer.by_group(plan.channel_shifts.array()).swapaxes(1, 2)
    parts = [
        plan.weights(layer, *rows).reshape(band.shape) @ shifts for *rows, band in bands(layer)
    ]
    return np.concatenate(parts, 1).ravel() + (0 if change is None else change)
