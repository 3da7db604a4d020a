"""Constants, element-wise ops, activations, reductions and matrix products."""

from functools import reduce

from pycomp.compiler.formats.onnx.converters import converts, directly
from pycomp.compiler.formats.onnx.node import Imported, OnnxNode
from pycomp.dialects import onnx
from pycomp.dialects.core import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT64,
    DType,
    Value,
    constant,
    dtype,
    dtypes,
    known,
    product,
    rank,
    require,
    shape,
    supported,
)
from pycomp.dialects.core.shapes import normalize_axis
from pycomp.passes.decompose.precision import widened

_OPS = {op.name.partition(".")[2]: op for op in onnx.DIALECT.operations}
_UPGRADED = (onnx.Pow, onnx.Min, onnx.Max)

directly(
    *(
        op
        for op in _OPS.values()
        if issubclass(op, onnx.Unary | onnx.Binary | onnx.ArgReduce) and op not in _UPGRADED
    ),
    onnx.Where,
    onnx.MatMul,
)


@converts("Constant")
def constant_node(node: OnnxNode, emit: onnx.Builder) -> Value:
    require(len(node.unread) == 1, "needs exactly one attribute")
    (form,) = node.unread
    supported("string" not in form, "strings are not supported")
    return emit.constant(
        node[form], FLOAT32 if "float" in form else INT64 if "int" in form else None
    )


@converts("Identity")
def identity(node: OnnxNode, emit: onnx.Builder) -> Imported:
    return node.imported(0) or node.input(0)


@converts("Dropout")
def dropout(node: OnnxNode, emit: onnx.Builder) -> list[Value | None]:
    node.ignore("seed", "ratio")
    x, ratio, training = node.input(0), node.optional(1), node.numbers(2, "training mode")
    if training and training[0]:
        keeps_all = ratio is not None and not known(ratio, "its ratio").array().any()
        supported(keeps_all, "it is random in training mode; export the model for inference")
    mask_type = BOOL if node.opset >= 10 else dtype(x)
    return [x, emit.full(shape(x), 1, mask_type) if node.has_output(1) else None]


@converts("Cast", "CastLike")
def cast(node: OnnxNode, emit: onnx.Builder) -> Value:
    x = node.input(0)
    to = node.dtype("to") if node.op_type == "Cast" else dtype(node.input(1))
    supported(dtypes.STRING not in (to, dtype(x)), "strings are not supported")
    supported(to is not dtypes.FLOAT8_E8M0FNU, "casts to float8_e8m0fnu are not supported")
    node.ignore("round_mode")
    saturate = node.get("saturate", True) or not (to.is_float and to.bits == 8)
    return emit(onnx.Cast(x, to=to, saturate=saturate))


@converts("Min", "Max", "Sum")
def variadic(node: OnnxNode, emit: onnx.Builder) -> Value:
    combine = {"Min": emit.min, "Max": emit.max, "Sum": emit.add}[node.op_type]
    return reduce(combine, node.all_inputs())


@converts("Mean")
def mean(node: OnnxNode, emit: onnx.Builder) -> Value:
    operands = node.all_inputs()
    total = reduce(emit.add, (widened(emit, each) for each in operands))
    return emit.cast(emit.div(total, len(operands)), dtype(operands[0]))


@converts("Pow")
def power(node: OnnxNode, emit: onnx.Builder) -> Value:
    base, exponent = node.input(0), node.input(1)
    common = dtype(base)
    if not common.is_float:
        common = FLOAT64 if dtype(exponent).is_float else common
    elif common.bits < 32 and not _survives(exponent, common):
        common = FLOAT32
    return emit.cast(emit.pow(emit.cast(base, common), emit.cast(exponent, common)), dtype(base))


def _survives(value: Value, to: DType) -> bool:
    """Whether a cast to this type changes no element."""
    data = constant(value)
    return to.holds(dtype(value)) or (
        data is not None and data.astype(to).astype(data.dtype) == data
    )


@converts("Clip")
def clip(node: OnnxNode, emit: onnx.Builder) -> Value:
    if node.opset < 11:
        # An absent bound is float32's last finite number, which is infinity in float16.
        x = node.input(0)
        lowest, highest = FLOAT32.bounds if dtype(x).holds(FLOAT32) else (None, None)
        return emit.clip(x, node.get("min", lowest), node.get("max", highest))
    low, high = (b and emit.reshape(b, ()) for b in (node.optional(1), node.optional(2)))
    return emit.clip(node.input(0), low, high)


@converts("Softmax", "LogSoftmax")
def softmax(node: OnnxNode, emit: onnx.Builder) -> Value:
    kind, x = onnx.Softmax if node.op_type == "Softmax" else onnx.LogSoftmax, node.input(0)
    axis = normalize_axis(node.get("axis", -1 if node.opset >= 13 else 1), rank(x))
    if node.opset >= 13 or all(dim == 1 for dim in shape(x)[axis + 1 :]):
        return emit(kind(x, axis=axis))
    rows = emit.reshape(x, [*shape(x)[:axis], product(shape(x)[axis:])])
    return emit.reshape(emit(kind(rows, axis=axis)), shape(x))


@converts(*(name for name, op in _OPS.items() if issubclass(op, onnx.Reduce)))
def reduction(node: OnnxNode, emit: onnx.Builder) -> Value:
    kind, x = _OPS[node.op_type], node.input(0)
    assert issubclass(kind, onnx.Reduce)
    when_none = () if node.get("noop_with_empty_axes") else range(rank(x))
    axes = {normalize_axis(axis, rank(x)) for axis in node.setting("axes", 1) or when_none}
    return emit(kind(x, axes=tuple(sorted(axes)), keepdims=node.get("keepdims", True)))


@converts("Gemm")
def gemm(node: OnnxNode, emit: onnx.Builder) -> Value:
    a, b, c, settings = node.input(0), node.input(1), node.optional(2), node.settings_of(onnx.Gemm)
    if rank(a) == 2:
        return emit(onnx.Gemm(a, b, c, **settings))
    require(node.opset >= 29 and rank(a) > 0, "multiplies two matrices")
    if settings.pop("trans_a", False) and rank(a) > 2:
        a = emit.move_axis(a, -1, -2)
    *batch, depth = shape(a)
    per_column = c if c is not None and rank(c) <= 1 else None
    y = emit(onnx.Gemm(emit.reshape(a, [product(batch), depth]), b, per_column, **settings))
    y, beta = emit.reshape(y, [*batch, shape(y)[1]]), settings.get("beta", 1)
    return y if c is None or c is per_column or not beta else emit.add(y, emit.mul(c, beta))
