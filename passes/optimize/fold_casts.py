"""Removing casts that cannot change any value, in any dialect."""

from pycomp.dialects.core import (
    BOOL,
    CastOp,
    ConstantOp,
    DType,
    Emit,
    Value,
    dtype,
    producer,
)
from pycomp.passes.rewrite import RulePass, Rules

fold_casts = Rules()


@fold_casts
def to_same_type(op: CastOp, emit: Emit) -> Value | None:
    return op.operands[0] if dtype(op.operands[0]) is dtype(op.result) else None


@fold_casts
def of_constant(op: CastOp, emit: Emit) -> Value | None:
    if (source := producer(op.operands[0], ConstantOp)) is None:
        return None
    data, to = source.value, dtype(op.result)
    if to.kind == "string" or (to.bits > data.dtype.bits and not data.is_small):
        return None
    converted = op.converted(data)
    return None if converted is None else emit(source.but(value=converted))


@fold_casts
def chain(op: CastOp, emit: Emit) -> Value | None:
    if (first := producer(op.operands[0], CastOp)) is None:
        return None
    source, middle, to = dtype(first.operands[0]), dtype(first.result), dtype(op.result)
    if not first.is_plain or not can_skip(source, middle, to):
        return None
    if not op.is_plain and (to is source or not middle.holds(source)):
        return None
    return first.operands[0] if to is source else emit(op.applied_to(first.operands[0]))


def can_skip(source: DType, middle: DType, to: DType) -> bool:
    """Whether casting straight from `source` gives what casting through `middle` does."""
    if middle is source or middle is to:
        return True
    if middle is BOOL:
        return False
    if source.is_integer and middle.is_integer:
        needed = source.bits if to is BOOL else to.bits
        if not to.is_float and needed <= middle.bits:
            return True  # the middle type keeps all the low bits that matter
    elif source.is_integer and middle.bits >= 16:
        overflows_first = to.is_float and to.bounds[1] < middle.exact_integers[1] / 2
        if to is BOOL or overflows_first:
            return True  # what the middle type rounds comes out the same either way
    if not middle.holds(source):
        return False
    # Out of range, an integer wraps where a float has no defined result.
    return not (middle.is_float and not source.is_float and to.is_integer) or to.holds(source)


class FoldCasts(RulePass):
    """Drop casts to the same type, shorten chains of casts losslessly, and cast constants."""

    name = "fold-casts"
    rules = fold_casts
