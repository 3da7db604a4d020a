"""Handling dynamic sizes that turn out to be 0, since WebNN has no empty tensors.

The generated module skips an operator whose result is empty. `concat` omits empty parts, `pad` of
an empty tensor is all padding, and `scatterND` without updates returns its input. Any other
operator with an empty operand and a non-empty result requires that size to be positive.
"""

from collections.abc import Iterable, Iterator
from functools import cache, partial

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from pycomp.dialects.core import Dim, Sym, Value, constant, program, shape
from pycomp.dialects.core.least_sizes import is_positive
from pycomp.dialects.webnn.base import WebNNOp
from pycomp.dialects.webnn.indexing import Gather, ScatterND
from pycomp.dialects.webnn.movement import Concat, Pad, Reshape, Slice, Split
from pycomp.dialects.webnn.recurrent import Gru, Lstm
from pycomp.dialects.webnn.spatial import Sliding

Condition = list[frozenset[Sym]]
"""An OR of ANDs: it holds if all the sizes in at least one set are positive."""
ALWAYS: Condition = [frozenset()]


def needs_positive(op: Operation) -> Iterator[Sym]:
    """The sizes that must be positive for the module to build an op."""
    if isinstance(op, WebNNOp):
        yield from (dim for dim in _needs(op) if isinstance(dim, Sym))


def _needs(op: WebNNOp) -> Iterator[Dim]:
    match op:
        case Reshape() | Pad(mode="constant") | ScatterND():
            return
        case Slice():  # a box of a fixed size must lie inside
            for start, size, dim in zip(op.starts, op.sizes, shape(op.input), strict=True):
                if isinstance(size, int):
                    yield from (start + 1, dim - start - size + 1)
            return
        case Gather() if indices := constant(op.indices):
            yield shape(op.input)[op.axis] - int(indices.extremes()[1])
        case Split():
            yield from op.splits
        case Gru() | Lstm():
            yield op.steps
        case Sliding():
            yield from op.image(op.result)
    kept, joined = shape(op.results[0]), op.axis if isinstance(op, Concat) else None
    for value in op.operands:
        yield from (d for axis, d in enumerate(shape(value)) if axis != joined and d not in kept)


class Empties:
    """Which values of a program may be empty, at the sizes that it accepts."""

    def __init__(self, module: ModuleOp) -> None:
        self._block = program.body(module)
        self._is_positive = cache(partial(is_positive, least=program.least_sizes(module)))
        self.unproven: dict[Sym, Operation] = {}
        """Sizes that must be positive but that no minimum guarantees, with the op that needs each.
        """
        for op in self._block.ops:
            for dim in sorted(self._not_provably_positive(needs_positive(op)), key=str):
                self.unproven.setdefault(dim, op)

    def _not_provably_positive(self, dims: Iterable[Dim]) -> frozenset[Sym]:
        return frozenset(d for d in dims if isinstance(d, Sym) and not self._is_positive(d))

    def may_be_zero(self, value: Value) -> frozenset[Sym]:
        return self._not_provably_positive(shape(value)).difference(self.unproven)

    def when_read(self) -> list[Condition]:
        """For each input, the condition under which it is used. Browsers reject unused inputs."""
        read: dict[Value, Condition] = {}

        def note(value: Value, condition: Condition, may_be_left_out: bool) -> None:
            own = self.may_be_zero(value) if may_be_left_out else frozenset()
            read[value] = _weakest([*read.get(value, ()), *(each | own for each in condition)])

        for value in program.returned(self._block):
            note(value, ALWAYS, True)
        for op in reversed(self._block.ops):
            condition = [each for result in op.results for each in read.get(result, ())]
            for value in op.operands:
                note(value, condition, isinstance(op, Concat | Pad | ScatterND))
        return [read.get(value, []) for value in self._block.args]


def _weakest(condition: Condition) -> Condition:
    """Simplify a condition by dropping each set that contains another."""
    return [each for each in dict.fromkeys(condition) if not any(o < each for o in condition)]
