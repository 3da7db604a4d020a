"""Convolutions and pooling."""

from collections.abc import Sequence
from typing import Any

from pycomp.dialects import ngraph, onnx
from pycomp.dialects.core import Dim, Value, constant, dtype, rank, shape, supported
from pycomp.dialects.core.dims import at_least
from pycomp.dialects.core.shapes import is_long_sum
from pycomp.passes.rewrite.editing import with_known_sizes
from pycomp.passes.to_ngraph.builder import Lowerer
from pycomp.passes.to_ngraph.rules import lower


def _geometry(
    op: onnx.Convolution | onnx.Pool, pads: Sequence[int], **more: object
) -> dict[str, Any]:
    count = rank(op.input) - 2
    pads = tuple(pads) or (0,) * 2 * count
    supported(min(pads) >= 0, "OpenVINO's windows take no negative pads")
    supported(dtype(op.input).is_float, "OpenVINO slides windows over floats only")
    return {
        "strides": op.strides,
        "dilations": op.dilations,
        "pads_begin": pads[:count],
        "pads_end": pads[count:],
        **more,
    }


def _reshaped(emit: Lowerer, source: Value, dims: Sequence[Dim]) -> Value:
    if (data := constant(source)) is not None and data.dtype is emit.element_type(data.dtype):
        return emit.constant(data.reshape(dims))
    return emit.reshape(emit[source], dims)


def _grouped(emit: Lowerer, op: onnx.Convolution) -> Value:
    first, *rest = shape(op.weight)
    return _reshaped(emit, op.weight, [op.group, first // op.group, *rest])


def _biased(emit: Lowerer, op: onnx.Convolution, y: Value) -> Value:
    y = with_known_sizes(y, op.result)
    if op.bias is None:
        return y
    return emit.add(y, _reshaped(emit, op.bias, [1, *shape(op.bias), *[1] * (rank(y) - 2)]))


@lower
def convolution(op: onnx.Conv, emit: Lowerer) -> Value:
    geometry = _geometry(op, op.pads)
    if op.auto_pad != "NOTSET":
        geometry["auto_pad"] = op.auto_pad.lower()
    if op.group == 1:
        return _biased(
            emit, op, emit(ngraph.Convolution(emit[op.input], emit[op.weight], **geometry))
        )
    layer = ngraph.GroupConvolution(emit[op.input], _grouped(emit, op), **geometry)
    return _biased(emit, op, emit(layer))


@lower
def transposed_convolution(op: onnx.ConvTranspose, emit: Lowerer) -> Value:
    geometry = _geometry(op, op.pads, output_padding=op.output_padding)
    if op.group == 1:
        y = emit(ngraph.ConvolutionBackpropData(emit[op.input], emit[op.weight], **geometry))
    else:
        y = emit(
            ngraph.GroupConvolutionBackpropData(emit[op.input], _grouped(emit, op), **geometry)
        )
    return _biased(emit, op, y)


@lower
def pool(op: onnx.Pool, emit: Lowerer) -> list[Value] | None:
    """Ceil mode becomes padding, since the plugin's own differs from ONNX's at the last window."""
    if op.auto_pad != "NOTSET":
        return None
    geometry = _geometry(op, op.floor_pads(), kernel=op.kernel_shape)
    if any(max(w.before, w.after) >= w.extent for w in op.windows()):
        return None
    if not isinstance(op, onnx.AveragePool):
        return emit.sized(ngraph.MaxPool(emit[op.input], **geometry))
    if not all(at_least(w.size, w.dilation) for w in op.windows() if w.dilation > 1):
        return None  # a window may step over all of the input, and would give NaN
    counts_pads = op.count_include_pad and any(op.pads)
    if counts_pads and op.windows() != op.declared_windows():  # the overhang would count too
        return None
    emit.keeps_full_precision |= is_long_sum(op.kernel_shape)  # ARM sums in float16
    return emit.sized(ngraph.AvgPool(emit[op.input], exclude_pad=not counts_pads, **geometry))
