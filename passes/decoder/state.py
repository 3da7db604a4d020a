"""Turning the cache's inputs and outputs into state."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from pycomp.dialects import onnx
from pycomp.dialects.core import INT32, Dim, Value, dtype, producer, program, rank, shape, tensor
from pycomp.dialects.core.dims import may_equal
from pycomp.passes.decoder.caches import (
    BEAMS,
    TOKENS,
    Cache,
    add_input,
    drop_ports,
    find_caches,
    keeps_state,
    logits_among,
    refusal,
)
from pycomp.passes.rewrite import editing


@dataclass(frozen=True)
class KeepCache(ModulePass):
    """Make attention keep its keys and values, and give only the last token's logits."""

    name = "keep-cache"
    batched: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if keeps_state(op):
            return
        caches = find_caches(op)
        batch, _, count, _ = shape(caches[0].new)
        beams = add_input(op, BEAMS, tensor(INT32, [batch])) if self.batched else None
        _cache_attention(op, caches, beams)
        if beams and batch != 1:
            _reorder_kept(op, beams)
        drop_ports(op, {each.past for each in caches}, {each.present for each in caches})
        _keep_last_logits(op, count)


def _cache_attention(module: ModuleOp, caches: Sequence[Cache], beams: Value | None) -> None:
    left = {cache.present: cache for cache in caches}
    for op in program.body(module).ops:
        if isinstance(op, onnx.Attention) and op.k is not op.v and {op.k, op.v} <= left.keys():
            keys, values = left.pop(op.k), left.pop(op.v)
            if not may_equal(shape(keys.new)[TOKENS], shape(op.q)[TOKENS]):
                raise refusal(f"the cache {keys.name!r} does not gain a row for each query", op)
            emit = onnx.Builder(op)
            # A kernel that appends in place reads a column for each key, even of a missing mask.
            mask = op.mask or emit.full([1, 1, 1, shape(op.k)[TOKENS]], 0, dtype(op.q))
            cached = onnx.CachedAttention(
                op.q,
                keys.new,
                values.new,
                mask,
                scale=op.scale,
                beams=beams,
                key_cache=keys.name,
                value_cache=values.name,
            )
            editing.replace(op, [emit(cached)])
    for cache in left.values():
        reason = f"the cache {cache.name!r} is not the key or value of a plain attention"
        raise refusal(reason, producer(cache.present, Operation))


def _reorder_kept(module: ModuleOp, beams: Value) -> None:
    for op in program.body(module).ops:
        if isinstance(op, onnx.Kept):
            editing.replace(op, [onnx.Builder(op)(op.but(beams=beams))])


def _keep_last_logits(module: ModuleOp, count: Dim) -> None:
    outputs, end = program.outputs(module), program.body(module).last_op
    assert end is not None
    if (at := logits_among(end.operands, count)) is None:
        return
    name, logits, _ = outputs[at]
    emit = onnx.Builder(end)
    emit.location = getattr(logits.owner, "location", end.location)
    end.operands[at] = last = emit.gather(logits, [-1], rank(logits) - 2)
    outputs[at] = program.Port(name, last, last.type)
    program.set_ports(module, program.inputs(module), outputs)
