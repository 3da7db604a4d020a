"""Einsum as transposes, sums and matrix products."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from pycomp.compiler.formats.onnx.converters import converts
from pycomp.compiler.formats.onnx.node import OnnxNode
from pycomp.dialects import onnx
from pycomp.dialects.core import Dim, Value, product, rank, require, shape
from pycomp.dialects.core.shapes import unify

Label = str | int
"""A letter, or an axis of the ellipsis counted from its end."""
_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")


class Term(NamedTuple):
    """A tensor with a label for each axis."""

    value: Value
    labels: list[Label]

    def size(self, label: Label) -> Dim:
        """1 for a label that it lacks, as broadcasting has it."""
        return shape(self.value)[self.labels.index(label)] if label in self.labels else 1

    def arranged(self, emit: onnx.Builder, groups: Sequence[Sequence[Label]]) -> Value:
        """The tensor with one axis for each group of labels."""
        order = [
            self.labels.index(each) for group in groups for each in group if each in self.labels
        ]
        dims = [product(map(self.size, group)) for group in groups]
        return emit.reshape(emit.transpose(self.value, order), dims)


@converts("Einsum")
def einsum(node: OnnxNode, emit: onnx.Builder) -> Value:
    terms, output = _parse(node["equation"].replace(" ", ""), node.all_inputs())
    total, *waiting = (_without_diagonals(emit, term) for term in terms)

    def needed(others: Sequence[Term]) -> set[Label]:
        return set(output).union(*(term.labels for term in others))

    total = _summed(emit, total, needed(waiting))
    while waiting:
        # Outer products are large, so an operand that shares a label goes first.
        shares = [bool(set(term.labels) & set(total.labels)) for term in waiting]
        term = waiting.pop(shares.index(max(shares)))
        term = _summed(emit, term, needed([total, *waiting]))
        total = _contracted(emit, total, term, needed(waiting))
    return total.arranged(emit, [[label] for label in output])


def _parse(equation: str, operands: Sequence[Value]) -> tuple[list[Term], list[Label]]:
    left, arrow, right = equation.partition("->")
    require(left.count(",") + 1 == len(operands), f"{equation!r} needs a term for each input")
    terms = []
    for text, operand in zip(left.split(","), operands, strict=True):
        labels = _labels(text, rank(operand) - len(text.replace("...", "")))
        require(len(labels) == rank(operand), f"{text!r} does not fit a rank of {rank(operand)}")
        terms.append(Term(operand, labels))
    used = [label for term in terms for label in term.labels]
    if not arrow:
        right = "..." + "".join(
            sorted(x for x in used if isinstance(x, str) and used.count(x) == 1)
        )
    output = _labels(right, len({label for label in used if isinstance(label, int)}))
    require(len(set(used) & set(output)) == len(output), f"{right!r} has a new or repeated label")
    return terms, output


def _labels(text: str, hidden: int) -> list[Label]:
    match = _TERM.fullmatch(text)
    require(match, f"{text!r} is not a term of an equation")
    assert match
    return [*match[1], *range(-hidden if match[2] else 0, 0), *match[3]]


def _without_diagonals(emit: onnx.Builder, term: Term) -> Term:
    """A diagonal is every (n + 1)th element of a flattened square."""
    x, labels = term
    while twice := [label for label in labels if labels.count(label) > 1]:
        pair = [axis for axis, label in enumerate(labels) if label == twice[0]][:2]
        others = [axis for axis in range(len(labels)) if axis not in pair]
        x = emit.transpose(x, others + pair)
        *outer, rows, columns = shape(x)
        order = unify(rows, columns, f"the sizes of the axes {twice[0]!r}")
        diagonal = emit.mul(emit.arange(order), order + 1)
        x = emit.gather(emit.reshape(x, [*outer, order * order]), diagonal, -1)
        labels = [*(labels[axis] for axis in others), twice[0]]
    return Term(x, labels)


def _summed(emit: onnx.Builder, term: Term, needed: Collection[Label]) -> Term:
    """Without axes of size 1, which broadcast, and summed over those that nothing else has."""
    labels = [label for label in term.labels if term.size(label) != 1]
    x = emit.reshape(term.value, list(map(term.size, labels)))
    if axes := [axis for axis, label in enumerate(labels) if label not in needed]:
        x = emit.sum(x, axes, keepdims=False)
    return Term(x, [label for label in labels if label in needed])


def _contracted(emit: onnx.Builder, a: Term, b: Term, needed: Collection[Label]) -> Term:
    a = _summed(emit, a, {*needed, *b.labels})
    batch = [label for label in a.labels if label in b.labels and label in needed]
    inner = [label for label in a.labels if label in b.labels and label not in needed]
    rows = [label for label in a.labels if label not in b.labels]
    columns = [label for label in b.labels if label not in a.labels]
    stacked = [[label] for label in batch]
    left = a.arranged(emit, [*stacked, rows, inner])
    right = b.arranged(emit, [*stacked, inner, columns])
    result = emit.matmul(left, right) if inner else emit.mul(left, right)
    dims = [*shape(result)[:-2], *map(a.size, rows), *map(b.size, columns)]
    return Term(emit.reshape(result, dims), batch + rows + columns)
