"""Dead code and common subexpressions, for every dialect."""

from collections import ChainMap
from collections.abc import Hashable, MutableMapping

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation
from xdsl.passes import ModulePass

from pycomp.dialects.core import Op, program
from pycomp.dialects.core.effects import is_pure
from pycomp.dialects.core.xdsl_internals import ops_in
from pycomp.passes.rewrite.editing import erase_dead_code, replace
from pycomp.passes.rewrite.provenance import computes, hand_on_precision, take_in


class EliminateDeadCode(ModulePass):
    """Erase ops whose results nothing uses, unless they write state."""

    name = "eliminate-dead-code"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        erase_dead_code(program.body(op))


class MergeEqualOps(ModulePass):
    """Compute each common subexpression once."""

    name = "merge-equal-ops"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        erase_dead_code(program.body(op))
        _merge(program.body(op), {})


def _merge(block: Block, seen: MutableMapping[Hashable, Operation]) -> None:
    for op in ops_in(block):
        for region in op.regions:
            for inner in region.blocks:
                _merge(inner, ChainMap({}, seen))
        if isinstance(op, Op) and op.repeatable and op.results and not op.regions and is_pure(op):
            first = seen.setdefault(_identity(op), op)
            if first is not op:
                if computes(op):
                    take_in([first], [op])
                hand_on_precision([first], [op])
                replace(op, first.results)


def _identity(op: Op) -> Hashable:
    parts: list[Hashable] = [type(op), *op.slots]
    for name in op.attribute_fields:
        # Floats go by their text, in which 0.0 differs from -0.0 and NaN equals NaN.
        parts.append(v.hex() if isinstance(v := getattr(op, name), float) else v)
    return tuple(parts)
