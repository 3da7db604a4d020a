"""Layers that the CPU plugin merges or reorders where it may not."""

from collections.abc import Iterator

from xdsl.ir import Operation

from pycomp.dialects import ngraph
from pycomp.dialects.core import (
    BOOL,
    Value,
    constant,
    dtype,
    is_static,
    producer,
    product,
    rank,
    shape,
    size,
    sole_producer,
    users,
)
from pycomp.passes.lowering import Fault
from pycomp.passes.to_ngraph.shorthands import Builder

Elementwise = ngraph.Unary | ngraph.Binary | ngraph.Convert | ngraph.FakeQuantize
_InAttention = Elementwise | ngraph.Select
_Rising = ngraph.ReLU | ngraph.Clamp | ngraph.Sigmoid | ngraph.Tanh


def abs_as_maximum(op: ngraph.Abs, emit: Builder) -> Value:
    return emit.binary(ngraph.Maximum, op.data, emit(ngraph.Negative(op.data)))


def vector_as_column(op: ngraph.MatMul, emit: Builder) -> Value:
    return emit.squeeze(emit(op.but(b=emit.unsqueeze(op.b, 1), transpose_b=False)), -1)


def keep_apart(op: ngraph.Layer, emit: Builder) -> list[Value]:
    """Put a layer that changes nothing between the op and its readers."""
    first, *others = emit.results(op.but())
    return [emit.unfused(first), *others]


def _is_product_before_channels(op: ngraph.MatMul) -> bool:
    if rank(op.result) <= 3 or is_static(op.result):
        return False
    return any(product(shape(each)[:-1]) != 1 for each in _fusable_constants(op.result))


def _is_reduction_before_channels(op: ngraph.Reduction) -> bool:
    if rank(op.data) != 3 or dtype(op.data) is BOOL:
        return False
    return any(size(each) != 1 for each in _fusable_constants(op.result))


def _is_before_unordered_activation(op: ngraph.MaxPool) -> bool:
    value = op.result
    while value.has_one_use() and isinstance(rising := users(value)[0], _Rising):
        value = rising.result
    return any(map(_is_function_of_one_value, users(value)))


def _is_function_of_one_value(op: Operation) -> bool:
    if isinstance(op, ngraph.Multiply) and op.a is op.b:
        return True
    is_arithmetic = isinstance(op, ngraph.Binary) and any(map(_is_weight, op.operands))
    return is_arithmetic or isinstance(op, ngraph.Unary)


def _fusable_constants(value: Value) -> Iterator[Value]:
    """The other operands in the chain of elementwise ops that follows."""
    while value.has_one_use() and isinstance(op := users(value)[0], Elementwise):
        others = [each for each in op.operands if each is not value]
        if not all(map(_is_weight, others)):
            return
        yield from others
        value = op.result


def _is_float32_before_16_bit_sum(op: ngraph.Convolution | ngraph.GroupConvolution) -> bool:
    """The plugin fuses the elementwise ops after a convolution into it, residual sums too."""
    value, has_sum, has_16_bits = op.result, False, False
    while op.full_precision and value.has_one_use():
        if not isinstance(step := users(value)[0], Elementwise):
            break
        has_sum |= isinstance(step, ngraph.Add) and not any(map(_is_weight, step.operands))
        has_16_bits |= not step.full_precision
        value = step.result
    return has_sum and has_16_bits


def _is_weight(value: Value) -> bool:
    while op := producer(value, ngraph.Convert) or producer(value, ngraph.Reshape):
        value = op.data
    return constant(value) is not None


def _may_join_products(op: ngraph.Mish) -> bool:
    """The plugin fuses small MatMuls and the layers around them into one kernel, which lacks Mish.

    It reorders layers to get there, so only a Mish that is fused into a convolution is safe.
    """
    value = op.data
    while (step := producer(value, ngraph.Binary)) and _is_weight(step.b):
        value = step.a
    is_apart = isinstance(step, ngraph.Maximum) and step.a is step.b
    return not is_apart and not producer(value, ngraph.Filtered)


def apart_from_operand(op: ngraph.Mish, emit: Builder) -> Value:
    return emit(op.but(data=emit.unfused(op.data)))


def _may_become_mish(op: ngraph.Tanh) -> bool:
    """The plugin finds `x * tanh(softplus(x))`, also with softplus spelled `log(1 + exp(x))`."""
    is_gate = any(isinstance(user, ngraph.Multiply) for user in users(op.result))
    return is_gate and isinstance(op.data.owner, ngraph.SoftPlus | ngraph.Log)


def _dies_after_attention(op: ngraph.ScaledDotProductAttention | ngraph.MatMul) -> bool:
    """The plugin fuses attention with the arithmetic after it, up to a value with several users.

    It crashes if the first op that it leaves out also has another non-constant operand.
    """
    value = op.result
    while value.has_one_use() and isinstance(reader := users(value)[0], _InAttention):
        if not reader.result.has_one_use():
            break
        value = reader.result
    readers = (each for each in users(value) if isinstance(each, _InAttention))
    others = (x for each in readers for x in each.operands if x is not value)
    if all(map(_is_weight, others)):
        return False
    return not isinstance(op, ngraph.MatMul) or _follows_a_softmax(op.a)


def _follows_a_softmax(value: Value) -> bool:
    waiting = [value]
    while waiting:
        op = sole_producer(waiting.pop(), ngraph.Layer)
        if isinstance(op, ngraph.SoftMax):
            return True
        if isinstance(op, _InAttention | ngraph.Reshape):
            waiting += op.operands
    return False


_NO_MISH = "fuses Mish into a kernel that lacks it, and then does not load"

FAULTS = (
    Fault(ngraph.Mish, _NO_MISH, _may_join_products, apart_from_operand),
    Fault(ngraph.Tanh, _NO_MISH, _may_become_mish, keep_apart),
    Fault(
        ngraph.ScaledDotProductAttention | ngraph.MatMul,
        "dies on loading attention whose result is combined with another value, and shared",
        _dies_after_attention,
        keep_apart,
    ),
    Fault(
        ngraph.Convolution | ngraph.GroupConvolution,
        "does not load a float32 convolution that it has fused with a sum in bfloat16",
        _is_float32_before_16_bit_sum,
        keep_apart,
    ),
    Fault(
        ngraph.Abs,
        "moves the Abs of a vector ahead of a Concat, whose other readers then get it too",
        lambda op: rank(op.data) == 1,
        abs_as_maximum,
    ),
    Fault(
        ngraph.MatMul,
        "does not load a product with a vector that it has folded a scale into",
        lambda op: rank(op.b) == 1,
        vector_as_column,
    ),
    Fault(
        ngraph.MatMul,
        "fuses a constant into a product of 4 or more axes with open sizes along the wrong axis",
        _is_product_before_channels,
        keep_apart,
    ),
    Fault(
        ngraph.Reduction,
        "fuses a constant into a reduction of 3 axes along the wrong axis",
        _is_reduction_before_channels,
        keep_apart,
    ),
    Fault(
        ngraph.MaxPool,
        "moves an activation that may not keep the order ahead of a MaxPool",
        _is_before_unordered_activation,
        keep_apart,
    ),
)
