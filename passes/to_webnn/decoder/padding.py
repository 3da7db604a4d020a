"""Making a program correct when it has fewer tokens than its static shapes hold.

Along each padded axis the real elements come first, and the rest may hold anything. An op whose
real outputs depend only on real inputs stays as it is. One that would read the padding (a Softmax
along the tokens, say), or that uses a token count as a value, is rewritten with the actual sizes,
which the JavaScript module feeds at each step.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from itertools import accumulate

from xdsl.ir import Operation

from pycomp.dialects import onnx, webnn
from pycomp.dialects.core import (
    INT32,
    Dim,
    DType,
    Unsupported,
    Value,
    dtype,
    is_static,
    rank,
    shape,
    size,
    supported,
)
from pycomp.dialects.core.emit import Operand
from pycomp.dialects.core.shapes import with_size
from pycomp.dialects.onnx.constants import MAX_SIZES
from pycomp.passes.analysis.ranges import contents
from pycomp.passes.decoder.caches import TOKENS
from pycomp.passes.decompose import decompose
from pycomp.passes.rewrite import Rule, editing
from pycomp.passes.rewrite.rules import Index
from pycomp.passes.to_webnn.decoder.token_sizes import TokenSizes

_MOST_DECOMPOSITIONS = 6
_GIVE_SHAPES: dict[type[Operation], Sequence[int]] = {
    **dict.fromkeys([onnx.Reshape, onnx.Expand, onnx.Split, onnx.Pad, onnx.Tile], (1,)),
    onnx.Slice: (1, 2),
    onnx.Range: (0, 1),
}
"""The operands that give the result's shape. They keep the padded sizes, not the actual ones."""
_NEUTRAL: dict[type[Operation], Callable[[DType], float]] = {
    onnx.ReduceSum: lambda _: 0,
    onnx.ReduceMax: lambda to: -math.inf if to.is_float else max(to.bounds[0], INT32.bounds[0]),
    onnx.ReduceMin: lambda to: math.inf if to.is_float else min(to.bounds[1], INT32.bounds[1]),
}
"""The identity element of each reduction. WebNN's integers have 32 bits."""


