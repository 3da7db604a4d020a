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


class Reach(NamedTuple):
    """The magnitudes that all of some float types hold."""

    least: float
    """Below it, digits are lost."""
    most: float
    most_whole: float

    @staticmethod
    def of(types: Sequence[DType]) -> "Reach":
        least, most, whole = zip(*(_REACHES[each] for each in types), strict=True)
        return Reach(max(least), min(most), min(whole))

    def overflows(self, held: Contents) -> bool:
        return held.magnitude > self.most

    def underflows(self, held: Contents) -> bool:
        return 0 < held.magnitude < self.least

    def holds(self, held: Contents) -> bool:
        loses_count = held.whole and held.magnitude > self.most_whole
        return not (loses_count or self.overflows(held) or self.underflows(held))


_REACHES = {FLOAT16: Reach(2.0**-14, 65504, 2048), BFLOAT16: Reach(2.0**-126, 3.38e38, 256)}


def likely_beyond(ops: Iterable[Op], reach: Reach) -> Iterator[Op]:
    """As far as the graph and its small constants tell."""
    for op in ops:
        if isinstance(op, _LARGE_INSIDE) or _has_constant_beyond(op, reach):
            yield op
        for value in op.results:
            held = likely_contents(value)
            if held is not DATA and holds_floats(value) and not reach.holds(held):
                yield from _handlers(value)


def _handlers(value: Value) -> Iterator[Op]:
    """The ops that give and read it. Attention's mask may overflow: `masks` has seen to that."""
    for op in value.owner, *users(value):
        if isinstance(op, Op) and not (isinstance(op, onnx.Attending) and value is op.mask):
            yield op


def _has_constant_beyond(op: Op, reach: Reach) -> bool:
    if is_layer(op):
        return isinstance(op, onnx.Conv) and _is_winograd(op) and _has_tiny_weights(op, reach)
    if isinstance(op, _BOUNDING | onnx.DequantizeLinear):  # a bound may as well be infinite
        return False
    for operand in op.operands:
        if (data := constant(operand)) is not None and data.dtype.is_float:
            held = likely_contents(operand)
            if reach.overflows(held) or (reach.underflows(held) and not isinstance(op, _ADDING)):
                return True
    return False


def _is_winograd(op: onnx.Conv) -> bool:
    return op.group == 1 and op.strides == (1, 1) and shape(op.weight)[2:] == (3, 3)


def _has_tiny_weights(op: onnx.Conv, reach: Reach) -> bool:
    """They vanish in the transform, and betray inputs so large that they overflow there."""
    weights = constant(op.weight)
    if weights is None or not weights.size:
        return False
    parts = weights.slice(0, 0, 1), weights  # as a rule, the first filter settles it
    return all(max(map(abs, each.extremes())) < reach.least * _WINOGRAD_GROWTH for each in parts)


def seen_beyond(module: ModuleOp, samples: Samples, reach: Reach) -> Iterator[Op]:
    """As the samples show."""
    from pycomp.passes.analysis.statistics import peaks  # only a compile with samples needs it

    for value, peak in peaks(module, samples).items():
        for op in _handlers(value) if peak else ():
            growth = _WINOGRAD_GROWTH if isinstance(op, onnx.Conv) and _is_winograd(op) else 1
            if not reach.least <= peak <= reach.most / _HEADROOM / growth:
                yield op
