"""Ops that read, write and find elements by index, and running sums."""

from collections.abc import Sequence

from pycomp.compiler.formats.onnx.converters import converts, directly
from pycomp.compiler.formats.onnx.node import OnnxNode
from pycomp.dialects import onnx
from pycomp.dialects.core import (
    FLOAT32,
    INT32,
    INT64,
    Value,
    constant,
    dtype,
    product,
    rank,
    require,
    shape,
    size,
)
from pycomp.dialects.core.shapes import normalize_axis

directly(onnx.GatherElements, onnx.GatherND)


@converts("Scatter", "ScatterElements", "ScatterND")
def scatter(node: OnnxNode, emit: onnx.Builder) -> Value:
    kind = onnx.ScatterND if node.op_type == "ScatterND" else onnx.ScatterElements
    data, indices, updates = map(node.input, range(3))
    settings, element = node.settings_of(kind), dtype(data)
    if settings.get("reduction") != "mean":
        return emit(kind(data, indices, updates, **settings))
    settings["reduction"] = "add"
    wide = element if element.bits >= 32 else FLOAT32 if element.is_float else INT32
    operands = [emit.cast(x, wide) for x in (data, updates)]
    total, count = (
        emit(kind(old, indices, new, **settings))
        for old, new in (operands, [emit.full(shape(x), 1, wide) for x in operands])
    )
    if element.is_integer:  # rounds down, where Div rounds toward zero
        total = emit.sub(total, emit(onnx.Mod(total, count)))
    return emit.cast(emit.div(total, count), element)


@converts("TensorScatter")
def tensor_scatter(node: OnnxNode, emit: onnx.Builder) -> Value:
    """Written as a gather over the whole cache, which costs no more than copying the cache."""
    cache, update, mode = node.input(0), node.input(1), node.get("mode", "linear")
    axis = normalize_axis(node.get("axis", -2), rank(cache))
    require(axis > 0 and mode in ("linear", "circular"), "needs a known mode, and an axis after 0")
    batch, room, count = shape(cache)[0], shape(cache)[axis], shape(update)[axis]
    if count == 0:
        return cache
    starts = node.optional(2) or emit.full([batch], 0, INT64)
    offsets = emit.sub(emit.arange(room), emit.reshape(starts, [batch, 1]))
    if mode == "circular":
        offsets = emit(onnx.Mod(offsets, emit.like(room, offsets)))
    nearest = emit.clip(offsets, 0, count - 1)
    rows = emit(
        onnx.GatherND(emit.move_axis(update, axis, 1), emit.unsqueeze(nearest, 2), batch_dims=1)
    )
    others = (other for other in range(1, rank(cache)) if other != axis)
    is_written = emit.unsqueeze(emit.equal(nearest, offsets), *others)
    return emit.where(is_written, emit.move_axis(rows, 1, axis), cache)


@converts("ReverseSequence")
def reverse_sequence(node: OnnxNode, emit: onnx.Builder) -> Value:
    axes = node.get("batch_axis", 1), node.get("time_axis", 0)
    require(sorted(axes) == [0, 1], "the batch and time axes must be the first two")
    x = emit.move_axis(node.input(0), axes[0], 0)
    times, lengths = emit.arange(shape(x)[1]), emit.unsqueeze(node.input(1), 1)
    sources = emit.where(emit.less(times, lengths), emit.sub(lengths, emit.add(times, 1)), times)
    return emit.move_axis(
        emit(onnx.GatherND(x, emit.unsqueeze(sources, 2), batch_dims=1)), 0, axes[0]
    )


@converts("OneHot")
def one_hot(node: OnnxNode, emit: onnx.Builder) -> Value:
    indices, depth = (emit.cast(node.input(index), INT64) for index in (0, 1))
    depth, values = emit.reshape(depth, ()), node.input(2)
    require(shape(values) == (2,), "needs a value for off and one for on")
    if node.opset >= 11:
        indices = emit.where(emit.less(indices, 0), emit.add(indices, depth), indices)
    axis = normalize_axis(node.get("axis", -1), rank(indices) + 1)
    classes = emit(onnx.Range(emit.like(0, depth), depth, emit.like(1, depth)))
    is_hot = _is_place(emit, emit.unsqueeze(indices, axis), classes, axis)
    if (data := constant(values)) is not None and data.array().tolist() == [0, 1]:
        return emit.cast(is_hot, dtype(values))
    return emit.where(is_hot, emit.gather(values, 1), emit.gather(values, 0))


@converts("Hardmax")
def hardmax(node: OnnxNode, emit: onnx.Builder) -> Value:
    x, dims = node.input(0), shape(node.input(0))
    axis = normalize_axis(node.get("axis", -1 if node.opset >= 13 else 1), len(dims))
    if node.opset < 13:
        x = emit.reshape(x, [*dims[:axis], product(dims[axis:])])
    is_first = _is_place(emit, emit(onnx.ArgMax(x, axis=axis)), emit.arange(shape(x)[axis]), axis)
    return emit.reshape(emit.cast(is_first, dtype(x)), dims)


def _is_place(emit: onnx.Builder, indices: Value, places: Value, axis: int) -> Value:
    return emit.equal(indices, emit.unsqueeze(places, *range(1, rank(indices) - axis)))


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


@converts("LogCumSumExp")
def log_cumulative(node: OnnxNode, emit: onnx.Builder) -> Value:
    return emit(onnx.LogCumSumExp(node.input(0), axis=node.get("axis", 0)))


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
