"""The transfer functions of the range analysis: each op's result range from its operands'."""

import math
from collections.abc import Hashable, Sequence
from typing import TypeAlias

import numpy as np

from pycomp.dialects import onnx
from pycomp.dialects.core import BOOL, Dim, Op, Value, dtype, producer, product, shape, size
from pycomp.dialects.core.dims import at_least
from pycomp.passes.analysis.contents import (
    Contents,
    add,
    applied,
    multiply,
    subtract,
    total,
    union,
)

_ZERO, _UNIT = Contents(0, 0), Contents(0, 1, whole=False)
_LARGEST_SIZE = 2**31 - 1

_ROUNDINGS = (onnx.Floor, onnx.Ceil, onnx.Round, onnx.Sign)
_KEEP_WHOLE = (
    *(onnx.Add, onnx.Sub, onnx.Mul, onnx.Neg, onnx.Abs, onnx.Relu, onnx.PRelu),
    *(onnx.Min, onnx.Max, onnx.Clip, onnx.Cast),
)
_EXPONENTIALS = (onnx.Exp, onnx.Expm1, onnx.Sinh, onnx.Cosh)
"""Ordinary data overflow in these: exp(89) is infinite."""
_MONOTONIC = (
    *(*_ROUNDINGS, *_KEEP_WHOLE, *_EXPONENTIALS, onnx.Div, onnx.Reciprocal, onnx.Sqrt),
    *(onnx.Log, onnx.Log1p, onnx.Tanh, onnx.Erf, onnx.Sigmoid, onnx.HardSigmoid, onnx.Softplus),
    *(onnx.Softsign, onnx.LeakyRelu, onnx.Elu, onnx.Selu),
    *(onnx.Asin, onnx.Acos, onnx.Atan, onnx.Asinh, onnx.Acosh, onnx.Atanh),
)
"""Elementwise ops that are monotonic between the points -1, 0 and 1."""
_GATED = (onnx.Gelu, onnx.Swish, onnx.HardSwish, onnx.Mish)
"""Each is x times a number from 0 to 1."""
_KEEP_FINITE = (
    *(onnx.Tan, onnx.Attending, onnx.Recurrent, onnx.LRN, onnx.DFT, onnx.Det),
    *(onnx.Resize, onnx.GridSample, onnx.RoiAlign, onnx.Scatter, onnx.DynamicQuantizeLinear),
    *(onnx.ReduceProd, onnx.ReduceLogSumExp, onnx.CumProd, onnx.LogCumSumExp),
)
"""Nothing is known of these but that they make finite results of ordinary data."""
_NORMALIZATIONS = (
    *(onnx.LayerNormalization, onnx.RMSNormalization),
    *(onnx.InstanceNormalization, onnx.GroupNormalization),
)


Held: TypeAlias = dict[Value, Contents]


def deciding_operands(op: Op, index: int) -> Sequence[Value]:
    """Those that `transfer` reads for the result with that index: not sizes or conditions."""
    element = dtype(op.results[index])
    if element is BOOL or not isinstance(op, onnx.OnnxOp) or isinstance(op, onnx.Shape):
        return ()
    if not op.only_selects:
        return op.operands
    return [each for each in op.operands if dtype(each) is element]


def transfer(op: Op, index: int, held: Held, *, ordinary: bool) -> Contents | None:
    """For the result with that index. None means anything of its type."""
    element = dtype(op.results[index])
    if element is BOOL or op.dialect_name() != "onnx":
        return None
    if isinstance(op, onnx.Sizes | onnx.Shape):
        sizes = op.values if isinstance(op, onnx.Sizes) else shape(op.data)
        return union(map(of_size, sizes)).stored_as(element, overflows=True)
    if not isinstance(op, onnx.OnnxOp):
        return None
    overflows = not ordinary or isinstance(op, _EXPONENTIALS)
    if isinstance(op, onnx.Elementwise):
        found = _elementwise(op, held)
    elif op.only_selects:
        found = _selected(op, index, held)
    else:
        found = _summed(op, held, overflows) or _normalized(op, held, overflows)
    if found is None and ordinary and isinstance(op, _KEEP_FINITE):
        # A row of an attention mask that is all -inf has no defined result, so it is passed over.
        data = op.operands[:3] if isinstance(op, onnx.Attending) else op.operands
        return Contents.any_finite(element) if all(held[each].is_finite for each in data) else None
    found = found and found.stored_as(element, overflows=overflows)
    if found and not isinstance(op, onnx.Elementwise) and not op.only_selects:
        # Partial sums that overflow each way cancel to NaN.
        return found._replace(nan=found.nan or (found.minus_infinity and found.plus_infinity))
    return found


