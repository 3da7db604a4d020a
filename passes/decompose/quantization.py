"""Quantization and integer products, in floating point."""

from collections.abc import Callable

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    FLOAT32,
    INT4,
    INT32,
    UINT4,
    UINT8,
    Dim,
    DType,
    Value,
    constant,
    dtype,
    dtypes,
    product,
    rank,
    scalar,
    shape,
    supported,
    users,
)
from pycomp.dialects.core.shapes import with_rank, with_size
from pycomp.passes.analysis.grids import may_hold_ties
from pycomp.passes.analysis.storage import centred
from pycomp.passes.decompose import decompose

_COMMONER = {dtypes.INT2: INT4, dtypes.UINT2: UINT4}


@decompose
def quantize(op: onnx.QuantizeLinear, emit: onnx.Builder) -> Value:
    supported(op.to.bits <= 16, f"cannot saturate to {op.to} in floating point")
    wide = _at_least_float32(dtype(op.x))
    x, scale = _in_blocks(emit, op, op.x), _aligned(emit, op, op.scale)
    steps = emit.cast(in_steps(emit, x, scale), wide)
    steps = emit(onnx.Round(steps)) if op.to.is_integer else steps
    if (zero_point := _offset(emit, op, wide)) is not None:
        steps = emit.add(steps, zero_point)
    steps = emit.clip(steps, *op.to.bounds) if op.to.is_integer else steps
    return emit(onnx.Cast(_out_of_blocks(emit, op, steps), to=op.to, saturate=op.saturate))


@decompose
def dequantize(op: onnx.DequantizeLinear, emit: onnx.Builder) -> Value:
    to = dtype(op.result)
    wide = to if dtype(op.x).bits <= 8 and to.holds(dtypes.UINT8) else _at_least_float32(to)
    codes = _in_blocks(emit, op, _storable(emit, op.x))
    steps = emit.unfolded(onnx.Cast(codes, to=wide)) if _saves_room(op) else emit.cast(codes, wide)
    if (zero_point := _offset(emit, op, wide)) is not None:
        steps = emit.sub(steps, zero_point)
    values = emit.mul(steps, emit.cast(_aligned(emit, op, op.scale), wide))
    return emit.cast(_out_of_blocks(emit, op, values), to)


def _saves_room(op: onnx.DequantizeLinear) -> bool:
    """Whether these are stored codes that would be large as floats, however small they are."""
    codes = constant(op.x)
    is_narrow = codes is not None and codes.dtype.is_integer and codes.dtype.bits <= 8
    return codes is not None and is_narrow and not codes.astype(dtype(op.result)).is_small


def in_steps(emit: onnx.Builder, x: Value, scale: Value) -> Value:
    """`x / scale`. An exact quotient is slow on some targets, and only ties need one."""
    if dtype(x) is not FLOAT32 or rank(scale) or may_hold_ties(x, scalar(scale)):
        return emit.div(x, scale)
    return emit.mul(x, emit(onnx.Reciprocal(scale)))


def _at_least_float32(element: DType) -> DType:
    return element if element.bits >= 32 else FLOAT32


def _storable(emit: onnx.Builder, x: Value) -> Value:
    """A constant of a type that few runtimes have, as one of the next wider type."""
    if (data := constant(x)) is None:
        return x
    if data.dtype.is_float and data.dtype.bits <= 8:
        return emit.constant(data, dtypes.FLOAT16)
    return emit.constant(data, _COMMONER[data.dtype]) if data.dtype in _COMMONER else x


def _offset(emit: onnx.Builder, op: onnx.Quantization, to: DType) -> Value | None:
    if op.zero_point is None or scalar(op.zero_point) == 0:
        return None
    return emit.cast(_aligned(emit, op, _storable(emit, op.zero_point)), to)


def _aligned(emit: onnx.Builder, op: onnx.Quantization, parameter: Value) -> Value:
    if op.block_size:
        return emit.reshape(parameter, op.blocks()[1])
    return emit.reshape(parameter, op.scale_shape()) if rank(parameter) else parameter


def _whole_length(op: onnx.Quantization) -> Dim:
    return shape(op.scale)[op.axis] * op.block_size


def _in_blocks(emit: onnx.Builder, op: onnx.Quantization, x: Value) -> Value:
    if not op.block_size:
        return x
    short = _whole_length(op) - shape(x)[op.axis]
    if short != 0:
        x = emit.pad(x, [(0, short * (axis == op.axis)) for axis in range(rank(x))])
    return emit.reshape(x, op.blocks()[0])


