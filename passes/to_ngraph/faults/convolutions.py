"""Convolutions that the CPU plugin computes wrongly, or does not load."""

from xdsl.ir import Operation, OpResult

from pycomp.dialects import ngraph
from pycomp.dialects.core import Value, product, shape
from pycomp.dialects.core.dims import at_least, may_equal
from pycomp.passes.lowering import Fault
from pycomp.passes.to_ngraph.faults.fusions import Elementwise
from pycomp.passes.to_ngraph.shorthands import Builder

_Forward = ngraph.Convolution | ngraph.GroupConvolution


def _is_one_channel_one_column(op: ngraph.Convolution) -> bool:
    _, channels, *space = shape(op.weights)
    is_strided = len(space) >= 2 and op.strides[-1] != 1
    return channels == 1 and is_strided and may_equal(shape(op.result)[-1], 1)


def with_second_channel(op: ngraph.Convolution, emit: Builder) -> list[Value]:
    data = emit(ngraph.Concat([op.data, op.data], axis=1))
    weights = emit(ngraph.Concat([op.weights, emit.mul(op.weights, 0)], axis=1))
    return emit.sized(op.but(data=data, weights=weights))


def _has_window_in_padding(op: _Forward) -> bool:
    kernel = shape(op.weights)[-len(op.strides) :]
    pads = zip(op.pads_begin, op.pads_end, kernel, op.dilations, strict=True)
    return any(at_least(max(begin, end), (k - 1) * step + 1) for begin, end, k, step in pads)


def padded_beforehand(op: _Forward, emit: Builder) -> list[Value]:
    begin, end = (emit.integers([0, 0, *each]) for each in (op.pads_begin, op.pads_end))
    padded = emit(ngraph.Pad(op.data, begin, end, emit.like(0, op.data), pad_mode="constant"))
    none = (0,) * len(op.strides)
    return emit.sized(op.but(data=emit.unfused(padded), pads_begin=none, pads_end=none))


def _has_strides_into_split(op: ngraph.Convolution) -> bool:
    if not _is_pointwise(op) or max(op.strides) == 1:
        return False
    return any(len(each.results) != 1 for each in _reach_of_strides(op))


def as_one_group(op: ngraph.Convolution, emit: Builder) -> list[Value]:
    weights = emit.unsqueeze(op.weights, 0)
    return emit.sized(ngraph.GroupConvolution(op.data, weights, **op.settings()))


def _is_pointwise(op: _Forward) -> bool:
    return product(shape(op.weights)[-len(op.strides) :]) == 1


def _reach_of_strides(start: _Forward) -> set[Operation]:
    """The ops that the plugin may move the strides into, up to an earlier strided one."""
    reached: set[Operation] = set()
    waiting: list[Operation] = [start]
    while waiting:
        reached.add(op := waiting.pop())
        is_plain = isinstance(op, _Forward) and _is_pointwise(op) and max(op.strides) == 1
        if op is start or is_plain or isinstance(op, Elementwise):
            waiting += {each.op for each in op.operands if isinstance(each, OpResult)} - reached
    return reached


FAULTS = (
    Fault(
        ngraph.Convolution,
        "applies the columns' stride to the rows, with one channel and one column on AVX-512",
        _is_one_channel_one_column,
        with_second_channel,
    ),
    Fault(
        _Forward,
        "can crash on a window that holds only padding",
        _has_window_in_padding,
        padded_beforehand,
    ),
    Fault(
        ngraph.Convolution,
        "moves the strides of a 1x1 convolution into a layer with two results, and does not load",
        _has_strides_into_split,
        as_one_group,
    ),
)
