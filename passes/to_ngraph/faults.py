"""Valid graphs that OpenVINO's own rewrites, fusions and kernels get wrong."""

from collections.abc import Iterator

from xdsl.ir import Operation, OpResult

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
    users,
)
from pycomp.dialects.core.dims import at_least, may_equal
from pycomp.passes.rewrite import RulePass, Rules
from pycomp.passes.to_ngraph.builder import Lowerer

_Elementwise = ngraph.Unary | ngraph.Binary | ngraph.Convert | ngraph.FakeQuantize
_Rising = ngraph.ReLU | ngraph.Clamp | ngraph.Sigmoid | ngraph.Tanh
_Convolution = ngraph.Convolution | ngraph.GroupConvolution

faults = Rules()


@faults
def abs_of_vector(op: ngraph.Abs, emit: Lowerer) -> Value | None:
    """It is moved ahead of a Concat, as if of sizes, and the other readers then get it too."""
    if rank(op.data) != 1:
        return None
    return emit.binary(ngraph.Maximum, op.data, emit(ngraph.Negative(op.data)))


@faults
def product_with_vector(op: ngraph.MatMul, emit: Lowerer) -> Value | None:
    """Folding a scale into a vector gives that more axes, and the model then fails to compile."""
    if rank(op.b) != 1:
        return None
    return emit.squeeze(emit(op.but(b=emit.unsqueeze(op.b, 1), transpose_b=False)), -1)


@faults
def product_before_channels(op: ngraph.MatMul, emit: Lowerer) -> Value | None:
    """With open sizes and more than 3 axes, a constant for axis 1 is fused in along the last."""
    if rank(op.result) <= 3 or is_static(op.result):
        return None
    if all(product(shape(each)[:-1]) == 1 for each in _fusable_constants(op.result)):
        return None
    return emit.unfused(emit(op.but()))


@faults
def reduction_before_channels(op: ngraph.Reduction, emit: Lowerer) -> Value | None:
    """With 3 axes, a constant for each channel is fused in along the wrong one."""
    if rank(op.data) != 3 or dtype(op.data) is BOOL:
        return None
    if all(size(each) == 1 for each in _fusable_constants(op.result)):
        return None
    return emit.unfused(emit(op.but()))


@faults
def activation_after_maximum(op: ngraph.MaxPool, emit: Lowerer) -> list[Value | None] | None:
    """It is fused into a convolution ahead of the pool, though it may not keep the order."""
    value = op.result
    while value.has_one_use() and isinstance(rising := users(value)[0], _Rising):
        value = rising.result
    if not any(map(_is_function_of_one_value, users(value))):
        return None
    pooled, *others = emit.results(op.but())
    return [emit.unfused(pooled), *others]


def _is_function_of_one_value(op: Operation) -> bool:
    if isinstance(op, ngraph.Multiply) and op.a is op.b:
        return True
    is_arithmetic = isinstance(op, ngraph.Binary) and any(map(_is_weight, op.operands))
    return is_arithmetic or isinstance(op, ngraph.Unary)


def _fusable_constants(value: Value) -> Iterator[Value]:
    """The other operands in the chain of elementwise ops that follows."""
    while value.has_one_use() and isinstance(op := users(value)[0], _Elementwise):
        others = [each for each in op.operands if each is not value]
        if not all(map(_is_weight, others)):
            return
        yield from others
        value = op.result


def _is_weight(value: Value) -> bool:
    while op := producer(value, ngraph.Convert) or producer(value, ngraph.Reshape):
        value = op.data
    return constant(value) is not None


@faults
def one_channel_one_column(op: ngraph.Convolution, emit: Lowerer) -> Value | None:
    """The AVX-512 kernel applies the stride of the columns to the rows."""
    _, channels, *space = shape(op.weights)
    if channels != 1 or len(space) < 2 or op.strides[-1] == 1:
        return None
    if not may_equal(shape(op.result)[-1], 1):
        return None
    data = emit(ngraph.Concat([op.data, op.data], axis=1))
    weights = emit(ngraph.Concat([op.weights, emit.mul(op.weights, 0)], axis=1))
    return emit.sized(op.but(data=data, weights=weights))[0]


@faults
def window_in_padding(op: _Convolution, emit: Lowerer) -> Value | None:
    """One that holds nothing else can crash the kernel."""
    kernel = shape(op.weights)[-len(op.strides) :]
    pads = zip(op.pads_begin, op.pads_end, kernel, op.dilations, strict=True)
    if not any(at_least(max(begin, end), (k - 1) * step + 1) for begin, end, k, step in pads):
        return None
    begin, end = (emit.integers([0, 0, *each]) for each in (op.pads_begin, op.pads_end))
    padded = emit(ngraph.Pad(op.data, begin, end, emit.like(0, op.data), pad_mode="constant"))
    none = (0,) * len(kernel)
    return emit.sized(op.but(data=emit.unfused(padded), pads_begin=none, pads_end=none))[0]


@faults
def strides_into_split(op: ngraph.Convolution, emit: Lowerer) -> Value | None:
    """Those of a 1x1 kernel move to earlier layers, and loading fails at one with two results."""
    if not _is_pointwise(op) or max(op.strides) == 1:
        return None
    if all(len(each.results) == 1 for each in _reach_of_strides(op)):
        return None
    grouped = ngraph.GroupConvolution(op.data, emit.unsqueeze(op.weights, 0), **op.settings())
    return emit.sized(grouped)[0]


def _is_pointwise(op: _Convolution) -> bool:
    return product(shape(op.weights)[-len(op.strides) :]) == 1


def _reach_of_strides(start: _Convolution) -> set[Operation]:
    """It ends at an earlier convolution with strides, which has had this rule already."""
    reached: set[Operation] = set()
    waiting: list[Operation] = [start]
    while waiting:
        reached.add(op := waiting.pop())
        is_plain = isinstance(op, _Convolution) and _is_pointwise(op) and max(op.strides) == 1
        if op is start or is_plain or isinstance(op, _Elementwise):
            waiting += {each.op for each in op.operands if isinstance(each, OpResult)} - reached
    return reached


class AvoidNGraphFaults(RulePass):
    """Replace valid graphs that OpenVINO gets wrong."""

    name = "avoid-ngraph-faults"
    rules = faults
