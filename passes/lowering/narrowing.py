"""Warning where the target's element type is narrower than the model's."""

import numpy as np
from xdsl.ir import OpResult

from pycomp.dialects.core import (
    CastOp,
    Diagnostic,
    DType,
    Op,
    TensorData,
    Value,
    constant,
    dtype,
    producer,
    program,
)
from pycomp.dialects.core.dtypes import convert
from pycomp.dialects.core.types import is_ranked
from pycomp.dialects.onnx import OnnxOp, Quantization, Sizes
from pycomp.passes.lowering.profile import Profile


def narrowed(data: TensorData, to: DType) -> TensorData:
    """The constant in another type. Integers saturate, so that sentinels keep their meaning."""
    if data.dtype.is_integer and to.is_integer and not to.holds(data.dtype):
        (low, high), (least, most) = data.dtype.bounds, to.bounds
        data = data.clip(max(low, least), min(high, most))
    return data.astype(to)


def loses_values(data: TensorData, to: DType) -> bool:
    if to.holds(data.dtype):
        return False
    if data.dtype.is_float:
        return not all(
            np.array_equal(piece, convert(piece, to), equal_nan=True) for piece in data.pieces()
        )
    (low, high), (least, most) = data.extremes(), to.exact_integers
    return low < least or high > most


def may_lose_values(value: Value, to: DType) -> bool:
    """Whether a computed value may not fit `to`, even if its operands do."""
    if to.holds(dtype(value)):
        return False
    op = value.op if isinstance(value, OpResult) else None
    if isinstance(op, CastOp):
        return not to.holds(dtype(op.operands[0]))
    return not (isinstance(op, OnnxOp) and op.only_selects)


def counts_in_floats(op: Op, profile: Profile) -> bool:
    """Whether it works on integers or truth values that the runtime might hold in 16-bit floats."""
    if not profile.narrow_floats or not profile.stored_as_floats or not op.results:
        return False
    computed = (v for v in op.operands if constant(v) is None and not producer(v, Sizes))
    elements = (dtype(value) for value in (*op.results, *computed) if is_ranked(value))
    return any(
        each in profile.stored_as_floats and not (isinstance(op, Quantization) and each.bits <= 8)
        for each in elements
    )


def narrowing_warning(value: Value, to: DType, target: str, port: str | None) -> Diagnostic:
    source = dtype(value)
    low, high = to.exact_integers
    kept = (
        f"values are rounded to {to}"
        if source.is_float
        else f"values from {int(low)} to {int(high)} stay exact"
    )
    what = f"the input {port!r}" if port is not None else "its value"
    return Diagnostic(
        f"{what} is {source}, which runs as {to} on {target}, like every {source} value: {kept}",
        program.node_of(value.op) if isinstance(value, OpResult) else None,
        code="narrowing",
    )
