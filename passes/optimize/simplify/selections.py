"""A Slice or Gather moved ahead of the work whose results it discards.

A transformer that classifies by one token, say, needs only that token's row in its last layer.
"""

from collections.abc import Callable
from typing import TypeAlias

from xdsl.ir import Operation

from pycomp.dialects import onnx
from pycomp.dialects.core import Dim, Sym, Value, producer, product, rank, shape, size
from pycomp.dialects.core.shapes import with_size
from pycomp.dialects.onnx.slicing import run_along
from pycomp.passes.optimize.simplify import simplify

Axes: TypeAlias = dict[int, int]
"""Maps an operand's index to its axis that corresponds to a given axis of the result."""
Select: TypeAlias = Callable[[Value, int], Value]
_LONG = 2**30


@simplify
def early_slice(op: onnx.Slice, emit: onnx.Builder) -> Value | None:
    if len(op.axes) != 1:
        return None
    (axis,), (start,), (end,) = op.axes, *(onnx.known_sizes(b, "bounds") for b in op.operands[1:])
    whole = shape(op.data)[axis]
    # Of an open size, a slice takes no more than it would of a long axis.
    most = run_along(_LONG if isinstance(whole, Sym) else whole, start, end, *op.steps).length
    if not _is_small_part(most, whole):
        return None
    return _selected_early(op, axis, emit, lambda x, along: emit(op.but(data=x, axes=(along,))))


@simplify
def early_gather(op: onnx.Gather, emit: onnx.Builder) -> Value | None:
    def select(x: Value, along: int) -> Value:
        return emit.gather(x, emit.reshape(op.indices, [size(op.indices)]), along)

    if rank(op.indices) > 1 or not _is_small_part(size(op.indices), shape(op.data)[op.axis]):
        return None
    result = _selected_early(op, op.axis, emit, select)
    return result and emit.reshape(result, shape(op.result))


def _is_small_part(part: Dim, whole: Dim) -> bool:
    """Selecting from several operands costs more than from one result, unless much is saved."""
    return part == 1 if isinstance(whole, Sym) else isinstance(part, int) and 0 < 2 * part <= whole


def _selected_early(
    selection: onnx.Slice | onnx.Gather, axis: int, emit: onnx.Builder, select: Select
) -> Value | None:
    plan = _plan(selection, axis)
    if not plan or onnx.weights(selection.data) is not None:
        return None
    parts: dict[tuple[Value, int], Value] = {}
    for op, along, axes in reversed(plan):
        operands = list(op.operands)
        for index, source in axes.items():
            if (key := (operands[index], source)) not in parts:
                parts[key] = select(*key)
            operands[index] = parts[key]
        if isinstance(op, onnx.Reshape):
            dims = with_size(shape(op.result), along, shape(operands[0])[axes[0]])
            parts[op.result, along] = emit.reshape(operands[0], dims)
        else:
            names = (field.name for field in op.operand_fields)
            parts[op.result, along] = emit(
                op.but(**dict(zip(names, op.by_slot(operands), strict=True)))
            )
    return parts[selection.data, axis]


def _plan(selection: Operation, axis: int) -> list[tuple[onnx.OnnxOp, int, Axes]]:
    """The ops whose users all need only the selected part of the result, in reverse order."""
    plan = []
    wanted: dict[Value, list[int]] = {}
    waiting = [(selection.operands[0], axis)]
    while waiting:
        value, along = waiting.pop()
        wanted.setdefault(value, []).append(along)
        op = producer(value, onnx.OnnxOp)
        if op is None or op.parent is not selection.parent:
            continue
        if wanted[value] == [along] * value.uses.get_length() and (axes := _sources(op, along)):
            plan.append((op, along, axes))
            waiting += ((op.operands[index], source) for index, source in axes.items())
    return plan


def _sources(op: onnx.OnnxOp, axis: int) -> Axes | None:
    """The operands' axes for `axis`, if each index of it depends only on the same index."""
    match op:
        case onnx.Elementwise():
            return _broadcast(op, axis, *range(len(op.operands)))
        case onnx.Transpose():
            return {0: op.perm[axis]}
        case onnx.Reshape() if onnx.sizes(op.shape) is not None:
            old, new = shape(op.data), shape(op.result)
            same = (a for a, dim in enumerate(old) if dim == new[axis])
            return next(({0: a} for a in same if product(old[:a]) == product(new[:axis])), None)
        case onnx.Reduce():
            kept = [a for a in range(rank(op.data)) if op.keepdims or a not in op.axes]
            return None if kept[axis] in op.axes else {0: kept[axis]}
        case onnx.Normalizing() if axis != op.axis:
            return {0: axis}
        case onnx.LayerNormalization() | onnx.RMSNormalization() if axis < op.axis:
            return {0: axis}
        case onnx.MatMul() if min(map(rank, op.operands)) > 1 and axis == rank(op.result) - 2:
            return {0: rank(op.a) - 2}
        case onnx.Gemm() if axis == 0 and not op.trans_a:
            return _broadcast(op, axis, 0, 2)
        case onnx.Attention() if axis == 2:
            return _broadcast(op, axis, 0, 3)
    return None


def _broadcast(op: onnx.OnnxOp, axis: int, *positions: int) -> Axes | None:
    """For operands that align with the result from the last axis."""
    axes, length = {}, shape(op.result)[axis]
    for index, operand in enumerate(op.operands):
        source = axis - rank(op.result) + rank(operand)
        if index in positions and source >= 0 and shape(operand)[source] != 1:
            if shape(operand)[source] != length:  # an open size that may turn out to be 1
                return None
            axes[index] = source
    return axes
