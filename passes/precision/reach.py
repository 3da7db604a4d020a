"""The ops that read or give numbers too large or too small for 16 bits."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from pycomp.dialects import onnx
from pycomp.dialects.core import Array, DType, Op, Value, constant, shape, users
from pycomp.dialects.core.types import holds_floats
from pycomp.passes.analysis.contents import Contents
from pycomp.passes.analysis.magnitudes import is_layer, likely_contents
from pycomp.passes.calibration import Samples, observe

_SQUARES_INSIDE = (onnx.ReduceL2, onnx.LRN)
_BOUNDING = (onnx.Clip, onnx.Min, onnx.Max)
_ADDING = (onnx.Add, onnx.Sub, onnx.Where, onnx.Pad, onnx.Concat)

_HEADROOM = 2
"""For inputs that are larger than any sample."""
_WINOGRAD_GROWTH = 32
"""Fast 3x3 convolutions sum transformed tiles, which are this much larger than their data."""


class Reach(NamedTuple):
    """The magnitudes that all of some float types hold."""

    least: float
    """Below it, digits are lost."""
    most: float
    most_whole: float

    @staticmethod
    def of(types: Sequence[DType]) -> "Reach":
        each = [(t.least_normal, t.bounds[1], t.exact_integers[1]) for t in types]
        least, most, whole = zip(*each, strict=True)
        return Reach(max(least), min(most), min(whole))

    def overflows(self, held: Contents) -> bool:
        return held.magnitude > self.most

    def underflows(self, held: Contents) -> bool:
        return 0 < held.magnitude < self.least

    def holds(self, held: Contents) -> bool:
        loses_count = held.whole and held.magnitude > self.most_whole
        return not (loses_count or self.overflows(held) or self.underflows(held))


def likely_beyond(ops: Iterable[Op], reach: Reach) -> Iterator[Op]:
    """As far as the graph and its small constants tell."""
    for op in ops:
        if isinstance(op, _SQUARES_INSIDE) or not all(
            _fits(value, op, reach) for value in (*_data_of(op), *op.results) if holds_floats(value)
        ):
            yield op


def _data_of(op: Operation) -> Sequence[Value]:
    """Attention's mask may overflow, once `masks` has seen to it."""
    if isinstance(op, onnx.OnnxOp) and op.dequantizes:
        return ()
    return op.operands[:3] if isinstance(op, onnx.Attention) else op.operands


def _fits(value: Value, op: Op, reach: Reach) -> bool:
    if constant(value) is None:
        return reach.holds(likely_contents(value))
    if is_layer(op) or isinstance(op, _BOUNDING):  # a bound may as well be infinite
        return True
    held = likely_contents(value)
    return not reach.overflows(held) and (isinstance(op, _ADDING) or not reach.underflows(held))


def seen_beyond(module: ModuleOp, samples: Samples, reach: Reach) -> Iterator[Op]:
    """As the samples show."""
    peaks: dict[Value, float] = {}

    def see(value: Value, array: Array) -> None:
        if holds_floats(value):
            peak = np.abs(array).max(where=np.isfinite(array), initial=0)
            peaks[value] = max(peaks.get(value, 0), float(peak))

    for _ in observe(module, samples, see):
        pass
    for value, peak in peaks.items():
        readers = [op for op in users(value) if value in _data_of(op)]
        for op in value.owner, *readers:
            if isinstance(op, Op) and op.results and peak:
                most = reach.most / _HEADROOM / _growth_inside(op)
                if not reach.least <= peak <= most:
                    yield op


def _growth_inside(op: Op) -> float:
    if isinstance(op, onnx.Conv) and op.group == 1 and op.strides == (1, 1):
        return _WINOGRAD_GROWTH if shape(op.weight)[2:] == (3, 3) else 1
    return 1
