"""Ops that read shapes, or move elements."""

from collections.abc import Sequence

from pycomp.compiler.formats.onnx.converters import converts, directly
from pycomp.compiler.formats.onnx.node import OnnxNode
from pycomp.dialects import onnx
from pycomp.dialects.core import (
    FLOAT32,
    INT64,
    Dim,
    Sym,
    TensorData,
    Value,
    dtype,
    product,
    rank,
    require,
    shape,
    size,
)
from pycomp.dialects.core.dims import ceildiv, maximum, may_equal
from pycomp.dialects.core.shapes import normalize_axis
from pycomp.dialects.onnx.constants import length
from pycomp.dialects.onnx.movement import reshaped
from pycomp.dialects.onnx.ratios import count_of_steps

directly(onnx.Expand, onnx.Tile, onnx.Gather)


@converts("Shape")
def shape_of(node: OnnxNode, emit: onnx.Builder) -> Value:
    whole = emit(onnx.Shape(node.input(0)))
    start, end = node.get("start", 0), node.get("end", onnx.END)
    return whole if (start, end) == (0, onnx.END) else emit.slice(whole, 0, start, end)


@converts("Size")
def size_of(node: OnnxNode, emit: onnx.Builder) -> Value:
    return emit.sizes([size(node.input(0))], dims=())


@converts("ConstantOfShape")
def constant_of_shape(node: OnnxNode, emit: onnx.Builder) -> Value:
    value = node.get("value", TensorData.of(0, FLOAT32))
    return emit(onnx.Expand(emit.constant(value.reshape(())), node.input(0)))


@converts("Range")
def arange(node: OnnxNode, emit: onnx.Builder) -> Value:
    node.ignore("stash_type")
    start, limit, delta = (emit.reshape(node.input(index), ()) for index in range(3))
    if dtype(start).is_float and isinstance(count := count_of_steps(start, limit, delta), Sym):
        steps = emit.arange(maximum(count, 0), dtype(start))
        return emit.add(emit.mul(steps, delta), start)
    return emit(onnx.Range(start, limit, delta))


@converts("Reshape")
def reshape(node: OnnxNode, emit: onnx.Builder) -> Value:
    x, allowzero = node.input(0), bool(node.get("allowzero"))
    if (wanted := onnx.sizes(node.input(1))) is None:
        return emit(onnx.Reshape(x, node.input(1), allowzero=allowzero))
    return emit.reshape(x, reshaped(shape(x), wanted, allowzero))


@converts("Flatten")
def flatten(node: OnnxNode, emit: onnx.Builder) -> Value:
    x, axis = node.input(0), node.get("axis", 1)
    require(abs(axis) <= rank(x), f"axis {axis} is out of range for rank {rank(x)}")
    return emit.reshape(x, [product(shape(x)[:axis]), product(shape(x)[axis:])])


@converts("Squeeze")
def squeeze(node: OnnxNode, emit: onnx.Builder) -> Value:
    x, axes = node.input(0), node.setting("axes", 1)
    if axes is None:
        x = emit.reshape(x, [dim for dim in shape(x) if dim != 1])
        return node.squeeze_if_one(x, range(rank(x)))
    for axis in axes:
        dim = shape(x)[normalize_axis(axis, rank(x))]
        require(may_equal(dim, 1), f"cannot squeeze axis {axis}, whose size is {dim}")
    return emit.squeeze(x, *axes)


@converts("Unsqueeze")
def unsqueeze(node: OnnxNode, emit: onnx.Builder) -> Value:
    axes = node.setting("axes", 1)
    require(axes is not None, "lacks its axes")
    return emit.unsqueeze(node.input(0), *axes or ())


@converts("Transpose")
def transpose(node: OnnxNode, emit: onnx.Builder) -> Value:
    x = node.input(0)
    return emit.transpose(x, node.get("perm", range(rank(x))[::-1]))


@converts("Concat")
def concat(node: OnnxNode, emit: onnx.Builder) -> Value:
    parts = node.all_inputs()
    # Exporters join empty tensors of any shape, such as an empty cache, and runtimes allow it.
    filled = [part for part in parts if 0 not in shape(part)]
    return emit.concat(filled or parts, normalize_axis(node["axis"], rank((filled or parts)[0])))


@converts("Split")
def split(node: OnnxNode, emit: onnx.Builder) -> Sequence[Value]:
    x = node.input(0)
    axis = normalize_axis(node.get("axis", 0), rank(x))
    count = node.get("num_outputs", len(node.proto.output))
    if (given := node.optional(1)) is not None and length(given):
        return emit.results(onnx.Split(x, given, axis=axis))
    require(count > 0, "needs an output")
    total = shape(x)[axis]
    part = ceildiv(total, count) if node.opset >= 18 else total // count
    equal_parts = [part] * (count - 1) + [total - part * (count - 1)]
    return emit.split(x, node.get("split") or equal_parts, axis)


@converts("Slice")
def slice_of(node: OnnxNode, emit: onnx.Builder) -> Value:
    x = node.input(0)
    if node.opset < 10:
        starts, ends = emit.sizes(node["starts"]), emit.sizes(node["ends"])
    else:
        starts, ends = (emit.cast(node.input(index), INT64) for index in (1, 2))
    axes = node.setting("axes", 3) or range(length(starts))
    steps = node.numbers(4, "steps") or (1,) * length(starts)
    axes = tuple(normalize_axis(axis, rank(x)) for axis in axes)
    return emit(onnx.Slice(x, starts, ends, axes=axes, steps=steps))


@converts("Pad")
def pad(node: OnnxNode, emit: onnx.Builder) -> Value:
    x, value = node.input(0), node.optional(2)
    if node.opset < 11:
        pads, value = emit.sizes(node["pads"]), emit.like(node.get("value", 0), x)
    else:
        pads = node.input(1)
    if (axes := node.numbers(3, "axes")) is not None:
        given = onnx.known_sizes(pads, "pads")
        require(len(given) == 2 * len(axes), "needs two amounts for each axis")
        spread: list[Dim] = [0] * (2 * rank(x))
        for index, axis in enumerate(normalize_axis(axis, rank(x)) for axis in axes):
            spread[axis], spread[axis + rank(x)] = given[index], given[index + len(axes)]
        pads = emit.sizes(spread)
    value = emit.reshape(value, ()) if value is not None and size(value) != 0 else None
    return emit(onnx.Pad(x, pads, value, mode=node.get("mode", "constant")))
