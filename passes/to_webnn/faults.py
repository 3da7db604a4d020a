"""Valid WebNN that Chromium computes wrongly or refuses to build.

Most faults have no remedy here: the lowering declines them, and the shared decompositions take
over. A remedy is for what those would make slower, or cannot see.
"""

import math
from collections.abc import Sequence

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import (
    INT4,
    INT8,
    UINT4,
    Value,
    constant,
    dtype,
    known,
    operand_orders,
    producer,
    rank,
    scalar,
    shape,
    users,
)
from pycomp.dialects.core.matching import constant_last
from pycomp.dialects.webnn.weights import is_weight
from pycomp.passes.lowering import Fault
from pycomp.passes.to_webnn.shorthands import Builder

_Sliding = webnn.Convolution | webnn.Pool2d


def _pools_irregularly(op: webnn.Pool2d) -> bool:
    """The kernels themselves pad only as TensorFlow's SAME, and l2Pool2d not even so."""
    if op.dilations != (1, 1) or op.output_sizes or op.output_shape_rounding != "floor":
        return True
    image = op.image(op.input)
    windows = map(onnx.Window, image, op.window_dimensions or image, op.strides)
    same = [n for w in (each.same("SAME_UPPER") for each in windows) for n in (w.before, w.after)]
    return any(op.padding) and (list(op.padding) != same or isinstance(op, webnn.L2Pool2d))


def _has_options(op: webnn.ConvTranspose2d) -> bool:
    is_cut = any(op.padding + op.output_padding) or op.output_sizes is not None
    return is_cut or op.groups > 1 or op.dilations != (1, 1)


def _within_room(op: _Sliding, steps: Sequence[int]) -> tuple[int, ...]:
    """Strides or dilations, capped at the image's size. The module does so for a dynamic one."""
    pairs = zip(steps, op.room(), strict=True)
    return tuple(min(step, size) if isinstance(size, int) else step for step, size in pairs)


def _steps_too_far(op: _Sliding) -> bool:
    return any(_within_room(op, steps) != steps for steps in (op.strides, op.dilations))


def shorter_steps(op: _Sliding, emit: Builder) -> Value:
    strides, dilations = (_within_room(op, steps) for steps in (op.strides, op.dilations))
    return emit(op.but(strides=strides, dilations=dilations))


def _may_overflow(op: webnn.Softplus) -> bool:
    return not ((negation := producer(op.input, webnn.Neg)) and producer(negation.input, webnn.Abs))


def stable_softplus(op: webnn.Softplus, emit: Builder) -> Value:
    """Shorter and quicker than the decomposition, which has to build `log1p`."""
    tail = emit(webnn.Softplus(emit(webnn.Neg(emit(webnn.Abs(op.input))))))
    return emit.add(emit(webnn.Relu(op.input)), tail)


def _is_unguarded(op: webnn.Log) -> bool:
    return not all(
        isinstance(u, webnn.Where) and u.false_value is op.input for u in users(op.result)
    )


def guarded_log(op: webnn.Log, emit: Builder) -> Value:
    return emit.where(emit.binary(webnn.Lesser, op.input, math.inf), emit(op.but()), op.input)


def _may_divide_by_zero(op: webnn.Div) -> bool:
    if dtype(op.b).is_float or ((data := constant(op.b)) and data.array().all()):
        return False
    choice = producer(op.b, webnn.Where)
    if not choice or not (test := producer(choice.condition, webnn.Equal)):
        return True
    return (test.a, scalar(test.b), scalar(choice.true_value)) != (choice.false_value, 0, 1)


def nonzero_divisor(op: webnn.Div, emit: Builder) -> Value:
    return emit(op.but(b=emit.where(emit.binary(webnn.Equal, op.b, 0), emit.like(1, op.b), op.b)))


def _has_constant_first(op: webnn.Max | webnn.Min) -> bool:
    return bool(constant(op.a) and rank(op.a) and not constant(op.b))


def swapped(op: webnn.Max | webnn.Min, emit: Builder) -> Value:
    return emit(op.but(a=op.b, b=op.a))


def _is_always_zero(op: webnn.Mul | webnn.Div) -> bool:
    orders = operand_orders(op)
    return dtype(op.a).is_float and any(scalar(a) == 0 and not constant(b) for a, b in orders)


def computed_zero(op: webnn.Mul | webnn.Div, emit: Builder) -> Value:
    x, _ = constant_last(op)
    factor = x if isinstance(op, webnn.Mul) else emit.binary(webnn.Div, 1, x)
    return emit.expand(emit.sub(factor, factor), shape(op.result))


def _runs_in_browser(op: webnn.DequantizeLinear) -> bool:
    """Whether it would run in the browser, not on loading, and a Cast could read its input."""
    return not is_weight(op.result) and (dtype(op.input).bits >= 8 or bool(constant(op.input)))


def _is_uint4_weight(op: webnn.DequantizeLinear) -> bool:
    return dtype(op.input) is UINT4 and is_weight(op.result)


def as_int4(op: webnn.DequantizeLinear, emit: Builder) -> Value:
    """Codes and zero points that are both 8 less mean the same."""
    codes, zero_point = (
        emit.constant(known(each, "a weight").astype(INT8) - 8, INT4)
        for each in (op.input, op.zero_point)
    )
    return emit(webnn.DequantizeLinear(codes, op.scale, zero_point))


def _casts_four_bits(op: webnn.Cast) -> bool:
    return dtype(op.input).bits < 8 and op.data_type.is_float and not constant(op.input)


def by_dequantizing(op: webnn.Cast, emit: Builder) -> Value:
    return emit.dequantized(op.input, op.data_type)


FAULTS = (
    Fault(webnn.Pool2d, "miscomputes padded pools, and builds no dilated ones", _pools_irregularly),
    Fault(webnn.ConvTranspose2d, "builds only plain transposed convolutions", _has_options),
    Fault(webnn.Pad, "has no edge padding, and reflects slowly", lambda op: op.mode != "constant"),
    Fault(webnn.GatherElements | webnn.ScatterElements, "takes only constant element indices"),
    Fault(webnn.Triangular, "turns the infinities that it should drop into NaN"),
    Fault(webnn.ReduceLogSum | webnn.ReduceLogSumExp, "gives no logarithm of a sum above 88"),
    Fault(webnn.QuantizeLinear, "quantizes wrongly next to ties"),
    Fault(
        webnn.DequantizeLinear,
        "fuses dequantizing into integer kernels that are wrong",
        _runs_in_browser,
    ),
    Fault(webnn.DequantizeLinear, "has no uint4", _is_uint4_weight, as_int4),
    Fault(webnn.Cast, "casts no 4-bit integers", _casts_four_bits, by_dequantizing),
    Fault(
        _Sliding, "refuses strides and dilations beyond the image", _steps_too_far, shorter_steps
    ),
    Fault(webnn.Softplus, "gives no softplus above 88", _may_overflow, stable_softplus),
    Fault(webnn.Log, "gives 88 as the logarithm of infinity and NaN", _is_unguarded, guarded_log),
    Fault(
        webnn.Div, "makes every quotient 0 if one divisor is", _may_divide_by_zero, nonzero_divisor
    ),
    Fault(
        webnn.Max | webnn.Min,
        "may not build a constant before a bound",
        _has_constant_first,
        swapped,
    ),
    Fault(
        webnn.Mul | webnn.Div,
        "folds a product with 0 into a constant that does not build",
        _is_always_zero,
        computed_zero,
    ),
)
