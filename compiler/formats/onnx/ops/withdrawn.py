"""The experimental ops that ONNX 1.5 withdrew. Files in the model zoos still have them."""

from pycomp.compiler.formats.onnx.converters import converts
from pycomp.compiler.formats.onnx.node import OnnxNode
from pycomp.dialects import onnx
from pycomp.dialects.core import FLOAT32, INT64, Value, dtype, rank, require, shape
from pycomp.dialects.core.dims import may_equal
from pycomp.dialects.core.shapes import normalize_axis
from pycomp.dialects.onnx.constants import length


@converts("ImageScaler")
def image_scaler(node: OnnxNode, emit: onnx.Builder) -> Value:
    x, bias = node.input(0), node.get("bias", ())
    require(rank(x) == 4, "takes a batch of images")
    scaled = emit.mul(x, node.get("scale", 1.0))
    if not bias:
        return scaled
    require(may_equal(len(bias), shape(x)[1]), "needs a bias for each channel")
    return emit.add(scaled, emit.reshape(emit.constant(bias, dtype(x)), [len(bias), 1, 1]))


@converts("Affine")
def affine(node: OnnxNode, emit: onnx.Builder) -> Value:
    return emit.add(emit.mul(node.input(0), node.get("alpha", 1.0)), node.get("beta", 0.0))


@converts("Scale")
def scale(node: OnnxNode, emit: onnx.Builder) -> Value:
    return emit.mul(node.input(0), node.get("scale", 1.0))


@converts("ScaledTanh", "ParametricSoftplus")
def scaled_activation(node: OnnxNode, emit: onnx.Builder) -> Value:
    kind = onnx.Tanh if node.op_type == "ScaledTanh" else onnx.Softplus
    return emit.mul(emit(kind(emit.mul(node.input(0), node["beta"]))), node["alpha"])


@converts("Crop")
def crop(node: OnnxNode, emit: onnx.Builder) -> Value:
    x, border, kept = node.input(0), node["border"], node.get("scale")
    require(rank(x) == len(border) == 4, "takes a batch of images, and four borders")
    require(not kept or len(kept) == 2, "its scale must be a height and a width")
    left, top, right, bottom = border
    height, width = kept or (shape(x)[2] - top - bottom, shape(x)[3] - left - right)
    return emit.slices(x, {2: (top, top + height, 1), 3: (left, left + width, 1)})


@converts("DynamicSlice")
def dynamic_slice(node: OnnxNode, emit: onnx.Builder) -> Value:
    x, starts, ends = node.input(0), *(emit.cast(node.input(index), INT64) for index in (1, 2))
    axes = tuple(normalize_axis(a, rank(x)) for a in node.numbers(3, "axes") or range(length(ends)))
    return emit(onnx.Slice(x, starts, ends, axes=axes, steps=(1,) * len(axes)))


@converts("ConstantFill")
def constant_fill(node: OnnxNode, emit: onnx.Builder) -> Value:
    value = emit.constant(node.get("value", 0.0), node.dtype("dtype", FLOAT32))
    x, holds_shape = node.optional(0), node.get("input_as_shape")
    if x is None:
        dims = emit.sizes(node["shape"])
    else:
        dims = emit.cast(x, INT64) if holds_shape else emit.sizes(shape(x))
    if extra := node.get("extra_shape"):
        dims = emit.concat([dims, emit.sizes(extra)], 0)
    return emit(onnx.Expand(value, dims))
