"""Pools."""

from typing import Any

from pycomp.compiler.frontend.converters import converts
from pycomp.compiler.frontend.node import OnnxNode
from pycomp.compiler.frontend.ops.convolution import geometry
from pycomp.dialects import onnx
from pycomp.dialects.core import Value, rank, shape
from pycomp.dialects.onnx.windows import make_windows


def _settings(node: OnnxNode) -> dict[str, Any]:
    """A pool's attributes, with `ceil_mode` only where it may change the windows."""
    x, kernel = node.input(0), node["kernel_shape"]
    settings = geometry(node, x, kernel)
    if node.get("ceil_mode") and "pads" in settings:
        windows = make_windows(shape(x)[2:], kernel, **settings)
        settings["ceil_mode"] = any(window.ceiled() != window for window in windows)
    return settings | {"kernel_shape": kernel}


@converts("MaxPool")
def max_pool(node: OnnxNode, emit: onnx.Builder) -> Value:
    node.ignore("storage_order")
    return emit(onnx.MaxPool(node.input(0), **_settings(node)))


@converts("AveragePool")
def average_pool(node: OnnxNode, emit: onnx.Builder) -> Value:
    settings = _settings(node)
    counts_pads = node.get("count_include_pad") and any(settings.get("pads", [True]))
    return emit(onnx.AveragePool(node.input(0), count_include_pad=bool(counts_pads), **settings))


@converts("GlobalAveragePool", "GlobalMaxPool")
def global_pool(node: OnnxNode, emit: onnx.Builder) -> Value:
    kind = onnx.ReduceMax if node.op_type == "GlobalMaxPool" else onnx.ReduceMean
    return emit(kind(node.input(0), axes=tuple(range(2, rank(node.input(0))))))
