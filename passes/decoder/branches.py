"""Merged decoders (optimum's), whose If chooses between the first step and the later ones.

The branch for later steps also works for the first, with an empty past. It lacks only the
cross-attention's keys and values, which the first step's branch computes from the encoder's output.
"""

from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, BlockArgument
from xdsl.passes import ModulePass

from pycomp.dialects import onnx
from pycomp.dialects.core import Value, producer, program, shape
from pycomp.passes.decoder.caches import TOKENS, appended, drop_ports, name_of, refusal, sources
from pycomp.passes.optimize import Optimize
from pycomp.passes.rewrite import editing
from pycomp.passes.rewrite.rebinding import substitute_sizes


class Branches(NamedTuple):
    choice: onnx.If
    flag: Value
    """The input that chooses."""
    first: Block
    later: Block


def find_branches(module: ModuleOp) -> Branches | None:
    """An If on an input that gives the outputs, with a cache that grows in just one branch."""
    outputs = program.returned(program.body(module))
    if not outputs or (choice := producer(outputs[0], onnx.If)) is None:
        return None
    reshaped = producer(choice.condition, onnx.Reshape)
    flag = reshaped.data if reshaped else choice.condition
    first, later = sorted((region.block for region in choice.regions), key=_grows)
    is_merged = isinstance(flag, BlockArgument) and _grows(later) and not _grows(first)
    return Branches(choice, flag, first, later) if is_merged else None


def _grows(branch: Block) -> bool:
    return any(map(appended, program.returned(branch)))


class JoinBranches(ModulePass):
    """Merge a decoder's two branches into one, and keep the cross-attention's keys and values."""

    name = "join-decoder-branches"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if find_branches(op) is None:
            return
        Optimize().apply(ctx, op)  # attention tells which past a present is for
        if (branches := find_branches(op)) is None:
            return
        choice, flag, first, later = branches
        names = {port.value: port.name for port in program.inputs(op)}
        pairs, one_token = _encoder_caches(branches), _unmasked_count(later)
        kept = set(pairs.values())
        presents = {
            y for y, x in zip(choice.results, program.returned(first), strict=True) if x in kept
        }
        drop_ports(op, (), presents)
        results = program.returned(later)
        _inline(first, choice)
        for past, present in pairs.items():
            past.replace_all_uses_with(onnx.Builder(choice)(onnx.Kept(present, cache=names[past])))
        _inline(later, choice)
        editing.replace(choice, results)
        drop_ports(op, [*pairs, flag], ())
        substitute_sizes(op, one_token)


def _attentions(branch: Block) -> list[onnx.Attention]:
    return [op for op in branch.ops if isinstance(op, onnx.Attention)]


def _encoder_caches(branches: Branches) -> dict[Value, Value]:
    """For each past that does not grow, what the first step computes for it."""
    choice, _, first, later = branches
    sides = list(zip(program.returned(first), program.returned(later), strict=True))
    fixed = {early for early, late in sides if not appended(late)}
    pasts = [x for op in _attentions(later) for x in (op.k, op.v) if isinstance(x, BlockArgument)]
    made = [x for op in _attentions(first) for x in (op.k, op.v) if x in fixed]
    new_keys = next(parts[1] for _, late in sides if (parts := appended(late)))
    of_tokens = any(isinstance(x, BlockArgument) for x in sources([new_keys]) & sources(made))
    if of_tokens or [shape(x)[1::2] for x in pasts] != [shape(x)[1::2] for x in made]:
        hint = "Choose the branch that has the cache, with --input-value."
        raise refusal("its two branches do not attend to the same encoder", choice, hint)
    return dict(zip(pasts, made, strict=True))


def _unmasked_count(later: Block) -> dict[str, int]:
    """The sizes to fix at 1: a branch traced with one token may lack a causal mask."""
    unmasked = (op for op in _attentions(later) if op.mask is None and appended(op.k))
    return {name: 1 for op in unmasked if (name := name_of(shape(op.q)[TOKENS]))}


def _inline(branch: Block, before: onnx.If) -> None:
    assert before.parent is not None
    for op in list(branch.ops)[:-1]:
        before.parent.insert_op_before(branch.detach_op(op), before)
