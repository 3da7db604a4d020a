"""Ops that read, write and find elements by index, and running sums."""

from collections.abc import Sequence

from pycomp.compiler.frontend.converters import converts, direct, directly
from pycomp.compiler.frontend.node import OnnxNode
from pycomp.dialects import onnx
from pycomp.dialects.core import INT64, Value, rank, require, shape, size

directly(onnx.GatherElements, onnx.GatherND, onnx.ScatterElements, onnx.ScatterND)
converts("Scatter")(direct(onnx.ScatterElements))


@converts("TopK")
def top_k(node: OnnxNode, emit: onnx.Builder) -> Sequence[Value]:
    node.ignore("sorted")
    k = emit.sizes([node["k"]]) if node.opset < 10 else emit.reshape(node.input(1), [1])
    return emit.results(onnx.TopK(node.input(0), k, **node.settings_of(onnx.TopK)))


@converts("CumSum", "CumProd")
def cumulative(node: OnnxNode, emit: onnx.Builder) -> Value:
    kind = onnx.CumSum if node.op_type == "CumSum" else onnx.CumProd
    axes = node.numbers(1, "axis") or ()
    require(len(axes) == 1, "needs one axis")
    exclusive, reverse = node.get("exclusive", False), node.get("reverse", False)
    return emit(kind(node.input(0), axis=axes[0], exclusive=exclusive, reverse=reverse))


@converts("Trilu")
def trilu(node: OnnxNode, emit: onnx.Builder) -> Value:
    k = emit.reshape(node.optional(1) or emit.constant(0, INT64), ())
    return emit(onnx.Trilu(node.input(0), k, upper=node.get("upper", True)))


@converts("NonZero")
def non_zero(node: OnnxNode, emit: onnx.Builder) -> Value:
    x = node.input(0)
    return emit(onnx.NonZero(emit.reshape(x, shape(x) or [1])))


@converts("Unique")
def unique(node: OnnxNode, emit: onnx.Builder) -> Sequence[Value]:
    x, axis = node.input(0), node.get("axis")
    if axis is None:
        x, axis = emit.reshape(x, [size(x)]), 0
    return emit.results(onnx.Unique(x, axis=axis, sorted=node.get("sorted", True)))


@converts("Compress")
def compress(node: OnnxNode, emit: onnx.Builder) -> Value:
    x, condition, axis = node.input(0), node.input(1), node.get("axis")
    require(rank(condition) == 1, "the condition must be a vector")
    if axis is None:
        x, axis = emit.reshape(x, [size(x)]), 0
    return emit.gather(x, emit.squeeze(emit(onnx.NonZero(condition)), 0), axis)