class Padder:
    def __init__(self, sizes: TokenSizes) -> None:
        self.sizes, self.is_padded = sizes, sizes.are_padded
        self._decompositions, self._grows = Index(decompose), cache(sizes.grows)

    def pad(self, op: Operation, depth: int = 0) -> None:
        """Make the op ignore the padding, decomposing it if need be, or raise `Unsupported`."""
        if op.parent is None or isinstance(op, onnx.Constant | onnx.Sizes | onnx.Shape):
            return
        self.emit = onnx.Builder(op)
        dims = [dim for value in (*op.operands, *op.results) for dim in shape(value)]
        inner = (v for each in op.walk() if each is not op for v in (*each.operands, *each.results))
        if any(self.is_padded(*shape(value), *_counts_in(value)) for value in inner):
            raise Unsupported(f"the body of {op.name} depends on their number")
        for dim in filter(self.is_padded, dims):
            supported(self._grows(dim), f"the size {dim} shrinks as they grow")
        for at, operand in enumerate(op.operands):
            if at not in _GIVE_SHAPES.get(type(op), ()) and self.is_padded(*_counts_in(operand)):
                op.operands[at] = self._actuals(_counts_in(operand), shape(operand), dtype(operand))
        if not self.is_padded(*dims, *(dim for each in op.operands for dim in _counts_in(each))):
            return
        try:
            if (result := self._rewritten(op)) is not None:
                editing.replace(op, [result])
        except Unsupported:
            if depth == _MOST_DECOMPOSITIONS or (parts := self._decomposed(op)) is None:
                raise
            for part in parts:
                self.pad(part, depth + 1)

    def _decomposed(self, op: Operation) -> list[Operation] | None:
        for rule in self._decompositions[type(op)]:
            with suppress(Unsupported):
                if isinstance(rule, Rule) and (new := rule.rewrite(op, emit := rule.emit_type(op))):
                    editing.replace(op, new)
                    return emit.emitted
        return None

    def _rewritten(self, op: Operation) -> Value | None:
        """The op's replacement, or None if it can stay.

        `mixed` holds the sizes of the axes along which the op combines elements. None of them may
        be padded.
        """
        mixed = shape(op.operands[0]) if op.operands else ()
        match op:
            case onnx.Elementwise() | onnx.Transpose() | onnx.Expand() | onnx.Trilu():
                mixed = ()
            case onnx.CachedAttention():
                return self._attention(op)
            case onnx.Range():
                return self._range(op)
            case onnx.Slice():
                return self._slice(op)
            case onnx.Concat():
                return self._concat(op)
            case onnx.Gather() | onnx.GatherElements():
                return self._lookup(op, [mixed[op.axis]])
            case onnx.GatherND():
                return self._lookup(op, mixed[op.batch_dims :][: int(shape(op.indices)[-1])])
            case onnx.Reduce() if type(op) in _NEUTRAL:
                neutral = _NEUTRAL[type(op)](dtype(op.data))
                op.operands[0] = self._filled(op.data, op.axes, neutral)
                mixed = ()
            case onnx.DynamicQuantizeLinear():  # its range includes 0
                op.operands[0] = self._filled(op.operands[0], range(len(mixed)), 0)
                mixed = ()
            case onnx.Pad(mode="constant"):
                after = [axis for axis, (_, more) in enumerate(op.amounts()) if more != 0]
                op.operands[0] = self._filled(op.data, after, op.constant_value or 0)
                mixed = tuple(before for before, _ in op.amounts())
            case onnx.Reshape() if self.sizes.layout(mixed) == self.sizes.layout(shape(op.result)):
                mixed = ()
            case onnx.Reduce():
                mixed = tuple(mixed[axis] for axis in op.axes)
            case onnx.Split():
                mixed = tuple(shape(part)[op.axis] for part in op.results[:-1])
            case onnx.Cumulative():
                mixed = (mixed[op.axis],) if op.reverse else ()
            case onnx.Softmax() | onnx.LogSoftmax() | onnx.ArgReduce() | onnx.TopK():
                mixed = (mixed[op.axis],)
            case onnx.LayerNormalization() | onnx.RMSNormalization():
                mixed = mixed[op.axis :]
            case onnx.QuantizeLinear() | onnx.DequantizeLinear():
                mixed = shape(op.operands[1])
            case onnx.MatMul() | onnx.MatMulInteger():
                mixed = mixed[-1:]
            case onnx.Gemm():
                mixed = (mixed[not op.trans_a],)
            case onnx.Attention():
                mixed = shape(op.k)
            case _:
                mixed = (self.sizes.total,)
        supported(not self.is_padded(*mixed), f"{op.name} would mix them with the padding")
        return None

    def _actual(self, dim: Dim) -> Value:
        """The size without padding, as an int32 scalar."""
        if self.is_padded(dim):
            return self.emit.reshape(self.emit(webnn.ActualSize(dim)), [])
        return self.emit.sizes([dim], dims=(), to=INT32)

    def _actuals(self, values: Iterable[Dim], dims: Sequence[Dim], to: DType) -> Value:
        emit = self.emit
        vector = emit.concat([emit.reshape(self._actual(each), [1]) for each in values], 0)
        return emit.cast(emit.reshape(vector, dims), to)

    def _filled(self, x: Value, axes: Iterable[int], filler: Operand) -> Value:
        """`x`, with its padding along these axes set to `filler`."""
        emit = self.emit
        for axis in axes:
            if self.is_padded(length := shape(x)[axis]):
                is_real = emit.less(emit.arange(length, INT32), self._actual(length))
                aligned = emit.reshape(is_real, with_size([1] * rank(x), axis, length))
                x = emit.where(aligned, x, filler)
        return x

    def _attention(self, op: onnx.CachedAttention) -> Value:
        """The caches' padding repeats the last token's row, so nothing stale is ever read."""
        assert op.mask is not None
        emit, count, total = self.emit, self.sizes.count, self.sizes.total
        supported(op.beams is None, "beams cannot be reordered")
        places, old = emit.arange(total, INT32), self._actual(total - count)
        among_new = emit.min(emit.sub(places, old), self._actual(count - 1))
        after_past = emit.add(among_new, emit.sizes([total], dims=(), to=INT32))
        rows = emit.max(emit.where(emit.less(places, old), places, after_past), 0)

        def appended(new: Value, cache: str) -> Value:
            past = emit(webnn.Past(cache, dtype(new), with_size(shape(new), TOKENS, total)))
            present = emit.gather(emit.concat([past, new], TOKENS), rows, TOKENS)
            return emit(webnn.Present(present, cache))

        k, v = appended(op.k, op.key_cache), appended(op.v, op.value_cache)
        mask = self._filled(op.mask, [3], -math.inf)
        return emit(onnx.Attention(op.q, k, v, mask, scale=op.scale))

    def _range(self, op: onnx.Range) -> Value | None:
        if not self.is_padded(*_counts_in(op.start)):
            return None
        emit, to = self.emit, dtype(op.result)
        steps = emit.mul(emit.arange(shape(op.result)[0], to), op.delta)
        return emit.add(steps, self._actuals(_counts_in(op.start), (), to))

    def _slice(self, op: onnx.Slice) -> Value | None:
        """A slice whose start depends on the number of tokens becomes a Gather."""
        emit, x, runs = self.emit, op.data, op.runs()
        if not self.is_padded(*(run.start for run in runs)):
            return None
        bounds = zip(_counts_in(op.starts), _counts_in(op.ends), op.steps, strict=True)
        for axis, bound in zip(op.axes, bounds, strict=True):
            start, length, step = runs[axis]
            if self.is_padded(start):
                places = emit.add(emit.mul(emit.arange(length, INT32), step), self._actual(start))
                last = emit.sizes([shape(x)[axis] - 1], dims=(), to=INT32)
                x = emit.gather(x, emit.max(emit.min(places, last), 0), axis)
            else:
                x = emit.slices(x, {axis: bound})
        return x

    def _concat(self, op: onnx.Concat) -> Value | None:
        """Closes the gaps that the parts' padding leaves."""
        emit, lengths = self.emit, [shape(part)[op.axis] for part in op.inputs]
        if not self.is_padded(*lengths[:-1]):
            return None
        whole = shape(op.result)[op.axis]
        rows = places = emit.arange(whole, INT32)
        for end in accumulate(lengths[:-1]):
            gap = emit.sub(emit.sizes([end], dims=(), to=INT32), self._actual(end))
            rows = emit.where(emit.less(places, self._actual(end)), rows, emit.add(places, gap))
        last = emit.sizes([whole - 1], dims=(), to=INT32)
        return emit.gather(emit(op.but()), emit.min(rows, last), op.axis)

    def _lookup(
        self, op: onnx.Gather | onnx.GatherElements | onnx.GatherND, lengths: Sequence[Dim]
    ) -> Value | None:
        """Negative indices count from the actual end."""
        if not self.is_padded(*lengths) or contents(op.indices).low >= 0:
            return None
        emit, indices = self.emit, self.emit.cast(op.indices, INT32)
        ends = self._actuals(lengths, [len(lengths)] * isinstance(op, onnx.GatherND), INT32)
        from_start = emit.add(indices, emit.mul(emit.is_negative(indices), ends))
        return emit(op.but(indices=emit.max(from_start, 0)))


def _counts_in(value: Value) -> Sequence[Dim]:
    """The elements of a tensor of sizes, or of a short integer constant."""
    is_short = dtype(value).is_integer and is_static(value) and int(size(value)) <= MAX_SIZES
    return (is_short and onnx.sizes(value)) or ()
