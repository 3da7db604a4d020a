"""Elementwise arithmetic, comparisons and casts."""

from xdsl.ir import Operation

from pycomp.dialects import ngraph, onnx
from pycomp.dialects.core import (
    BOOL,
    FLOAT32,
    INT32,
    DType,
    Value,
    constant,
    dtype,
    rank,
    scalar,
    shape,
    supported,
    users,
)
from pycomp.dialects.core.shapes import with_rank
from pycomp.dialects.ngraph.binary import Binary
from pycomp.dialects.ngraph.unary import Unary
from pycomp.passes.analysis.magnitudes import likely_contents
from pycomp.passes.analysis.solver import Analysis, Asking, originals
from pycomp.passes.analysis.steps import followed_by, is_step
from pycomp.passes.decompose.formulas import computed_in
from pycomp.passes.to_ngraph import exact
from pycomp.passes.to_ngraph.builder import Lowerer
from pycomp.passes.to_ngraph.rules import lower

ON_FLOATS: dict[type[Operation], type[Unary]] = {
    onnx.Acos: ngraph.Acos,
    onnx.Acosh: ngraph.Acosh,
    onnx.Asin: ngraph.Asin,
    onnx.Asinh: ngraph.Asinh,
    onnx.Atan: ngraph.Atan,
    onnx.Atanh: ngraph.Atanh,
    onnx.Ceil: ngraph.Ceiling,
    onnx.Cos: ngraph.Cos,
    onnx.Cosh: ngraph.Cosh,
    onnx.Erf: ngraph.Erf,
    onnx.Exp: ngraph.Exp,
    onnx.Floor: ngraph.Floor,
    onnx.HardSwish: ngraph.HSwish,
    onnx.IsNaN: ngraph.IsNaN,
    onnx.Log: ngraph.Log,
    onnx.Mish: ngraph.Mish,
    onnx.Neg: ngraph.Negative,
    onnx.Relu: ngraph.ReLU,
    onnx.Sigmoid: ngraph.Sigmoid,
    onnx.Sign: ngraph.Sign,
    onnx.Sin: ngraph.Sin,
    onnx.Sinh: ngraph.Sinh,
    onnx.Softplus: ngraph.SoftPlus,
    onnx.Softsign: ngraph.SoftSign,
    onnx.Sqrt: ngraph.Sqrt,
    onnx.Tan: ngraph.Tan,
    onnx.Tanh: ngraph.Tanh,
}
"""On integers, those that take them would pass through float32."""
UNARY: dict[type[Operation], type[Unary]] = {
    onnx.Abs: ngraph.Abs,
    onnx.BitwiseNot: ngraph.BitwiseNot,
    onnx.Not: ngraph.LogicalNot,
}
BINARY: dict[type[Operation], type[Binary]] = {
    onnx.Add: ngraph.Add,
    onnx.And: ngraph.LogicalAnd,
    onnx.BitwiseAnd: ngraph.BitwiseAnd,
    onnx.BitwiseOr: ngraph.BitwiseOr,
    onnx.BitwiseXor: ngraph.BitwiseXor,
    onnx.Equal: ngraph.Equal,
    onnx.Less: ngraph.Less,
    onnx.LessOrEqual: ngraph.LessEqual,
    onnx.Max: ngraph.Maximum,
    onnx.Min: ngraph.Minimum,
    onnx.Mul: ngraph.Multiply,
    onnx.Or: ngraph.LogicalOr,
    onnx.Sub: ngraph.Subtract,
    onnx.Xor: ngraph.LogicalXor,
}
"""Greater and GreaterEqual are missing because they hold for NaN: the operands are swapped."""


@lower
def shift(op: onnx.BitShift, emit: Lowerer) -> Value:
    """A count outside the type's width shifts every bit out; OpenVINO would take it modulo 32."""
    element, x, count = dtype(op.a), emit.cast(emit[op.a], INT32), emit.cast(emit[op.b], INT32)
    last = min(element.bits, 32) - 1
    within = emit.binary(ngraph.Equal, emit.binary(ngraph.BitwiseAnd, count, last), count)
    if op.direction == "LEFT":
        moved = emit.select(within, emit.binary(ngraph.BitwiseLeftShift, x, count), 0)
        return _narrowed(emit, moved, element)
    moved = emit.binary(ngraph.BitwiseRightShift, x, emit.select(within, count, 31))
    return emit.cast(moved, element)


@lower
def small_integers(
    op: onnx.Unary | onnx.Binary | onnx.Clip | onnx.Reduce | onnx.Cumulative, emit: onnx.Builder
) -> list[Value] | None:
    """The plugin saturates 8-bit results and never narrows 16-bit ones, where ONNX wraps."""
    element = dtype(op.operands[0])
    return computed_in(INT32, op, emit) if element.is_integer and element.bits < 32 else None


