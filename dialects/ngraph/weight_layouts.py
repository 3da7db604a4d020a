"""Weights that layers read in two layouts, such as W and its transpose in a tied autoencoder.

The CPU plugin repacks the weights of products and convolutions, and caches the result by their
address and the packed layout alone. The second reader would get what was packed for the first,
so each layout needs bytes of its own in the .bin.
"""

from collections.abc import Hashable, Sequence

from xdsl.ir import Operation, OpResult

from pycomp.dialects.core import TensorData, Value, WeightFile, constant
from pycomp.dialects.core.xdsl_internals import operands_of
from pycomp.dialects.ngraph.base import Layer, integers
from pycomp.dialects.ngraph.conversion import Const
from pycomp.dialects.ngraph.linear import MatMul
from pycomp.dialects.ngraph.movement import Transpose
from pycomp.dialects.ngraph.windows import Backprop, Filtered


class WeightLayouts:
    """Says where constants lie in the .bin, and which ones a layer must read a copy of."""

    def __init__(self, file: WeightFile) -> None:
        self._file = file
        self._offsets: dict[Value, int] = {}
        self._fixed: set[Operation] = set()
        """The ops so far that compute on constants alone."""
        self._places: dict[tuple[int, type], dict[Hashable, int]] = {}
        """For the bytes at an offset and a kind of reader, the offset for each layout."""
        self._copies: dict[tuple[Value, Hashable], Value] = {}

    def offset(self, value: Value) -> int:
        if value not in self._offsets:
            self._offsets[value] = self._file.add(_data(value))
        return self._offsets[value]

    def operands(self, op: Operation) -> tuple[Sequence[Value], Sequence[Operation]]:
        """The operands to write for an op, and the copied ops to write first.

        Call it in program order.
        """
        operands = operands_of(op)
        is_function = isinstance(op, Layer) and op.repeatable and operands and not op.regions
        if is_function and all(map(self._is_fixed, operands)):
            self._fixed.add(op)
        if not isinstance(op, (MatMul, Filtered)) or not self._is_fixed(weights := operands[1]):
            return operands, ()
        steps = self._steps(weights)
        kind = MatMul if isinstance(op, MatMul) else Filtered
        is_turned = op.transpose_b if isinstance(op, MatMul) else isinstance(op, Backprop)
        orders = (integers(step.operands[1]) for step in steps if isinstance(step, Transpose))
        layout = (is_turned, *orders)
        if copy := self._copies.get((weights, layout)):
            return [op.operands[0], copy], ()
        stored = max((s.result for s in steps if isinstance(s, Const)), key=lambda v: _data(v).size)
        if (offset := self._place(stored, kind, layout)) == self.offset(stored):
            return op.operands, ()
        copies: dict[Value, Value] = {}
        ops = [step.clone(copies) for step in steps]
        self._offsets[copies[stored]] = offset
        self._copies[weights, layout] = copies[weights]
        return [op.operands[0], copies[weights]], ops

    def _place(self, stored: Value, kind: type, layout: Hashable) -> int:
        first = self.offset(stored)
        places = self._places.setdefault((first, kind), {layout: first})
        if layout not in places:
            places[layout] = self._file.append(_data(stored))
        return places[layout]

    def _is_fixed(self, value: Value) -> bool:
        return isinstance(value.owner, Const) or value.owner in self._fixed

    def _steps(self, weights: Value) -> list[Operation]:
        """The ops that make the weights, such as those that dequantize them, in order."""
        steps: dict[Operation, None] = {}
        waiting = [weights]
        while waiting:
            value = waiting[-1]
            assert isinstance(value, OpResult)
            if missing := [each for each in value.op.operands if each.owner not in steps]:
                waiting += missing
            else:
                steps[value.op] = None
                waiting.pop()
        return list(steps)


def _data(value: Value) -> TensorData:
    data = constant(value)
    assert data is not None
    return data
