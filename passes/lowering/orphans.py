"""Provenance for the ONNX nodes that lower to no op of their own: a neighbouring op adopts them.

Either the target needs no op, as for a reshape that changes nothing there, or the rule of a later
op absorbed the node, as an int8 convolution does with DequantizeLinear.
"""

from collections.abc import Iterable, Mapping, Sequence

from xdsl.ir import Block, Operation

from pycomp.dialects.core import Value, program
from pycomp.dialects.core.xdsl_internals import operands_of
from pycomp.passes.lowering.builder import Lower
from pycomp.passes.rewrite.provenance import computes, givers, take_in


def first_readers(ops: Sequence[Operation]) -> dict[Value, Operation]:
    return {value: op for op in reversed(ops) if computes(op) for value in operands_of(op)}


def adopt_orphans(
    block: Block,
    sources: Iterable[tuple[Operation, Sequence[Value]]],
    readers: Mapping[Value, Operation],
    emit: Lower,
) -> None:
    """`sources` are the block's ops before it was lowered, with the results that they had."""
    made_for: dict[int, list[Operation]] = {}  # a rule's ops have its op's very location
    for op in filter(computes, program.operations(block)):
        made_for.setdefault(id(op.location), []).append(op)
    heirs_of: dict[Operation, list[Operation]] = {}
    adopted: dict[Operation, list[Operation]] = {}
    for op, results in reversed(list(sources)):
        if not computes(op):
            continue
        if (heirs := made_for.get(id(op.location))) is None:
            lowered = (emit.counterparts.get(emit.resolve(value)) for value in results)
            later = (heirs_of[readers[value]] for value in results if value in readers)
            heirs = [each for each in givers(lowered) if each.parent] or next(later, [])
            for heir in heirs:
                adopted.setdefault(heir, []).append(op)
        heirs_of[op] = heirs
    for heir, orphans in adopted.items():
        take_in([heir], orphans[::-1])
