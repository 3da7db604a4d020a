"""The builder that converters emit ops with."""

from collections.abc import Sequence

from numpy.typing import ArrayLike
from xdsl.dialects import func
from xdsl.ir import Operation

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    Dim,
    DType,
    TensorData,
    Value,
    producer,
    shape,
)
from pycomp.dialects.core.dims import at_least, calls_in, is_unknown, maximum, symbols
from pycomp.dialects.core.least_sizes import is_positive, simplified
from pycomp.dialects.onnx.least_sizes import with_room_for_windows


class ImportBuilder(onnx.Builder):
    """The importer's builder. It deduplicates constants, which exporters repeat thousands of times.

    It also infers the sign of a symbolic size, such as a Slice's bound, from earlier convolutions:
    after an unpadded kernel of 5, `t - 4` must be positive.
    """

    folds_weights = False

    def __init__(self, anchor: Operation) -> None:
        super().__init__(anchor)
        self._constants: dict[TensorData, Value] = {}
        self._unseen: list[Operation] = []
        self._least: dict[str, int] = {}
        self.assumed: dict[str, int] = {}
        """The minimum input sizes that these simplifications assume."""

    def results(self, op: Operation) -> Sequence[Value]:
        if isinstance(op, onnx.Slice) and isinstance(self.anchor, func.ReturnOp):
            op = self._counted_from_start(op)
        results = super().results(op)
        self._unseen.append(op)
        is_arithmetic = isinstance(op, onnx.Elementwise) and isinstance(self.anchor, func.ReturnOp)
        if is_arithmetic and (sizes := producer(results[0], onnx.Sizes)):
            return [self._without_clamps(sizes)]
        return results

    def _without_clamps(self, sizes: onnx.Sizes) -> Value:
        values = tuple(map(self._simplified, sizes.values))
        if values == sizes.values:
            return sizes.result
        return self.sizes(values, dims=sizes.dims, to=sizes.to)

    def _simplified(self, size: Dim) -> Dim:
        """Drop `min` and `max` that cannot take effect: `max(t - 4, 0)` is `t - 4` if t >= 5."""
        if not _is_clamped(size) or _is_clamped(simpler := simplified(size, self._least_so_far())):
            return size
        self._rely_on(size)
        return simpler

    def _least_so_far(self) -> dict[str, int]:
        self._least, self._unseen = with_room_for_windows(self._least, self._unseen), []
        return self._least

    def _rely_on(self, size: Dim) -> None:
        self.assumed |= {name: self._least.get(name, 0) for name in symbols([size])}

    def _counted_from_start(self, op: onnx.Slice) -> onnx.Slice:
        """Make symbolic bounds non-negative where their sign is known: `x[-n:]` to `x[len - n:]`.

        Otherwise the result's size must allow for n = 0, which selects all of x.
        """
        starts, ends = onnx.sizes(op.starts), onnx.sizes(op.ends)
        if starts is None or ends is None or min(op.steps, default=0) < 0:
            return op
        lengths = [shape(op.data)[axis] for axis in op.axes]
        plain = [tuple(map(self._position, bounds, lengths)) for bounds in (starts, ends)]
        if plain == [starts, ends] or any(map(is_unknown, symbols(plain[0] + plain[1]))):
            return op
        changed = op.but(starts=self.sizes(plain[0]), ends=self.sizes(plain[1]))
        op.drop_all_references()
        return changed

    def _position(self, index: Dim, length: Dim) -> Dim:
        """The index counted from the start if its sign can be proved, else the index unchanged."""
        if at_least(index, 0) or at_least(-1, index):
            return index
        from_end = is_positive(-index, self._least_so_far())
        if not from_end and not is_positive(index + 1, self._least):
            return index
        self._rely_on(index)
        return maximum(length + index if from_end else index, 0)

    def constant(self, values: TensorData | ArrayLike, dtype: DType | None = None) -> Value:
        data = values if isinstance(values, TensorData) else TensorData.of(values, dtype)
        data = data.astype(dtype or data.dtype)
        made = self._constants.get(data)
        if made is None or made.owner.parent is not self.anchor.parent:
            made = self._constants[data] = super().constant(data)
        return made


def _is_clamped(size: Dim) -> bool:
    return any(getattr(call.factor, "function", "") in ("min", "max") for call in calls_in([size]))
