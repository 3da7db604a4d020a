"""A one-hot vector times a table is a row of the table."""

import numpy as np

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    INT32,
    INT64,
    Value,
    constant,
    dtype,
    operand_orders,
    producer,
    rank,
    shape,
)
from pycomp.passes.optimize.simplify import simplify


@simplify
def one_hot_product(op: onnx.MatMul, emit: onnx.Builder) -> Value | None:
    """The table gains a row of zeros for indices out of range, clipped to -1 or `count`."""
    cast, table = producer(op.a, onnx.Cast), constant(op.b)
    test = producer(cast.input, onnx.Equal) if cast else None
    if test is None or table is None or rank(op.b) != 2 or not dtype(test.a).is_integer:
        return None
    count = table.shape[0]
    for indices, classes in operand_orders(test):
        if shape(indices)[-1:] in ((), (1,)) and _counts_to(classes, count):
            wide = emit.cast(indices, INT32 if INT32.holds(dtype(indices)) else INT64)
            rows = emit.clip(emit.reshape(wide, shape(op.result)[:-1]), -1, count)
            return emit.gather(emit.constant(table.pad([(0, 1), (0, 0)])), rows)
    return None


def _counts_to(value: Value, count: int) -> bool:
    data = constant(value)
    if data is None or data.size != count or data.shape[-1:] != (count,):
        return False
    return np.array_equal(data.array().reshape(-1), np.arange(count))
