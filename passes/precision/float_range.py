"""The ops that read or give numbers too large or too small for 16 bits."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp

from pycomp.dialects import onnx
from pycomp.dialects.core import BFLOAT16, FLOAT16, DType, Op, Value, constant, shape, users
from pycomp.dialects.core.types import holds_floats
from pycomp.passes.analysis.contents import Contents
from pycomp.passes.analysis.magnitudes import DATA, is_layer, likely_contents
from pycomp.passes.calibration import Samples

_LARGE_INSIDE = (onnx.ReduceL2, onnx.LRN, onnx.MatMulInteger, onnx.ConvInteger)
"""They sum squares, or products of bytes."""
_BOUNDING = onnx.Clip | onnx.Min | onnx.Max
_ADDING = (onnx.Add, onnx.Sub, onnx.Where, onnx.Pad, onnx.Concat)

_HEADROOM = 2
"""For inputs that are larger than any sample."""
_WINOGRAD_GROWTH = 32
"""Fast 3x3 convolutions sum transformed tiles, which are this much larger than their data, with
transformed weights, which are as much smaller."""


class FloatRange(NamedTuple):
    """The range of magnitudes that each of several float types can hold."""

    least: float
    """Below it, digits are lost."""
    most: float
    most_whole: float

    @staticmethod
    def of(types: Sequence[DType]) -> "FloatRange":
        least, most, whole = zip(*(_RANGES[each] for each in types), strict=True)
        return FloatRange(max(least), min(most), min(whole))

    def overflows(self, held: Contents) -> bool:
        return held.magnitude > self.most

    def underflows(self, held: Contents) -> bool:
        return 0 < held.magnitude < self.least

    def holds(self, held: Contents) -> bool:
        loses_count = held.whole and held.magnitude > self.most_whole
        return not (loses_count or self.overflows(held) or self.underflows(held))


_RANGES = {
    FLOAT16: FloatRange(2.0**-14, 65504, 2048),
    BFLOAT16: FloatRange(2.0**-126, 3.38e38, 256),
}


def likely_beyond(ops: Iterable[Op], limits: FloatRange) -> Iterator[Op]:
    """The ops that are likely to leave the range, judging by the graph and its small constants."""
    for op in ops:
        if isinstance(op, _LARGE_INSIDE) or _has_constant_beyond(op, limits):
            yield op
        for value in op.results:
            held = likely_contents(value)
            if held is not DATA and holds_floats(value) and not limits.holds(held):
                yield from _producer_and_users(value)


def _producer_and_users(value: Value) -> Iterator[Op]:
    """An attention is left out for its mask, which may overflow: `masks` has made that safe."""
    for op in value.owner, *users(value):
        if isinstance(op, Op) and not (isinstance(op, onnx.Attending) and value is op.mask):
            yield op


def _has_constant_beyond(op: Op, limits: FloatRange) -> bool:
    if is_layer(op):
        return isinstance(op, onnx.Conv) and _is_winograd(op) and _has_tiny_weights(op, limits)
    if isinstance(op, _BOUNDING | onnx.DequantizeLinear):  # a bound may as well be infinite
        return False
    for operand in op.operands:
        if (data := constant(operand)) is not None and data.dtype.is_float:
            held = likely_contents(operand)
            if limits.overflows(held) or (limits.underflows(held) and not isinstance(op, _ADDING)):
                return True
    return False


def _is_winograd(op: onnx.Conv) -> bool:
    return op.group == 1 and op.strides == (1, 1) and shape(op.weight)[2:] == (3, 3)


def _has_tiny_weights(op: onnx.Conv, limits: FloatRange) -> bool:
    """Such weights underflow in the Winograd transform, and imply inputs that overflow in it."""
    weights = constant(op.weight)
    if weights is None or not weights.size:
        return False
    parts = weights.slice(0, 0, 1), weights  # as a rule, the first filter settles it
    return all(max(map(abs, each.extremes())) < limits.least * _WINOGRAD_GROWTH for each in parts)


def seen_beyond(module: ModuleOp, samples: Samples, limits: FloatRange) -> Iterator[Op]:
    """The ops whose values leave the range on the calibration samples."""
    from pycomp.passes.analysis.statistics import peaks  # only a compile with samples needs it

    for value, peak in peaks(module, samples).items():
        for op in _producer_and_users(value) if peak else ():
            growth = _WINOGRAD_GROWTH if isinstance(op, onnx.Conv) and _is_winograd(op) else 1
            if not limits.least <= peak <= limits.most / _HEADROOM / growth:
                yield op
