"""Tensors without elements: most targets have none, and the others' kernels mishandle them."""

import numpy as np

from pycomp.dialects import onnx
from pycomp.dialects.core import Value, dtype, is_static, rank, scalar, shape, static_shape
from pycomp.dialects.core.types import is_ranked
from pycomp.passes.decompose import decompose
from pycomp.passes.rewrite.rules import Rules

without_empties = Rules()
"""These also run before the lowering, so that an empty input has no users left."""
decompose.add(without_empties)


def _is_empty(value: Value) -> bool:
    return 0 in shape(value)


@without_empties
def empty_results(op: onnx.OnnxOp, emit: onnx.Builder) -> list[Value] | None:
    if isinstance(op, onnx.Opaque):  # its types are only what the model declares
        return None
    for result in op.results:
        if not (is_ranked(result) and _is_empty(result) and is_static(result)):
            return None
    return [emit.constant(np.zeros(static_shape(result)), dtype(result)) for result in op.results]


@without_empties
def empty_parts(op: onnx.Concat, emit: onnx.Builder) -> Value | None:
    parts = [part for part in op.inputs if not _is_empty(part)]
    return emit.concat(parts, op.axis) if 0 < len(parts) < len(op.inputs) else None


@without_empties
def only_padding(op: onnx.Pad, emit: onnx.Builder) -> Value | None:
    if op.mode != "constant" or not _is_empty(op.data):
        return None
    return emit.expand(op.constant_value or emit.like(0, op.data), shape(op.result))


@without_empties
def empty_reduction(op: onnx.Reduce, emit: onnx.Builder) -> Value | None:
    if not any(shape(op.data)[axis] == 0 for axis in op.axes):
        return None
    dims = [0 if axis in op.axes else 1 for axis in range(rank(op.data))]
    (neutral,) = op.compute([np.zeros(dims, dtype(op.data).numpy)])
    return emit.expand(emit.constant(neutral.reshape(()), dtype(op.result)), shape(op.result))


@without_empties
def empty_product(op: onnx.MatMul | onnx.Gemm, emit: onnx.Builder) -> Value | None:
    if not _is_empty(op.a):
        return None
    if isinstance(op, onnx.Gemm) and op.c is not None and op.beta:
        return emit.expand(emit.mul(op.c, op.beta), shape(op.result))
    return emit.full(shape(op.result), 0, dtype(op.result))


@without_empties
def loop_that_never_runs(op: onnx.Loop, emit: onnx.Builder) -> list[Value] | None:
    if op.most_trips != 0 and scalar(op.condition) != 0:
        return None
    stacks = op.results[len(op.initial) :]
    return [*op.initial, *(emit.full([0, *shape(each)[1:]], 0, dtype(each)) for each in stacks)]