def of_size(dim: Dim) -> Contents:
    if isinstance(dim, int):
        return Contents(dim, dim)
    least = next((each for each in (1, 0) if at_least(dim, each)), -_LARGEST_SIZE)
    return Contents(least, _LARGEST_SIZE)


def _elementwise(op: onnx.Elementwise, held: Held) -> Contents | None:
    if isinstance(op, onnx.Where):
        return union([_chosen(op, op.x, held), _chosen(op, op.y, held)])
    x = held[op.operands[0]]
    match op:
        case onnx.Mul() if op.a is op.b:
            return applied(np.square, x, whole=x.whole)
        case onnx.Sin() | onnx.Cos():
            return Contents(-1, 1, whole=False, nan=not x.is_finite)
        case onnx.Mod():
            y = held[op.b]
            if y.may_be(0) or not x.is_finite or not y.is_finite:
                return None
            leader, most = x if op.fmod else y, y.magnitude
            return Contents(-most * (leader.low < 0), most * (leader.high > 0), x.whole and y.whole)
        case onnx.Pow() if dtype(op.a).is_float and (
            (x.low >= 0 and not x.minus_infinity) or held[op.b].low == held[op.b].high
        ):
            return _evaluated(op, held)
        case onnx.Cast() if dtype(op.input).is_integer and op.to.is_integer:
            return x
    if isinstance(op, _GATED):
        return multiply(x, _UNIT)
    return _evaluated(op, held) if isinstance(op, _MONOTONIC) else None


_evaluations: dict[Hashable, Contents] = {}
"""A cache: most layers repeat the previous layer's query, and numpy is slow on tiny arrays."""
_MOST_EVALUATIONS = 4096


def _evaluated(op: onnx.Elementwise, held: Held) -> Contents:
    """The op's own meaning, tried on samples of its operands."""
    operands = [held[each] for each in op.operands]
    key = (type(op), *op.settings().values(), *(slot and held[slot] for slot in op.slots))
    if key not in _evaluations:
        if len(_evaluations) >= _MOST_EVALUATIONS:
            _evaluations.clear()
        keeps_whole = isinstance(op, _KEEP_WHOLE) and all(each.whole for each in operands)
        _evaluations[key] = applied(
            lambda *arrays: op.evaluate(*op.by_slot(arrays)),
            *operands,
            whole=keeps_whole or isinstance(op, _ROUNDINGS),
        )
    return _evaluations[key]


def _chosen(op: onnx.Where, side: Value, held: Held) -> Contents:
    """The range of one side of a Where, narrowed if the condition tests that same value."""
    x, test, holds = held[side], producer(op.condition, onnx.Elementwise), side is op.x
    if test is None or op.x is op.y or test.operands[0] is not side:
        return x
    if isinstance(test, onnx.IsNaN):
        return Contents(nan=x.nan) if holds else x._replace(nan=False)
    data = onnx.weights(test.b) if isinstance(test, onnx.Comparison) else None
    if data is None or data.size != 1 or not dtype(side).is_float:
        return x
    bound = data.array().reshape(())
    if not math.isfinite(at := float(bound)):
        return x
    with np.errstate(over="ignore"):
        below, above = (float(np.nextafter(bound, bound + way)) for way in (-math.inf, math.inf))
    if isinstance(test, onnx.Equal):
        return x._replace(low=above) if not holds and x.low == at else x
    is_strict = isinstance(test, onnx.Greater | onnx.Less) == holds
    nan = x.nan and not holds
    if isinstance(test, onnx.Greater | onnx.GreaterOrEqual) == holds:
        return x._replace(low=max(x.low, above if is_strict else at), minus_infinity=False, nan=nan)
    return x._replace(high=min(x.high, below if is_strict else at), plus_infinity=False, nan=nan)


