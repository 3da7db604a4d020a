"""Making explicit that each call appends the new tokens to the cache.

Exporters name the past's length and the mask's length independently. This pass substitutes `past =
total - new`. Attention can then be fused, and no shape depends on the past inputs, which the next
pass removes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    INT64,
    Dim,
    Value,
    producer,
    program,
    shape,
    symbol,
    tensor,
)
from pycomp.dialects.core.dims import substitute, symbols
from pycomp.dialects.core.names import UniqueNames
from pycomp.dialects.core.types import is_ranked
from pycomp.passes.decoder.caches import (
    TOKENS,
    Cache,
    add_input,
    find_caches,
    keeps_state,
    name_of,
    refusal,
    sources,
)
from pycomp.passes.decoder.padding import forbid_padding
from pycomp.passes.rewrite import editing
from pycomp.passes.rewrite.rebinding import substitute_sizes

_COUNTING = (onnx.CumSum, onnx.ReduceSum)


@dataclass(frozen=True)
class GrowCache(ModulePass):
    """Make each cache a Concat, whose length is that of the attention mask."""

    name = "grow-cache"
    batched: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if keeps_state(op):
            return
        caches = find_caches(op)
        batch, _, count, _ = shape(caches[0].new)
        total = _total_length(op, caches) or _add_mask(op, caches, batch)
        sizes = _past_sizes(op, caches, total - count)
        _append(op, caches, total - count)
        substitute_sizes(op, sizes)
        if not self.batched and batch != 1:
            if (name := name_of(batch)) is None:
                raise refusal(f"this target caches one sequence, and the batch is {batch}")
            substitute_sizes(op, {name: 1})


def _total_length(module: ModuleOp, caches: Sequence[Cache]) -> Dim | None:
    """The number of old plus new tokens, if an input's shape has it, as an attention mask's does.

    The mask is the input that reaches the first attention, but reaches the new keys only through a
    sum, if at all. That tells it from the ids and the positions.
    """
    block, first = program.body(module), caches[0]
    attention = _first_attention(first.present)
    masks = sources(attention.operands if attention else ()) - sources([first.new], _COUNTING)
    masks = masks.intersection(block.args) - {cache.past for cache in caches}
    widths = {dim for mask in masks for dim in shape(mask)[-1:] if name_of(dim)} - {
        *shape(first.new)
    }
    if len(widths) > 1:
        listed = " and ".join(sorted(map(str, widths)))
        raise refusal(f"it cannot tell which of {listed} is the number of all tokens")
    return next(iter(widths), None)


def _first_attention(keys: Value) -> Operation | None:
    reached, op = {keys}, producer(keys, Operation)
    while op is not None:
        if not reached.isdisjoint(op.operands):
            if isinstance(op, onnx.Softmax | onnx.Attention):
                return op
            reached.update(op.results)
        op = op.next_op
    return None


def _add_mask(module: ModuleOp, caches: Sequence[Cache], batch: Dim) -> Dim:
    """Add an `attention_mask` input, whose width is the total length. Returns that size."""
    taken = symbols(dim for port in program.inputs(module) for dim in _dims(port.value))
    total = symbol(UniqueNames(taken).claim("total_sequence_length"))
    mask = add_input(module, "attention_mask", tensor(INT64, [batch, total]))
    cause = "the model gains the input 'attention_mask', which only tells the length"
    forbid_padding(module, caches, lambda emit: emit.sub(mask, 1), cause)
    return total


def _past_sizes(module: ModuleOp, caches: Sequence[Cache], length: Dim) -> dict[str, Dim]:
    """What the pasts' named sizes are, if each past has this length."""
    least, sizes = program.least_sizes(module), dict[str, Dim]()
    for cache in caches:
        batch, groups, count, width = shape(cache.new)
        old = name_of(shape(cache.past)[TOKENS])
        if old is None or old in symbols([count, length]) or least.get(old):
            hint = "Leave its length open, under a name that only the pasts use."
            raise refusal(f"the cache {cache.name!r} cannot start empty and grow", hint=hint)
        for dim, size in zip(shape(cache.past), (batch, groups, length, width), strict=True):
            if (name := name_of(dim)) and dim != size:
                sizes.setdefault(name, size)
        if substitute(shape(cache.present)[TOKENS], sizes) != length + shape(caches[0].new)[TOKENS]:
            raise refusal(f"the cache {cache.name!r} does not grow by the number of new tokens")
    pasts = {cache.past for cache in caches}
    lengths = {shape(past)[TOKENS] for past in pasts}
    for port in program.inputs(module):
        if port.value not in pasts and not lengths.isdisjoint(_dims(port.value)):
            raise refusal(f"the input {port.name!r} is as long as the cache, but is no part of it")
    return sizes


def _append(module: ModuleOp, caches: Sequence[Cache], length: Dim) -> None:
    """Replace GroupQueryAttention's scatter with a Concat, its equal if nothing is padded."""
    writes = [(op, cache) for cache in caches if (op := producer(cache.present, onnx.Where))]
    if writes and (is_earlier := producer(writes[0][0].condition, onnx.Less)):
        place, cause = is_earlier.b, "GroupQueryAttention's tokens are appended to the cache"
        forbid_padding(module, caches, lambda emit: emit.sub(place, length), cause, writes[0][0])
    for op, cache in writes:
        editing.replace(op, [onnx.Builder(op).concat([cache.past, cache.new], TOKENS)])


def _dims(value: Value) -> Sequence[Dim]:
    return shape(value) if is_ranked(value) else ()