def _out_of_blocks(emit: onnx.Builder, op: onnx.Quantization, y: Value) -> Value:
    if not op.block_size:
        return y
    whole = emit.reshape(y, with_size(shape(op.x), op.axis, _whole_length(op)))
    return emit.slice(whole, op.axis, 0, shape(op.x)[op.axis])


def dynamic_grid(emit: onnx.Builder, op: onnx.DynamicQuantizeLinear) -> tuple[Value, Value]:
    """The scale that spans the op's operand and 0, and how far below 0 that span begins."""
    axes = tuple(range(rank(op.x)))
    low = emit.min(emit(onnx.ReduceMin(op.x, axes=axes, keepdims=False)), 0)
    span = emit.sub(emit.max(emit(onnx.ReduceMax(op.x, axes=axes, keepdims=False)), 0), low)
    step = emit.div(span, op.levels) if may_hold_ties(op.x) else emit.mul(span, 1 / op.levels)
    scale = emit.add(step, emit.sub(1, emit(onnx.Sign(span))))  # 1 if all elements are 0
    return scale, emit(onnx.Abs(low))


@decompose
def dynamic_quantize(op: onnx.DynamicQuantizeLinear, emit: onnx.Builder) -> list[Value]:
    scale, depth = dynamic_grid(emit, op)
    zero_point = emit(onnx.QuantizeLinear(depth, scale, to=UINT8))
    return [emit(onnx.QuantizeLinear(op.x, scale, zero_point, to=UINT8)), scale, zero_point]


@decompose
def matmul_integer(op: onnx.MatMulInteger, emit: onnx.Builder) -> Value:
    a, b = _centred(emit, op.a, op.a_zero_point), _centred(emit, op.b, op.b_zero_point)
    return _sums(emit, op, a, lambda digits: emit.matmul(digits, b), shape(a)[-1])


@decompose
def conv_integer(op: onnx.ConvInteger, emit: onnx.Builder) -> Value:
    w_zero = op.w_zero_point and emit.reshape(op.w_zero_point, [-1] + [1] * (rank(op.w) - 1))
    x, w = _centred(emit, op.x, op.x_zero_point), _centred(emit, op.w, w_zero)

    def convolve(digits: Value) -> Value:
        """Rounded, because Winograd's algorithm does not keep whole numbers whole."""
        return emit(onnx.Round(emit(onnx.Conv(digits, w, **op.settings()))))

    return _sums(emit, op, x, convolve, product(shape(w)[1:]))


def _centred(emit: onnx.Builder, x: Value, zero_point: Value | None) -> Value:
    """`x - zero_point` as float32. A weight becomes a DequantizeLinear, and so stays small."""
    dims = () if zero_point is None else with_rank(shape(zero_point), rank(x))
    axes = [axis for axis, dim in enumerate(dims) if dim != 1]
    if len(axes) <= 1 and centred(x, zero_point):
        counts = [dims[axis] for axis in axes]
        ones, zeros = emit.full(counts, 1, FLOAT32), zero_point and emit.reshape(zero_point, counts)
        return emit(onnx.DequantizeLinear(x, ones, zeros, axis=axes[0] if axes else 1))
    x = emit.cast(x, FLOAT32)
    return x if zero_point is None else emit.sub(x, emit.cast(zero_point, FLOAT32))


def _sums(
    emit: onnx.Builder, op: onnx.OnnxOp, x: Value, linear: Callable[[Value], Value], terms: Dim
) -> Value:
    """`linear(x)` as int32, for 9-bit factors and this many terms in each sum.

    Where float32 would round the sums, `x` is cut into digits whose sums it holds exactly. That is
    needless if they are only ever read as floats.
    """
    readers = users(op.result)
    if readers and all(isinstance(user, onnx.Cast) and user.to.is_float for user in readers):
        return emit.cast(linear(x), INT32)
    largest_digit = int(FLOAT32.exact_integers[1]) // max(255 * int(terms), 1)
    if largest_digit >= 255:
        return emit.cast(linear(x), INT32)
    supported(largest_digit >= 2, f"float32 cannot sum {terms} products of integers exactly")
    base = 2 ** (largest_digit.bit_length() - 1)

    def by_digits(x: Value, bound: int) -> Value:
        if bound <= base:
            return emit.cast(linear(x), INT32)
        upper = emit(onnx.Floor(emit.mul(x, 1 / base)))
        lowest = by_digits(emit.sub(x, emit.mul(upper, base)), base)
        return emit.add(emit.mul(by_digits(upper, bound // base), base), lowest)

    return by_digits(x, 256)