def _selected(op: onnx.OnnxOp, index: int, held: Held) -> Contents | None:
    data = op.operands[0]
    match op:
        case onnx.BitCast():
            return None
        case onnx.ArgReduce() | onnx.NonZero():
            return Contents(0, of_size(size(data)).high)
        case onnx.TopK() | onnx.Unique() if index:
            return Contents(0, of_size(size(data)).high)
        case onnx.Concat():
            return union(held.values())
        case onnx.Pad() | onnx.Trilu():
            filler = op.constant_value if isinstance(op, onnx.Pad) else None
            return union([held[data], held[filler] if filler else _ZERO])
        case onnx.Reduce() if 0 in shape(data):
            return None
    return held[data]


def _summed(op: onnx.OnnxOp, held: Held, overflows: bool) -> Contents | None:
    """For sums, means and products of matrices."""
    x, dims = held[op.operands[0]], shape(op.operands[0])
    match op:
        case onnx.Range():
            whole = held[op.start].whole and held[op.delta].whole
            return union([held[op.start], held[op.limit]])._replace(whole=whole)
        case onnx.DequantizeLinear():
            steps = subtract(x, held[op.zero_point]) if op.zero_point else x
            return multiply(steps, held[op.scale])
        case onnx.Scatter() if op.reduction == "none":
            return union([x, held[op.updates]])
        case onnx.ReduceMean() if 0 not in dims:
            return total(x, Contents(1, 1))._replace(whole=False)
        case onnx.AveragePool():
            return total(x, Contents(0, 1))._replace(whole=False)
        case onnx.CumSum():
            return total(x, _up_to(dims[op.axis]))
        case onnx.ReduceSum() | onnx.ReduceL1() | onnx.ReduceSumSquare() | onnx.ReduceL2():
            term = x if isinstance(op, onnx.ReduceSum) else applied(np.abs, x, whole=x.whole)
            squares = isinstance(op, onnx.ReduceSumSquare | onnx.ReduceL2)
            count = of_size(product(dims[axis] for axis in op.axes))
            found = total(multiply(term, term) if squares else term, count)
            if not isinstance(op, onnx.ReduceL2):
                return found
            return applied(
                np.sqrt, found.stored_as(dtype(op.data), overflows=overflows), whole=False
            )
        case onnx.MatMul():
            return total(multiply(x, held[op.b]), of_size(dims[-1]))
        case onnx.Gemm():
            sums = total(multiply(x, held[op.b]), of_size(dims[not op.trans_a]))
            bias = multiply(held[op.c], Contents.of(np.array(op.beta))) if op.c else _ZERO
            return add(multiply(sums, Contents.of(np.array(op.alpha))), bias)
        case onnx.Convolution():
            channels = shape(op.weight)[isinstance(op, onnx.Conv)]
            terms = _up_to(channels * product(shape(op.weight)[2:]))
            sums = total(multiply(x, held[op.weight]), terms)
            return add(sums, held[op.bias]) if op.bias else sums
    return None


def _up_to(count: Dim) -> Contents:
    return of_size(count)._replace(low=0)


def _normalized(op: onnx.OnnxOp, held: Held, overflows: bool) -> Contents | None:
    x = held[op.operands[0]]
    if isinstance(op, onnx.Normalizing):
        if isinstance(op, onnx.Softmax):
            return _UNIT._replace(nan=not x.is_finite)
        return Contents(dtype(op.input).bounds[0], 0, False, not x.is_finite, x.minus_infinity)
    if isinstance(op, onnx.BatchNormalization):
        variance = add(held[op.variance], Contents(op.epsilon, op.epsilon, whole=False))
        inverse = applied(lambda each: 1 / np.sqrt(each), variance, whole=False)
        unit = multiply(subtract(x, held[op.mean]), inverse)
    elif isinstance(op, _NORMALIZATIONS):
        dims = shape(op.input)
        first = op.axis if isinstance(op, onnx.LayerNormalization | onnx.RMSNormalization) else 1
        most = math.sqrt(of_size(product(dims[first:])).high)
        squares = multiply(x, x).stored_as(dtype(op.input), overflows=overflows)
        unit = Contents(-most, most, whole=False, nan=not squares.is_finite or op.epsilon <= 0)
    else:
        return None
    scale, bias = op.scale, getattr(op, "bias", None)
    scaled = multiply(unit, held[scale]) if scale else unit
    return add(scaled, held[bias]) if bias else scaled
