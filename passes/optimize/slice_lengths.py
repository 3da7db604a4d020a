"""`x[start : start + n]` with a data-dependent `start`, for targets that need static shapes."""

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    INT64,
    Array,
    Value,
    dtype,
    is_static,
    producer,
    program,
    shape,
    size,
    static_shape,
    warn,
)
from pycomp.dialects.core.dims import at_least, ceildiv, maximum, unknown
from pycomp.dialects.core.locations import about
from pycomp.dialects.onnx.control import depends_on_data
from pycomp.passes.optimize.propagate import propagate

_POLYNOMIAL: tuple[type[onnx.OnnxOp], ...] = (
    onnx.Add,
    onnx.Sub,
    onnx.Mul,
    onnx.Concat,
    onnx.Movement,
)
_MAX_DEPTH = 16
_MAX_ELEMENTS = 64


class FixSliceLengths(ModulePass):
    """Turn a Slice of fixed length, at an offset that depends on data, into a Gather."""

    name = "fix-slice-lengths"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        slices = (each for each in program.operations(program.body(op)) if _has_offset(each))
        formulas, known = _Formulas(), {}
        for each in list(slices):
            assert isinstance(each, onnx.Slice)
            if (gathered := _gathered(each, formulas)) is not None:
                known[each.result] = gathered
        if known:
            propagate(op, known)


def _has_offset(op: object) -> bool:
    return isinstance(op, onnx.Slice) and onnx.sizes(op.starts) is None and min(op.steps) > 0


def _gathered(op: onnx.Slice, formulas: "_Formulas") -> Value | None:
    starts, ends = (formulas.of(bounds).reshape(-1) for bounds in (op.starts, op.ends))
    for axis, start, end in zip(op.axes, starts, ends, strict=True):
        never_fits = depends_on_data(start) and at_least(end - start, shape(op.data)[axis] + 1)
        if depends_on_data(end - start) or never_fits:
            return None
    emit, x = onnx.Builder(op), op.data
    for index, (axis, step) in enumerate(zip(op.axes, op.steps, strict=True)):
        if depends_on_data(starts[index]):
            count = ceildiv(maximum(ends[index] - starts[index], 0), step)
            offset = emit.cast(emit.gather(emit.reshape(op.starts, [-1]), index), INT64)
            x = emit.gather(x, emit.add(emit.mul(emit.arange(count), step), offset), axis)
        else:
            x = emit.slice(x, axis, starts[index], ends[index], step)
    message = "keeps its length at any offset, so the offset must leave it inside the tensor"
    warn(about(op, message, "offset"))
    return x


class _Formulas:
    """Evaluates small integer tensors symbolically, with a symbol for each unknown element."""

    def __init__(self) -> None:
        self._known: dict[Value, Array] = {}

    def of(self, value: Value, depth: int = 0) -> Array:
        if value not in self._known:
            found = self._computed(value, depth + 1) if depth < _MAX_DEPTH else None
            elements = [unknown() for _ in range(int(size(value)))] if found is None else found
            self._known[value] = np.array(elements, object).reshape(static_shape(value))
        return self._known[value]

    def _computed(self, value: Value, depth: int) -> Array | None:
        if (sizes := onnx.sizes(value)) is not None:
            return np.array(sizes, object)
        op = producer(value, onnx.OnnxOp)
        if op is None or len(op.results) > 1 or not all(map(_is_small_integer, op.operands)):
            return None
        operands = [self.of(operand, depth) for operand in op.operands]
        if isinstance(op, onnx.Cast) and op.to.holds(dtype(op.input)):
            return operands[0]
        if not isinstance(op, _POLYNOMIAL):
            return None
        found = op.evaluate_sizes(*op.by_slot(operands))
        return None if found is None else np.asarray(found, object)


def _is_small_integer(value: Value) -> bool:
    return dtype(value).is_integer and is_static(value) and int(size(value)) <= _MAX_ELEMENTS
