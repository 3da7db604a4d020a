"""Integers, which many operators should take but do not."""

from pycomp.dialects import webnn
from pycomp.dialects.core import INT32, Value, constant, dtype, producer, scalar
from pycomp.passes.to_webnn.builder import Builder
from pycomp.passes.to_webnn.faults import faults

_LOGICAL = webnn.LogicalAnd | webnn.LogicalOr | webnn.LogicalXor
_WITHOUT_BYTES = (
    webnn.Unary
    | webnn.Binary
    | webnn.Where
    | webnn.Reduction
    | webnn.CumulativeSum
    | webnn.Pad
    | webnn.Tile
    | webnn.ScatterND
)


@faults
def compute_bytes_as_int32(op: _WITHOUT_BYTES, emit: Builder) -> Value | None:
    """The cast back wraps, as arithmetic on bytes would."""
    narrow = {
        field.name: value
        for field, value in zip(op.operand_fields, op.operands, strict=True)
        if dtype(value).bits == 8 and field.name != "condition"
    }
    if not narrow or isinstance(op, _LOGICAL):
        return None
    wide = op.but(**{name: emit.cast(value, INT32) for name, value in narrow.items()})
    return emit.cast(emit(wide), dtype(op.result))


@faults
def clamp_integers(op: webnn.Clamp, emit: Builder) -> Value | None:
    if dtype(x := op.input).is_float:
        return None
    least, most = dtype(x).bounds
    if op.min_value > least:
        x = emit.binary(webnn.Max, x, int(min(op.min_value, most)))
    if op.max_value < most:
        x = emit.binary(webnn.Min, x, int(max(op.max_value, least)))
    return x


@faults
def prelu_of_integers(op: webnn.Prelu, emit: Builder) -> Value | None:
    if dtype(op.input).is_float:
        return None
    is_negative = emit.binary(webnn.Lesser, op.input, 0)
    return emit.where(is_negative, emit.mul(op.input, op.slope), op.input)


@faults
def divide_by_zero(op: webnn.Div, emit: Builder) -> Value | None:
    """One zero divisor, even in an element that is thrown away, makes every quotient 0."""
    if dtype(op.b).is_float or ((data := constant(op.b)) and data.array().all()):
        return None
    if (mended := producer(op.b, webnn.Where)) and mended.false_value is _zero_tested(mended):
        return None
    is_zero = emit.binary(webnn.Equal, op.b, 0)
    return emit(op.but(b=emit.where(is_zero, emit.like(1, op.b), op.b)))


def _zero_tested(choice: webnn.Where) -> Value | None:
    """The value whose zeros this replaces with ones, if it does that."""
    test = producer(choice.condition, webnn.Equal)
    return test.a if test and scalar(test.b) == 0 and scalar(choice.true_value) == 1 else None
