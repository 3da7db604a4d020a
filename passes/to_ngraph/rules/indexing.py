"""Gathering, scattering, sorting and searching."""

from typing import Literal

import numpy as np

from pycomp.dialects import ngraph, onnx
from pycomp.dialects.core import BOOL, Shape, Value, constant, dtype, producer, rank, scalar, shape
from pycomp.dialects.core.dims import symbols
from pycomp.dialects.core.shapes import with_size
from pycomp.passes.analysis.ranges import contents
from pycomp.passes.rewrite.editing import with_known_sizes
from pycomp.passes.to_ngraph.builder import Lowerer
from pycomp.passes.to_ngraph.rules import lower

REDUCTIONS: dict[str, Literal["none", "sum", "prod", "min", "max"]] = {
    "none": "none",
    "add": "sum",
    "mul": "prod",
    "min": "min",
    "max": "max",
}


@lower
def gather(op: onnx.Gather, emit: Lowerer) -> Value:
    return emit.gather(emit[op.data], emit.indices(op.indices), op.axis)


def _from_start(emit: Lowerer, source: Value, lengths: Shape) -> Value:
    """Indices that are never negative. With one that is, release 2024.6 reads other memory."""
    indices = emit.indices(source)
    if contents(source).low >= 0:
        return indices
    element = dtype(indices)
    if (data := constant(source)) is not None and not symbols(lengths):
        return emit.constant(data.array() + (data.array() < 0) * np.array(lengths), element)
    is_negative = emit.cast(emit.less(indices, 0), element)
    return emit.add(indices, emit.mul(is_negative, emit.cast(emit.sizes(lengths), element)))


@lower
def gather_elements(op: onnx.GatherElements, emit: Lowerer) -> Value | None:
    data, indices = (with_size(shape(each), op.axis, 1) for each in op.operands)
    # The plugin drops a Slice before this layer, and then finds that the shapes differ.
    if data != indices or producer(emit[op.data], ngraph.Slice):
        return None
    places = _from_start(emit, op.indices, (shape(op.data)[op.axis],))
    return emit(ngraph.GatherElements(emit[op.data], places, op.axis))


@lower
def gather_nd(op: onnx.GatherND, emit: Lowerer) -> Value:
    lengths = shape(op.data)[op.batch_dims :][: int(shape(op.indices)[-1])]
    places = _from_start(emit, op.indices, lengths)
    return emit(ngraph.GatherND(emit[op.data], places, op.batch_dims))


@lower
def scatter(op: onnx.Scatter, emit: Lowerer) -> Value | None:
    if dtype(op.data) is BOOL and op.reduction != "none":
        return None
    operands = emit[op.data], emit.indices(op.indices), emit[op.updates]
    reduction = REDUCTIONS[op.reduction]
    if isinstance(op, onnx.ScatterElements):
        return emit(ngraph.ScatterElementsUpdate(*operands, emit.integers(op.axis), reduction))
    return emit(ngraph.ScatterNDUpdate(*operands, reduction))


@lower
def top_k(op: onnx.TopK, emit: Lowerer) -> list[Value]:
    count = scalar(op.k)
    k = emit.squeeze(emit.vector(op.k), 0) if count is None else emit.integers(count)
    return emit.sized(ngraph.TopK(emit[op.x], k, op.axis, "max" if op.largest else "min"))


@lower
def arg_extreme(op: onnx.ArgReduce, emit: Lowerer) -> Value | None:
    if op.select_last_index:
        return None
    mode: Literal["max", "min"] = "max" if isinstance(op, onnx.ArgMax) else "min"
    _, index = emit.results(ngraph.TopK(emit[op.data], emit.integers(1), op.axis, mode))
    return index if op.keepdims else emit.squeeze(index, op.axis)


@lower
def non_zero(op: onnx.NonZero, emit: Lowerer) -> list[Value]:
    return emit.sized(ngraph.NonZero(emit[op.x]))


@lower
def unique(op: onnx.Unique, emit: Lowerer) -> list[Value]:
    """Unsorted, the plugin's layer gives garbage unless all its results are used: reorder."""
    axis = None if rank(op.x) == 1 else emit.integers(op.axis)
    layer = ngraph.Unique(emit[op.x], axis)
    if op.sorted:
        return emit.sized(layer)
    values, firsts, inverse, counts = emit.results(layer)
    distinct = emit.gather(emit(ngraph.ShapeOf(firsts)), 0)
    ascending, order = emit.results(ngraph.TopK(firsts, distinct, 0, "min"))
    _, places = emit.results(ngraph.TopK(order, distinct, 0, "min"))
    results = [
        emit.gather(values, order, op.axis),
        ascending,
        emit.gather(places, inverse),
        emit.gather(counts, order),
    ]
    return list(map(with_known_sizes, results, op.results))
