"""Normalizations."""

from collections.abc import Sequence

from pycomp.compiler.formats.onnx.converters import converts, directly
from pycomp.compiler.formats.onnx.node import OnnxNode
from pycomp.dialects import onnx
from pycomp.dialects.core import FLOAT32, Value, dtype, product, rank, require, shape
from pycomp.dialects.core.shapes import normalize_axis, with_rank
from pycomp.passes.decompose.precision import widened

directly(onnx.InstanceNormalization, onnx.LRN)


def _moments(emit: onnx.Builder, x: Value, axes: Sequence[int]) -> tuple[Value, Value]:
    """The mean and the variance."""
    mean = emit.mean(x, axes)
    centred = emit.sub(x, mean)
    return mean, emit.mean(emit.mul(centred, centred), axes)


@converts("BatchNormalization")
def batch_normalization(node: OnnxNode, emit: onnx.Builder) -> list[Value]:
    x, *parameters = map(node.input, range(5))
    dims, element, momentum = shape(x), dtype(x), node.get("momentum", 0.9)
    # Old converters set spatial=0 on nodes that have one parameter for each channel all the same.
    is_spatial = node.get("spatial", True) or shape(parameters[0]) == dims[1:2]
    if len(dims) == 1 or not is_spatial:  # each element of a sample is a channel
        x = emit.reshape(x, [*dims[:1], product(dims[1:])])
    if any(dtype(parameter) is not element for parameter in parameters):
        x = widened(emit, x)
    scale, bias, *statistics = (emit.cast(emit.reshape(p, [-1]), dtype(x)) for p in parameters)
    running = []
    if node.get("training_mode") or node.has_output(1):
        moments = _moments(emit, x, [0, *range(2, rank(x))])
        for old, new, given in zip(statistics, moments, parameters[2:], strict=True):
            step = emit.mul(emit.reshape(new, [-1]), 1 - momentum)
            running.append(emit.cast(emit.add(emit.mul(old, momentum), step), dtype(given)))
        statistics = [emit.reshape(moment, [-1]) for moment in moments]
    y = emit(
        onnx.BatchNormalization(x, scale, bias, *statistics, epsilon=node.get("epsilon", 1e-5))
    )
    return [emit.reshape(emit.cast(y, element), dims), *running]


@converts("GroupNormalization")
def group_normalization(node: OnnxNode, emit: onnx.Builder) -> Value:
    x, scale, bias = map(node.input, range(3))
    node.ignore("stash_type")
    settings, groups = node.settings_of(onnx.GroupNormalization), node["num_groups"]
    if node.opset < 21 and rank(x) > 1 and groups > 0 and shape(scale) == (groups,):
        spread = [groups, shape(x)[1] // groups]
        scale, bias = (
            emit.reshape(emit.expand(emit.unsqueeze(p, 1), spread), [-1]) for p in (scale, bias)
        )
    return emit(onnx.GroupNormalization(x, scale, bias, **settings))


def over_trailing_axes(
    emit: onnx.Builder,
    kind: type[onnx.LayerNormalization | onnx.RMSNormalization],
    x: Value,
    parameters: Sequence[Value | None],
    axis: int,
    epsilon: float,
) -> Value:
    """A normalization whose scale and bias may broadcast in any way, and have another type."""
    axis = normalize_axis(axis, rank(x))
    covered = with_rank(shape(x)[axis:], rank(x))
    if all(
        p is None or (dtype(p) is dtype(x) and with_rank(shape(p), rank(x)) == covered)
        for p in parameters
    ):
        exact = (p and emit.reshape(p, shape(x)[axis:]) for p in parameters)
        return emit(kind(x, *exact, axis=axis, epsilon=epsilon))
    y = emit(kind(x, axis=axis, epsilon=epsilon))
    for apply, parameter in zip((emit.mul, emit.add), parameters, strict=False):
        if parameter is not None:
            y = apply(emit.cast(y, dtype(parameter)), parameter)
    return y


@converts("LayerNormalization")
def layer_normalization(node: OnnxNode, emit: onnx.Builder) -> list[Value]:
    x, parameters = node.input(0), [node.input(1), node.optional(2)]
    axis, epsilon = node.get("axis", -1), node.get("epsilon", 1e-5)
    stash = node.dtype("stash_type", FLOAT32)
    y = over_trailing_axes(emit, onnx.LayerNormalization, x, parameters, axis, epsilon)
    if not node.has_output(1) and not node.has_output(2):
        return [y]
    mean, variance = _moments(emit, emit.cast(x, stash), range(axis % rank(x), rank(x)))
    return [y, mean, emit.div(1, emit(onnx.Sqrt(emit.add(variance, epsilon))))]


@converts("RMSNormalization")
def rms_normalization(node: OnnxNode, emit: onnx.Builder) -> Value:
    node.ignore("stash_type")
    x, axis, epsilon = node.input(0), node.get("axis", -1), node.get("epsilon", 1e-5)
    return over_trailing_axes(emit, onnx.RMSNormalization, x, [node.input(1)], axis, epsilon)


@converts("MeanVarianceNormalization")
def mean_variance_normalization(node: OnnxNode, emit: onnx.Builder) -> Value:
    x = widened(emit, node.input(0))
    first = 1 if node.opset < 9 and node.get("across_channels") else 2
    mean, variance = _moments(emit, x, node.get("axes", (0, *range(first, 4))) or range(rank(x)))
    if node.opset < 9 and not node.get("normalize_variance", True):
        return emit.cast(emit.sub(x, mean), dtype(node.input(0)))
    deviation = emit.add(emit(onnx.Sqrt(variance)), node.get("epsilon", 1e-9))
    return emit.cast(emit.div(emit.sub(x, mean), deviation), dtype(node.input(0)))


@converts("LpNormalization")
def lp_normalization(node: OnnxNode, emit: onnx.Builder) -> Value:
    x, p = widened(emit, node.input(0)), node.get("p", 2)
    require(p in (1, 2), f"p must be 1 or 2, not {p}")
    norm = emit((onnx.ReduceL1 if p == 1 else onnx.ReduceL2)(x, axes=(node.get("axis", -1),)))
    # A vector of zeros stays as it is.
    divisor = emit.where(emit.equal(norm, 0), 1, norm)
    return emit.cast(emit.div(x, divisor), dtype(node.input(0)))
