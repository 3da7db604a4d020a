"""Errors for ops that cannot be lowered. Each gets a placeholder, so that lowering goes on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp, UnrealizedConversionCastOp
from xdsl.ir import Attribute, Operation

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    Diagnostic,
    Unsupported,
    Value,
    constant,
    describe,
    producer,
    shape,
)
from pycomp.dialects.core.attributes import OpaqueType
from pycomp.dialects.core.dims import is_abbreviation, is_unknown, symbols
from pycomp.dialects.core.effects import is_removable
from pycomp.dialects.core.errors import Node
from pycomp.dialects.core.locations import about
from pycomp.dialects.core.types import is_ranked
from pycomp.dialects.onnx.constants import sizes_behind
from pycomp.passes.lowering.builder import Lower

_NO_TYPE = OpaqueType("unknown")
_FROM_DATA = "the size of its result depends on data"

_FROM_SIZES = "the size of its result follows from open sizes by too involved a formula"


def _are_from_data(sizes: Iterable[str]) -> bool:
    return any(is_unknown(name) and not is_abbreviation(name) for name in sizes)


def _makes_a_size(op: Operation) -> bool:
    """Whether the op introduces a data-dependent size, instead of inheriting one."""
    made = symbols(dim for value in op.results if is_ranked(value) for dim in shape(value))
    held = (sizes.values for value in op.operands if (sizes := producer(value, onnx.Sizes)))
    shapes = (shape(value) for value in op.operands if is_ranked(value))
    return _are_from_data(made) and not _are_from_data(symbols(chain(*held, *shapes)))


def _sizes_that_decide(op: Operation) -> frozenset[str]:
    """The dynamic sizes that decide the result's shape. Empty if tensor data do so too."""
    takes_data = isinstance(op, onnx.Movement | onnx.Resize | onnx.TopK)
    deciding = op.operands[takes_data : 2 if isinstance(op, onnx.Pad) else None]
    behind = [sizes_behind(each) for each in deciding if constant(each) is None]
    return frozenset().union(*behind) if all(behind) else frozenset()


class _Refusal(NamedTuple):
    placeholder: Operation
    diagnostic: Diagnostic
    holds_for_any_inputs: bool
    meets_unknown_size: bool


class Refusals:
    def __init__(self, emit: Lower, port_names: Mapping[Value, str]) -> None:
        self._emit = emit
        self._port_names = port_names
        self._of_inputs: list[Diagnostic] = []
        self._of_effects: list[Diagnostic] = []
        self._others: list[_Refusal] = []

    def of_input(self, source: Value, why: Unsupported) -> None:
        self._stand_in([source], [])
        self._of_inputs.append(self._about_port("input", source, why))

    def of_output(self, source: Value, why: Unsupported) -> Value:
        return self._add([source], [source], self._about_port("output", source, why), False)[0]

    def of_op(self, op: Operation, reasons: Sequence[Unsupported]) -> None:
        """`reasons` are those of the rules that declined. One that a flag can cure is preferred."""
        if isinstance(op, onnx.Opaque):
            self._add(op.results, op.operands, op.refusal(), all(map(is_ranked, op.operands)))
            return
        lacking = Unsupported(f"{self._emit.target} has no equivalent of {op.name}")
        why = max([*reasons, lacking], key=lambda reason: bool(reason.open_sizes))
        if _makes_a_size(op) and (behind := _sizes_that_decide(op)):
            why = Unsupported(_FROM_SIZES, behind)
        elif _are_from_data(why.open_sizes) and _makes_a_size(op):
            why = Unsupported(_FROM_DATA)
        diagnostic = about(op, str(why), "unsupported", open_sizes=why.open_sizes)
        self._add(op.results, op.operands, diagnostic, False)
        if not is_removable(op):
            self._of_effects.append(diagnostic)

    def report(self, module: ModuleOp) -> list[Diagnostic]:
        """The errors of live ops, without those that only follow from another error."""
        alive = [
            each
            for each in self._others
            if each.placeholder.get_toplevel_object() is module
            and (each.holds_for_any_inputs or not self._of_inputs)
        ]
        # A node that gives a size which depends on data is refused. Those that meet it only follow.
        others = [
            each.diagnostic for each in [e for e in alive if not e.meets_unknown_size] or alive
        ]
        return _merged([*self._of_inputs, *others, *self._of_effects])

    def _add(
        self,
        sources: Sequence[Value],
        operands: Sequence[Value],
        diagnostic: Diagnostic,
        holds_for_any_inputs: bool,
    ) -> Sequence[Value]:
        placeholder = self._stand_in(sources, operands)
        follows_another = any(value.type is _NO_TYPE for value in placeholder.operands)
        if holds_for_any_inputs or not follows_another:
            meets = _are_from_data(diagnostic.open_sizes)
            self._others.append(_Refusal(placeholder, diagnostic, holds_for_any_inputs, meets))
        return placeholder.results

    def _stand_in(self, sources: Sequence[Value], operands: Sequence[Value]) -> Operation:
        emit = self._emit
        resolved = map(emit.resolve, operands)
        lowered = [emit.counterparts[value] for value in resolved if value in emit.counterparts]
        placeholder = UnrealizedConversionCastOp.get(lowered, list(map(self._type_for, sources)))
        emit.counterparts.update(zip(sources, emit.results(placeholder), strict=True))
        return placeholder

    def _type_for(self, source: Value) -> Attribute:
        try:
            return self._emit.convert(source.type)
        except Unsupported:
            return _NO_TYPE

    def _about_port(self, side: str, value: Value, why: Unsupported) -> Diagnostic:
        name = self._port_names.get(value)
        port = f"an {side} of a subgraph" if name is None else f"the {side} {name!r}"
        message = f"{port} is {describe(value)}: {why}"
        named = None if name is None else Node(name, side)
        return Diagnostic(message, code="unsupported", open_sizes=why.open_sizes, port=named)


def _merged(diagnostics: Sequence[Diagnostic]) -> list[Diagnostic]:
    """Without duplicates: the ops that one node was decomposed into may be refused alike."""
    causes: dict[Diagnostic, set[str]] = {}
    for each in diagnostics:
        causes.setdefault(replace(each, open_sizes=frozenset()), set()).update(each.open_sizes)
    return [replace(each, open_sizes=frozenset(sizes)) for each, sizes in causes.items()]
