"""Valid WebNN that browsers need not take: it is beyond the specification's minimum, or Core ML.

This follows the specification and Chromium's source. Chromium on Linux runs all of it.
"""

from pycomp.dialects import webnn
from pycomp.dialects.core import INT32, Value, constant, dtype, producer, rank
from pycomp.dialects.webnn.weights import is_weight
from pycomp.passes.lowering import Fault
from pycomp.passes.to_webnn.shorthands import Builder

PORTABLE_RANK = 5

_Moving = webnn.Concat | webnn.Expand | webnn.Split | webnn.Reverse
_Normalizing = webnn.BatchNormalization | webnn.InstanceNormalization | webnn.LayerNormalization


def is_stored(value: Value) -> bool:
    """Whether it is a weight, or the cast of one that is kept in half precision."""
    return is_weight(value) or bool((cast := producer(value, webnn.Cast)) and constant(cast.input))


def _has_many_axes(op: webnn.WebNNOp) -> bool:
    """Of a reshape or a stored weight, any rank will do: they merge with their neighbours."""
    if max(map(rank, (*op.operands, *op.results))) <= PORTABLE_RANK:
        return False
    return not (is_stored(op.result) or isinstance(op, webnn.Reshape))


def _computes_on_bytes(op: webnn.WebNNOp) -> bool:
    data = op.true_value if isinstance(op, webnn.Where) else op.operands[0]
    return dtype(data).bits == 8 and not isinstance(op, webnn.Logical)


def _is_on_integers(op: webnn.WebNNOp) -> bool:
    return not dtype(op.operands[0]).is_float


def moved_as_int32(op: _Moving | webnn.Transpose, emit: Builder) -> list[Value]:
    """Done after the lowering, so that tuning has had its chance to remove the op."""
    wide = [emit.cast(x, INT32) for x in op.operands]
    moved = op.but(inputs=wide) if isinstance(op, webnn.Concat) else op.but(input=wide[0])
    return [emit.cast(result, dtype(op.result)) for result in emit.results(moved)]


def _computes_parameters(op: _Normalizing) -> bool:
    return not all(map(is_stored, op.operands[1:]))


def _computes_weights(op: webnn.Lstm) -> bool:
    weights = op.weight, op.recurrent_weight, op.bias, op.recurrent_bias, op.peephole_weight
    return not all(each is None or is_weight(each) for each in weights)


_WITHOUT_BYTES = (
    webnn.Unary
    | webnn.Binary
    | webnn.Where
    | webnn.Reduction
    | webnn.ArgMax
    | webnn.ArgMin
    | webnn.CumulativeSum
    | webnn.Tile
    | webnn.ScatterND
)

FREE_TO_AVOID = (
    Fault(webnn.WebNNOp, f"may lack operators of over {PORTABLE_RANK} axes", _has_many_axes),
    Fault(_WITHOUT_BYTES, "has few operators for 8-bit integers", _computes_on_bytes),
    Fault(_Moving, "may not move 8-bit integers", _computes_on_bytes, moved_as_int32),
    Fault(
        webnn.Clamp | webnn.Pad | webnn.Prelu | webnn.Relu,
        "may have it only for floats",
        _is_on_integers,
    ),
    Fault(webnn.Clamp, "may need bounds that differ", lambda op: op.min_value == op.max_value),
    Fault(webnn.Gather, "may not gather a scalar", lambda op: not rank(op.result)),
    Fault(_Normalizing, "may need constants to normalize with", _computes_parameters),
    Fault(
        webnn.Convolution,
        "may need a constant bias",
        lambda op: op.bias is not None and not is_stored(op.bias),
    ),
)
"""What every profile avoids, since the alternative is as fast."""

COSTLY_TO_AVOID = (
    Fault(webnn.Transpose, "may not move 8-bit integers", _computes_on_bytes, moved_as_int32),
    Fault(webnn.ReduceProduct, "may have it only for floats", _is_on_integers),
    Fault(webnn.Lstm, "needs constant weights", _computes_weights),
)
"""What only the portable profile avoids: the alternative needs 4x the memory, or is unrolled."""
