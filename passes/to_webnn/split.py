"""Splitting weights that exceed the browser's limit for one constant, and the ops that use them."""

from collections.abc import Iterator

from pycomp.dialects import webnn
from pycomp.dialects.core import (
    INT32,
    TensorData,
    Value,
    constant,
    producer,
    rank,
    shape,
    static_shape,
    users,
)
from pycomp.dialects.webnn import weights
from pycomp.passes.decompose.formulas import from_start
from pycomp.passes.rewrite import Rules
from pycomp.passes.to_webnn.shorthands import Builder
from pycomp.passes.to_webnn.tidy import moved_weight

split_readers = Rules()
split_others = Rules()


def _constant_bytes(value: Value) -> int:
    """The length of the constant that the browser gets for this value, or 0 if it gets none."""
    if (cast := producer(value, webnn.Cast)) and constant(cast.input):
        value = cast.input
    return weights.byte_length(value) if weights.is_weight(value) else 0


def _is_too_large(value: Value) -> bool:
    return _constant_bytes(value) > weights.MAX_CONSTANT_BYTES


def _pieces(emit: Builder, weight: Value, axis: int) -> Iterator[tuple[range, Value]]:
    """Parts along an axis, of whole quantization blocks, each with the positions that it has."""
    length = static_shape(weight)[axis]
    quantized = weights.quantized_weight(weight)
    blocks = static_shape(quantized.scale)[axis] if quantized else 1
    unit = length // blocks if blocks > 1 else 1
    count = -(-_constant_bytes(weight) // weights.MAX_CONSTANT_BYTES)
    step = -(-length // unit // max(count, 2)) * unit
    for start in range(0, length, step):
        part = range(start, min(start + step, length))

        def cut(data: TensorData, part: range = part) -> TensorData:
            if (own := data.shape[axis]) == 1:
                return data
            return data.slice(axis, part.start * own // length, part.stop * own // length)

        piece = moved_weight(emit, weight, cut)
        assert piece is not None
        yield part, piece


def _columns(emit: Builder, addend: Value | None, part: range) -> Value | None:
    if addend is None or shape(addend)[-1:] in ((), (1,)):
        return addend
    if data := constant(addend):
        return emit.constant(data.slice(rank(addend) - 1, part.start, part.stop))
    return emit.slice(addend, rank(addend) - 1, part.start, len(part))


@split_readers
def gemm(op: webnn.Gemm, emit: Builder) -> Value | None:
    if not _is_too_large(op.b) or shape(op.result)[1] == 1:
        return None
    pieces = _pieces(emit, op.b, 0 if op.b_transpose else 1)
    return emit.concat([emit(op.but(b=b, c=_columns(emit, op.c, part))) for part, b in pieces], 1)


@split_readers
def matmul(op: webnn.Matmul, emit: Builder) -> Value | None:
    if not _is_too_large(op.b) or static_shape(op.b)[-1] == 1:
        return None
    products = [emit(op.but(b=b)) for _, b in _pieces(emit, op.b, rank(op.b) - 1)]
    return emit.concat(products, rank(op.result) - 1)


@split_readers
def conv2d(op: webnn.Conv2d, emit: Builder) -> Value | None:
    axis = op.filter_layout.index("o")
    if not _is_too_large(op.filter) or op.groups > 1 or static_shape(op.filter)[axis] == 1:
        return None
    parts = [
        emit(op.but(filter=filter, bias=_columns(emit, op.bias, part)))
        for part, filter in _pieces(emit, op.filter, axis)
    ]
    return emit.concat(parts, op.input_layout.index("c"))


@split_readers
def gather(op: webnn.Gather, emit: Builder) -> Value | None:
    """Each piece is asked for every index, clamped, and the one that has it is chosen."""
    dims = shape(op.input)
    if not _is_too_large(op.input) or dims[op.axis] == 1:
        return None
    indices = from_start(emit, emit.cast(op.indices, INT32), dims[op.axis])
    aligned = emit.reshape(indices, [*shape(indices), *[1] * len(dims[op.axis + 1 :])])
    result = None
    for part, piece in _pieces(emit, op.input, op.axis):
        own = emit.binary(webnn.Min, emit.sub(indices, part.start), len(part) - 1)
        found = emit(op.but(input=piece, indices=emit.binary(webnn.Max, own, 0)))
        if result is not None:
            found = emit.where(
                emit.binary(webnn.GreaterOrEqual, aligned, part.start), found, result
            )
        result = found
    return result


@split_others
def join_when_run(op: webnn.Constant | webnn.DequantizeLinear, emit: Builder) -> Value | None:
    """The last resort, since the pieces are joined again on every inference."""
    is_part = any(weights.quantized_weight(each) for u in users(op.result) for each in u.results)
    if not _is_too_large(op.result) or is_part:
        return None
    axis = next(axis for axis, length in enumerate(static_shape(op.result)) if length > 1)
    return emit.concat([piece for _, piece in _pieces(emit, op.result, axis)], axis)