@lower
def raise_rank_first(op: onnx.Binary, emit: onnx.Builder) -> Value | None:
    """When the plugin fuses an idiom, it forgets the leading axes that broadcasting adds."""
    for name, operand, other in (("a", op.a, op.b), ("b", op.b, op.a)):
        if rank(operand) < rank(other) and constant(operand) is None:
            raised = emit.reshape(operand, with_rank(shape(operand), rank(other)))
            return emit(op.but(**{name: raised}))
    return None


@lower
def large_bound(op: onnx.Min | onnx.Max, emit: Lowerer) -> Value | None:
    """The plugin fuses a lower and an upper bound into a Clamp, which holds them in float32."""
    most = FLOAT32.exact_integers[1]
    if dtype(op.a).is_float or all(abs(scalar(each) or 0) <= most for each in op.operands):
        return None
    a, b = emit[op.a], emit[op.b]
    return emit.select(emit.less(a, b) if isinstance(op, onnx.Min) else emit.less(b, a), a, b)


@lower
def unary(op: onnx.Unary, emit: Lowerer) -> Value | None:
    kind = UNARY.get(type(op)) or (dtype(op.input).is_float and ON_FLOATS.get(type(op)))
    return emit(kind(emit[op.input])) if kind else None


@lower
def binary(op: onnx.Binary, emit: Lowerer) -> Value | None:
    kind = BINARY.get(type(op))
    return emit(kind(emit[op.a], emit[op.b])) if kind else None


@lower
def round_to_even(op: onnx.Round, emit: Lowerer) -> Value:
    return emit(ngraph.Round(emit[op.input], "half_to_even"))


@lower
def is_inf(op: onnx.IsInf, emit: Lowerer) -> Value:
    return emit(ngraph.IsInf(emit[op.input], op.detect_negative, op.detect_positive))


@lower
def where(op: onnx.Where, emit: Lowerer) -> Value:
    return emit.select(emit[op.condition], emit[op.x], emit[op.y])


@lower
def power(op: onnx.Pow, emit: Lowerer) -> Value | None:
    return emit(ngraph.Power(emit[op.a], emit[op.b])) if dtype(op.a).is_float else None


@lower
def divide(op: onnx.Div, emit: Lowerer) -> Value:
    a, b = emit[op.a], emit[op.b]
    if dtype(a).is_integer:
        quotient = exact.integer_quotient(emit, emit.cast(a, INT32), emit.cast(b, INT32))
        return emit.cast(quotient, dtype(a))
    return emit(ngraph.Divide(a, b))


@lower
def cast(op: onnx.Cast, emit: Lowerer) -> Value:
    x, source, to = emit[op.input], dtype(op.input), emit.element_type(op.to)
    if to is BOOL:  # a Convert makes NaN false
        return emit(ngraph.LogicalNot(emit.binary(ngraph.Equal, x, 0)))
    if to.holds(source):
        return emit.cast(x, to)
    if to.is_integer:
        if source.is_integer:
            return _narrowed(emit, x, to)
        return emit.cast(exact.truncated(emit, x) if _may_keep_fraction(op) else x, to)
    supported(to.bits >= 16, f"OpenVINO does not round to {to} as ONNX does")
    shows = _rounding_shows(op.result) and constant(op.input) is None
    return exact.as_float(emit, x, to) if shows else emit.cast(x, to)


def _may_keep_fraction(op: onnx.Cast) -> bool:
    """On ARM, a Convert to integers does nothing if it is fused with the arithmetic after it."""
    if not dtype(op.input).is_float or not _reaches_arithmetic(op.result):
        return False
    return not likely_contents(op.input).whole


@Analysis
def _reaches_arithmetic(value: Value) -> Asking[bool]:
    """Whether arithmetic uses it, directly or after data movement, which the plugin may reorder."""
    readers = users(value)
    if any(isinstance(reader, onnx.Elementwise) for reader in readers):
        return True
    moves = (each for each in readers if isinstance(each, onnx.OnnxOp) and each.only_selects)
    for moved in (*originals(value), *(result for each in moves for result in each.results)):
        if dtype(moved) is dtype(value) and (yield moved):
            return True
    return False


_rounding_shows = followed_by(lambda op, operand: isinstance(op, onnx.Cast) or is_step(op, operand))


def _narrowed(emit: Lowerer, x: Value, to: DType) -> Value:
    return emit.cast(exact.wrapped(emit, x, to) if to.bits < 32 else x, to)
