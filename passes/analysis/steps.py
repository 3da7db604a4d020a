"""Does a value reach a step function, which would magnify an error in its last bit?

A *step* is a discontinuous op: a rounding, a cast to integers or booleans, a comparison. 49 * (1 /
49) is one bit below 1, which is harmless until `Floor` makes 0 of it. So a result that is exact in
IEEE arithmetic has to stay exact where a step follows.

The search ends at an op that *blurs*: one that sums many inexact terms, such as a learned
convolution. Its last bits depend on the order of summation, so no model can rely on them.
"""

import math
from collections.abc import Callable

import numpy as np
from xdsl.dialects.builtin import UnrealizedConversionCastOp
from xdsl.dialects.func import ReturnOp
from xdsl.ir import Operation

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    Op,
    TensorData,
    Value,
    constant,
    dtype,
    producer,
    product,
    shape,
    users,
)
from pycomp.dialects.core.types import holds_floats, is_ranked
from pycomp.passes.analysis.solver import Analysis, Asking, originals
from pycomp.passes.analysis.storage import expanded

_STEPS = (
    *(onnx.Floor, onnx.Ceil, onnx.Round, onnx.Sign, onnx.Mod, onnx.Comparison, onnx.IsInf),
    *(onnx.Range, onnx.NonZero, onnx.Unique, onnx.BitCast),
    *(onnx.Acos, onnx.Asin, onnx.Acosh, onnx.Atanh),  # NaN begins one bit beyond 1
)
_TIE_BREAKERS = (
    *(onnx.QuantizeLinear, onnx.DynamicQuantizeLinear),
    *(onnx.ArgReduce, onnx.TopK, onnx.NonMaxSuppression),
)
"""Steps that show the last bit only at a tie, which among blurred numbers is a coincidence."""
_BLURRING = (
    *(onnx.Normalizing, onnx.Attending, onnx.Recurrent, onnx.DFT, onnx.LRN),
    *(onnx.LayerNormalization, onnx.RMSNormalization),
    *(onnx.InstanceNormalization, onnx.GroupNormalization),
)
_PRODUCTS = (onnx.MatMul, onnx.Gemm, onnx.Convolution)
_SAMPLE = 4096
"""How many of a product's weights are read to tell whether they are learned."""
_FIXED_POINT_BITS = 12
_FEW_TERMS = 4


def is_step(op: Operation, operand: Value) -> bool:
    """Whether the op's result can jump when this operand is off by its last bit."""
    if isinstance(op, _STEPS):
        return True
    if isinstance(op, onnx.Cast):
        return not op.to.is_float
    if isinstance(op, onnx.Resize):
        return operand is not op.input  # its scales are rounded to sizes
    if isinstance(op, onnx.GridSample):
        return operand is op.grid and op.mode == "nearest"
    return (isinstance(op, _TIE_BREAKERS) or _is_unknown(op)) and may_be_exact(operand)


def _is_unknown(op: Operation) -> bool:
    """Whether the analysis cannot see what becomes of the operands: in a subgraph, say."""
    if isinstance(op, onnx.OnnxOp):
        return bool(op.regions) or isinstance(op, onnx.Opaque) or op.dialect_name() != "onnx"
    return not isinstance(op, ReturnOp | UnrealizedConversionCastOp | onnx.Sizes)


def followed_by(test: Callable[[Operation, Value], bool]) -> Analysis[bool]:
    """An analysis of whether a float's error reaches a use for which `test(op, operand)` holds."""

    def rule(value: Value) -> Asking[bool]:
        if not holds_floats(value):
            return False
        for original in originals(value):
            if (yield original):
                return True
        for reader in users(value):
            if test(reader, value):
                return True
            for result in reader.results:
                if (yield result) and not blurs(reader):  # in this order, few weights are read
                    return True
        return False

    return Analysis(rule)


step_follows = followed_by(is_step)
"""Whether an error in the value's last bit can reach a step."""

is_tested = followed_by(lambda op, _: isinstance(op, onnx.IsNaN | onnx.IsInf | onnx.Comparison))
"""Whether an op follows that tells NaN, infinity and the largest number apart."""


@Analysis
def may_be_exact(value: Value) -> Asking[bool]:
    """Whether it may hold exact results, such as whole numbers, and not only blurred ones."""
    op = producer(value, Op)
    if op is None or op.regions or not op.operands or isinstance(op, (*_STEPS, onnx.ArgReduce)):
        return True
    if isinstance(op, onnx.Cast) and not op.to.is_float:
        return True
    if isinstance(op, onnx.Div) and constant(op.b) is None:
        return True  # x / max(x) is exactly 1 somewhere, whatever x holds
    if blurs(op):
        return False
    if isinstance(op, onnx.OnnxOp) and op.only_selects:
        sources = [each for each in op.operands if dtype(each) is dtype(value)] or [op.operands[0]]
    elif isinstance(op, onnx.Mul):  # a computed factor may be a mask, and 0 times anything is 0
        sources = [each for each in op.operands if constant(each) is None] or [op.a]
    else:
        for operand in op.operands:
            if not (yield operand):
                return False
        return True
    for source in sources:
        if (yield source):
            return True
    return False


def must_stay_exact(value: Value) -> bool:
    """Whether a rewrite that changes how this value is rounded could change the model's results."""
    return step_follows(value) and may_be_exact(value)


def has_few_terms(op: Operation) -> bool:
    """Whether it is a matrix product with very short sums, such as positions times frequencies."""
    if not isinstance(op, onnx.MatMul | onnx.Gemm) or not is_ranked(op.a):
        return False
    terms = shape(op.a)[0 if isinstance(op, onnx.Gemm) and op.trans_a else -1]
    return isinstance(terms, int) and terms <= _FEW_TERMS


def _has_tiny_filters(op: Operation) -> bool:
    """Whether it is a convolution with very short sums, such as a scale for each channel."""
    if not isinstance(op, onnx.Conv) or not is_ranked(op.weight):
        return False
    terms = product(shape(op.weight)[1:])
    return isinstance(terms, int) and terms <= _FEW_TERMS


def blurs(op: Operation) -> bool:
    """Whether the last bits of its result depend on the order of summation."""
    if isinstance(op, _PRODUCTS) and not has_few_terms(op) and not _has_tiny_filters(op):
        factors = map(expanded, op.operands[:2])
        return any(each is not None and _is_learned(each) for each in factors)
    return isinstance(op, _BLURRING)


def _is_learned(weights: TensorData) -> bool:
    """False for the weights that sums can be exact with: ones, quarters, a diagonal matrix."""
    if not weights.dtype.is_float or not weights.size:
        return False
    sample = weights.reshape([weights.size]).slice(0, 0, min(weights.size, _SAMPLE)).array()
    magnitudes = np.abs(np.nan_to_num(sample.astype(np.float64)))
    exponent = math.frexp(magnitudes.max())[1]
    in_fixed_point = np.ldexp(magnitudes, max(_FIXED_POINT_BITS - exponent, 0))
    inexact = np.count_nonzero(in_fixed_point % 1)
    return bool(inexact > max(8, 2 * sample.size / math.sqrt(weights.size)))
