"""Joining a slice that is empty at some sizes, as `cat([start, x[:, :-1]])` is for one token.

ncnn has no empty tensors, so the part is computed with a spare element, which is then cut off.
"""

from pycomp.dialects import onnx
from pycomp.dialects.core import Sym, Value, producer, rank, shape, supported
from pycomp.dialects.core.least_sizes import is_positive, needed_for
from pycomp.dialects.core.shapes import with_rank, with_size
from pycomp.passes.to_ncnn.builder import lower

_REACH = 6
"""How many ops may lie between the slice and the join. Past it, the files state a least size."""


@lower
def join_with_spares(op: onnx.Concat, emit: onnx.Builder) -> Value | None:
    axis, parts = op.axis, op.inputs
    thin = [_may_run_out(part, axis) for part in parts]
    if all(thin) or not any(thin):
        return None
    middle = thin.index(False)
    joined = parts[middle]
    for index in [*reversed(range(middle)), *range(middle + 1, len(parts))]:
        part, in_front = parts[index], index < middle
        if thin[index]:
            part = _with_spare(emit, part, axis, in_front)
            supported(not _may_run_out(part, axis), "one of its parts may be empty")
        joined = emit.concat([part, joined] if in_front else [joined, part], axis)
        if thin[index]:
            joined = emit.slice(joined, axis, 1) if in_front else emit.slice(joined, axis, 0, -1)
    return joined


@lower
def pad_with_spares(op: onnx.Pad, emit: onnx.Builder) -> Value | None:
    if op.mode != "constant":
        return None
    amounts, filler = op.amounts(), op.constant_value or emit.like(0, op.data)
    for axis, pair in enumerate(amounts):
        grows = any(pair) and all(isinstance(amount, int) and amount >= 0 for amount in pair)
        if grows and _may_run_out(op.data, axis):
            dims = shape(op.data)
            before, after = (
                [emit.expand(filler, with_size(dims, axis, amount))] if amount else []
                for amount in pair
            )
            joined = emit.concat([*before, op.data, *after], axis)
            return emit.pad(joined, [*amounts[:axis], (0, 0), *amounts[axis + 1 :]], filler)
    return None


def _may_run_out(value: Value, axis: int, reach: int = _REACH) -> bool:
    """Whether the axis is sliced or expanded, and can be empty where its source is not."""
    length = shape(value)[axis]
    if not isinstance(length, Sym) or (op := producer(value, onnx.OnnxOp)) is None:
        return False
    if isinstance(op, onnx.Slice) and axis in op.axes:
        if set(op.steps) != {1} or None in (onnx.sizes(op.starts), onnx.sizes(op.ends)):
            return False
        least = dict.fromkeys(length.names, 1)
        return not is_positive(length, least | (needed_for(shape(op.data)[axis], least) or {}))
    if isinstance(op, onnx.Expand) and with_rank(shape(op.input), rank(value))[axis] == 1:
        return not is_positive(length, dict.fromkeys(length.names, 1))
    sources = _sources(op, axis) if reach else {}
    return bool(sources) and all(
        shape(operand := getattr(op, name))[place] == length
        and _may_run_out(operand, place, reach - 1)
        for name, place in sources.items()
    )


def _with_spare(emit: onnx.Builder, value: Value, axis: int, in_front: bool) -> Value:
    """A value that `_may_run_out`, with one more element of no meaning."""
    op = producer(value, onnx.OnnxOp)
    assert op is not None
    if isinstance(op, onnx.Slice):
        amounts = [(0, 0)] * rank(value)
        amounts[axis] = (1, 0) if in_front else (0, 1)
        runs = op.runs()
        bounds = {each: (runs[each].start, runs[each].end + (each == axis), 1) for each in op.axes}
        return emit.slices(emit.pad(op.data, amounts), bounds)
    if isinstance(op, onnx.Expand):
        return emit.expand(op.input, with_size(shape(value), axis, shape(value)[axis] + 1))
    longer = {
        name: _with_spare(emit, getattr(op, name), place, in_front)
        for name, place in _sources(op, axis).items()
    }
    return emit(op.but(**longer))


def _sources(op: onnx.OnnxOp, axis: int) -> dict[str, int]:
    """The operands' axes for `axis`, if each index of it depends only on the same index."""
    from_end = axis - rank(op.result)
    match op:
        case onnx.Transpose():
            return {"data": op.perm[axis]}
        case onnx.MatMul() if rank(op.b) == 2 and from_end < -1:
            return {"a": axis}
        case onnx.Gather() if 0 <= axis - op.axis < rank(op.indices):
            return {"indices": axis - op.axis}
        case onnx.Elementwise():
            operands = ((field.name, getattr(op, field.name)) for field in op.operand_fields)
            return {
                name: rank(operand) + from_end
                for name, operand in operands
                if operand is not None and with_rank(shape(operand), rank(op.result))[axis] != 1
            }
    return {}
