"""What the JavaScript module needs to run a decoder: each input's role, and the model's limits."""

from bisect import bisect_left
from collections.abc import Collection, Iterable

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import (
    Array,
    Dim,
    Value,
    constant,
    dtype,
    is_static,
    program,
    shape,
    size,
    symbol,
)
from pycomp.dialects.core.dims import substitute, symbols
from pycomp.dialects.core.dtypes import convert
from pycomp.passes.decoder.caches import TOKENS, name_of, refusal, sources
from pycomp.passes.decoder.prompts import are_positions

_MOST_TOKENS = 1 << 20
"""No browser holds a longer cache."""
_HIDING = -1e4
"""The weakest mask with which models hide a key."""


class Probe:
    """Evaluates the values that depend only on the numbers of tokens, such as masks."""

    def __init__(self, module: ModuleOp) -> None:
        self.module, self.ops = module, list(program.body(module).ops)[:-1]
        self.layers = [op for op in self.ops if isinstance(op, onnx.CachedAttention)]
        first = self.layers[0]
        self.count = shape(first.k)[TOKENS]
        totals = symbols([first.all_keys(self.count)]) - symbols([self.count])
        if len(totals) != 1 or not (isinstance(self.count, int) or name_of(self.count)):
            raise refusal("no sizes of the inputs are the numbers of new and of all tokens", first)
        self.total = symbol(min(totals))
        self.counted = symbols([self.count, self.total])
        self.ids, self.mask, self.positions = self._roles()
        self.evaluable = self._evaluable()

    def decoding(self) -> webnn.Decoding:
        logits, *others = program.outputs(self.module)
        if others or not is_static(logits.value):
            names = ", ".join(map(repr, program.output_names(self.module)))
            reason = f"on WebNN a step gives just the last token's logits, not {names}"
            raise refusal(reason, hint="Export the model with only its logits and presents.")
        return webnn.Decoding(
            ids=self.ids.name,
            total=str(self.total.factor),
            vocabulary=self._vocabulary() or int(size(logits.value)),
            causal=self._is_causal(),
            mask=self.mask and self.mask.name,
            positions=self.positions and self.positions.name,
            max_tokens=self._max_tokens(),
        )

    def _roles(self) -> tuple[program.Port, program.Port | None, program.Port | None]:
        """The ids, the mask and the positions. All other inputs are the user's to give."""
        found: dict[str, program.Port] = {}
        for port in program.inputs(self.module):
            length, is_whole = size(port.value), not dtype(port.value).is_float
            if length == self.total:
                role = "mask"
            elif length == self.count and is_whole and port.value.uses:
                role = "positions" if are_positions(port) else "ids"
            elif port.value.uses and symbols([length]) & self.counted:
                role = None
            else:
                continue
            if role is None or found.setdefault(role, port) is not port:
                reason = f"on WebNN a step takes ids, a mask and positions, but no {port.name!r}"
                raise refusal(reason)
        if "ids" not in found:
            raise refusal("on WebNN a step takes ids, and no input has one for each new token")
        return found["ids"], found.get("mask"), found.get("positions")

    def _evaluable(self) -> set[Value]:
        evaluable = {port.value for port in (self.mask, self.positions) if port}
        for op in self.ops:
            if isinstance(op, onnx.Sizes):
                is_known = symbols(op.values) <= self.counted
            else:
                runs = isinstance(op, onnx.OnnxOp) and op.has_evaluate() and not op.regions
                is_known = isinstance(op, onnx.Constant) or (runs and evaluable >= {*op.operands})
            if is_known and not isinstance(op, onnx.CachedAttention):
                evaluable.update(op.results)
        return evaluable

    def _sizes(self, count: int, total: int) -> dict[str, int]:
        pairs = (self.count, count), (self.total, total)
        return {name: number for dim, number in pairs for name in symbols([dim])}

    def _computed(self, values: Collection[Value], count: int, total: int) -> list[Array]:
        """Evaluate values of `self.evaluable`, for a sequence without padding."""
        sizes, needed, arrays = self._sizes(count, total), sources(values), dict[Value, Array]()
        fed = (self.mask, np.ones(total)), (self.positions, np.arange(total - count, total))
        for port, array in fed:
            if port:
                dims = [int(substitute(dim, sizes)) for dim in shape(port.value)]
                arrays[port.value] = convert(array, dtype(port.value)).reshape(dims)
        for op in (op for op in self.ops if not needed.isdisjoint(op.results)):
            if isinstance(op, onnx.Constant):
                arrays[op.result] = op.value.array()
            elif isinstance(op, onnx.Sizes):
                numbers = [int(substitute(dim, sizes)) for dim in op.values]
                arrays[op.result] = np.array(numbers, op.to.numpy).reshape(op.dims)
            elif isinstance(op, onnx.OnnxOp):
                results = op.compute([arrays[each] for each in op.operands])
                arrays.update(zip(op.results, results, strict=True))
        return [arrays[value] for value in values]

    def _is_causal(self) -> bool:
        masks = {layer.mask for layer in self.layers if layer.mask}
        if isinstance(self.count, int) or not masks <= self.evaluable:
            return False
        for count, total in (7, 7), (3, 8):
            is_later = np.arange(total) > np.arange(total - count, total)[:, None]
            try:
                computed = self._computed(masks, count, total)
            except (VerifyException, ValueError, IndexError):  # the model has fewer positions
                return False
            if not all(((mask <= _HIDING) | ~is_later).all() for mask in computed):
                return False
        return True

    def _max_tokens(self) -> int | None:
        """The context length: the most tokens whose positions all lie inside their tables."""
        lookups: dict[Value, int] = {}
        ends: set[tuple[Dim, int]] = set()
        for op in self.ops:
            if isinstance(op, onnx.Gather) and op.indices in self.evaluable:
                if isinstance(rows := shape(op.data)[op.axis], int) and not constant(op.indices):
                    lookups[op.indices] = min(rows, lookups.get(op.indices, rows))
            elif isinstance(op, onnx.Slice):
                for axis, end in zip(op.axes, onnx.sizes(op.ends) or (), strict=False):
                    if isinstance(rows := shape(op.data)[axis], int) and self._is_counted(end):
                        ends.add((end, rows))
        count = self.count if isinstance(self.count, int) else 1

        def overflows(total: int) -> bool:
            if any(int(substitute(end, self._sizes(count, total))) > rows for end, rows in ends):
                return True
            try:
                indices = self._computed(lookups, count, total)
            except (VerifyException, ValueError, IndexError):  # an earlier lookup did
                return True
            pairs = zip(indices, lookups.values(), strict=True)
            return any(each.max(initial=0) >= rows for each, rows in pairs)

        if not overflows(_MOST_TOKENS):
            return None
        return bisect_left(range(_MOST_TOKENS), True, lo=count, key=overflows) - 1

    def _is_counted(self, dim: Dim) -> bool:
        return bool(names := symbols([dim])) and names <= self.counted

    def _vocabulary(self) -> int:
        """The rows of the largest table that the ids are looked up in, or 0."""
        carriers, tables = {self.ids.value}, [0]
        for op in _reading(self.ops, carriers):
            if isinstance(op, onnx.Gather) and op.data not in carriers:
                tables += [rows for rows in [shape(op.data)[op.axis]] if isinstance(rows, int)]
            elif not dtype(op.results[0]).is_float:
                carriers.update(op.results)
        return max(tables)


def _reading(ops: Iterable[Operation], values: set[Value]) -> Iterable[Operation]:
    return (op for op in ops if not values.isdisjoint(op.operands))
