"""Ops that rearrange elements, and those that make or read shapes."""

from typing import Literal

import numpy as np

from pycomp.dialects import ngraph, onnx
from pycomp.dialects.core import (
    FLOAT32,
    INT32,
    Dim,
    Sym,
    Value,
    dtype,
    is_static,
    known,
    rank,
    shape,
    supported,
)
from pycomp.dialects.core.dims import at_least, compact, maximum
from pycomp.passes.lowering.narrowing import loses_values
from pycomp.passes.rewrite.editing import with_known_sizes
from pycomp.passes.to_ngraph.builder import Lowerer
from pycomp.passes.to_ngraph.rules import lower

BLOCK_ORDERS: dict[str, Literal["blocks_first", "depth_first"]] = {
    "DCR": "blocks_first",
    "CRD": "depth_first",
}


@lower
def sizes(op: onnx.Sizes, emit: Lowerer) -> Value:
    return emit.cast(emit.reshape(emit.sizes(op.values), op.dims), op.to)


@lower
def shape_of(op: onnx.Shape, emit: Lowerer) -> Value:
    return emit(ngraph.ShapeOf(emit[op.data]))


@lower
def arange(op: onnx.Range, emit: Lowerer) -> list[Value]:
    start, limit, delta = (emit[operand] for operand in op.operands)
    return emit.sized(ngraph.Range(start, limit, delta, dtype(start)))


@lower
def reshape(op: onnx.Reshape, emit: Lowerer) -> Value | list[Value]:
    x = emit[op.data]
    if onnx.sizes(op.shape) is None:
        return emit.sized(ngraph.Reshape(x, emit[op.shape], special_zero=not op.allowzero))
    y = emit.reshape(x, shape(op.result))
    return y if y is x else with_known_sizes(y, op.result)


@lower
def transpose(op: onnx.Transpose, emit: Lowerer) -> Value:
    return emit.transpose(emit[op.data], op.perm)


@lower
def concat(op: onnx.Concat, emit: Lowerer) -> Value:
    return emit(ngraph.Concat([emit[part] for part in op.inputs], op.axis))


@lower
def expand(op: onnx.Expand, emit: Lowerer) -> list[Value]:
    return emit.sized(ngraph.Broadcast(emit[op.input], emit.vector(op.shape)))


@lower
def tile(op: onnx.Tile, emit: Lowerer) -> list[Value] | None:
    """With open sizes, the plugin can put the copies in the wrong order."""
    if not is_static(op.result):
        return None
    return emit.sized(ngraph.Tile(emit[op.input], emit.vector(op.repeats)))


@lower
def split(op: onnx.Split, emit: Lowerer) -> list[Value]:
    axis = emit.integers(op.axis)
    return emit.sized(ngraph.VariadicSplit(emit[op.input], axis, emit.vector(op.split)))


@lower
def strided_slice(op: onnx.Slice, emit: Lowerer) -> list[Value]:
    starts, ends = onnx.sizes(op.starts), onnx.sizes(op.ends)
    if starts is None or ends is None:
        first, stop = emit.vector(op.starts), emit.vector(op.ends)
    else:
        firsts = [
            # Going backwards from before the axis, ONNX takes one element and OpenVINO none.
            maximum(start, -shape(op.data)[axis]) if step < 0 and start != -1 else start
            for start, axis, step in zip(starts, op.axes, op.steps, strict=True)
        ]
        first, stop = (emit.sizes(list(map(_in_int32, bounds))) for bounds in (firsts, ends))
    most = int(INT32.bounds[1])  # the plugin dies on a step that it cannot negate
    steps = emit.integers([max(-most, min(step, most)) for step in op.steps])
    axes = emit.integers(op.axes)
    return emit.sized(ngraph.Slice(emit[op.data], first, stop, steps, axes))


def _in_int32(bound: Dim) -> Dim:
    """OpenVINO reads the extremes as "to the end". Any other number bounds an open size."""
    least, most = map(int, INT32.bounds)
    return bound if isinstance(bound, Sym) else max(least, min(bound, most))


@lower
def crop_apart(op: onnx.Pad, emit: onnx.Builder) -> Value | None:
    """The plugin dies on a crop longer than the axis, and reflects what was cropped.

    It also takes an amount of unknown sign for no crop, when it bounds the result's size.
    """
    if onnx.sizes(op.pads) is None:
        return None
    amounts = op.amounts()
    if all(at_least(n, 0) for pair in amounts for n in pair):
        return None

    def cropped(x: Value) -> Value:
        crops = [(maximum(-before, 0), maximum(-after, 0)) for before, after in amounts]
        dims = [compact(dim - sum(pair)) for dim, pair in zip(shape(x), crops, strict=True)]
        return emit.box(x, [before for before, _ in crops], dims)

    def padded(x: Value) -> Value:
        pads = [maximum(pair[side], 0) for side in (0, 1) for pair in amounts]
        supported(all(at_least(n, 0) for n in pads), "its pads are too involved")
        return emit(op.but(data=x, pads=emit.sizes(pads)))

    y = cropped(padded(op.data)) if op.mode == "constant" else padded(cropped(op.data))
    return emit.reshape(y, shape(op.result))


@lower
def pad(op: onnx.Pad, emit: Lowerer) -> list[Value] | None:
    if op.mode == "wrap":
        return None
    value = op.constant_value if op.mode == "constant" else None
    if value is not None:
        data = known(value, "the value to pad with")
        supported(
            data.dtype.is_float or not loses_values(data, FLOAT32), "OpenVINO pads in float32"
        )
    x, count = emit[op.data], rank(op.data)
    if (pads := onnx.sizes(op.pads)) is None:
        halves = emit.integers(0), emit.integers([count, count])
        before, after = emit.results(ngraph.VariadicSplit(emit.vector(op.pads), *halves))
    else:
        reaches = [maximum(*pair) for pair in op.amounts()]
        too_far = (n != 0 and at_least(n, dim) for n, dim in zip(reaches, shape(x), strict=True))
        if (op.mode == "reflect" and any(too_far)) or not all(at_least(n, 0) for n in pads):
            return None
        before, after = emit.sizes(pads[:count]), emit.sizes(pads[count:])
    return emit.sized(ngraph.Pad(x, before, after, emit.optional(value), op.mode))


@lower
def block_shuffle(op: onnx.DepthToSpace | onnx.SpaceToDepth, emit: Lowerer) -> list[Value]:
    kind = ngraph.DepthToSpace if isinstance(op, onnx.DepthToSpace) else ngraph.SpaceToDepth
    return emit.sized(kind(emit[op.input], op.blocksize, BLOCK_ORDERS[op.mode]))


@lower
def random_uniform(op: onnx.RandomUniformLike, emit: Lowerer) -> Value:
    """Each op gets its own stream: without seeds, OpenVINO would give several the same numbers."""
    seed = int(np.float32(op.seed or 0).view(np.uint32))
    dims = emit.sizes(shape(op.result) or [1])
    low, high = (emit.constant(bound, FLOAT32) for bound in (op.low, op.high))
    if is_static(op.result):  # the CPU would run what follows from constants only once
        low = emit.add(low, emit.zero_from_inputs())
    drawn = emit(ngraph.RandomUniform(dims, low, high, FLOAT32, seed, next(emit.random_streams)))
    drawn = emit.cast(drawn, emit.element_type(dtype(op.result)))
    return with_known_sizes(drawn, op.result) if rank(op.result) else emit.reshape(drawn, ())
