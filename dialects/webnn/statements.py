"""A WebNN graph as the statements that build it."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from xdsl.ir import Block, Operation

from pycomp.dialects.core import (
    INT4,
    INT64,
    UINT4,
    UINT64,
    TensorData,
    Value,
    WeightFile,
    constant,
    dtype,
    known,
    producer,
    program,
    rank,
    shape,
)
from pycomp.dialects.webnn.base import WebNNOp
from pycomp.dialects.webnn.empties import Empties
from pycomp.dialects.webnn.indexing import ScatterND
from pycomp.dialects.webnn.javascript import Code, all_positive, call, literal
from pycomp.dialects.webnn.movement import Concat, Pad, Split
from pycomp.dialects.webnn.recurrent import Gru, Lstm, LstmCell
from pycomp.dialects.webnn.sizes import FromSizes, Progression, SizeValues
from pycomp.dialects.webnn.weights import is_weight, quantized_weight

_GIVE_ARRAYS = (Split, Gru, Lstm, LstmCell)
_NO_NUMBER_LITERAL = (INT4, UINT4, INT64, UINT64)


class Statements:
    """Generates the calls to `MLGraphBuilder`.

    A variable is reused after its value's last use, which keeps the JavaScript stack frame small
    however long the graph is.
    """

    def __init__(self, weights: WeightFile, empties: Empties | None) -> None:
        """`empties` is None if all sizes are fixed."""
        self._empties = empties
        self.dequantizes = False
        self._weights = weights
        self._variables: dict[Value, int] = {}
        self._free: list[int] = []
        self._declared = 0
        self._last_reader: dict[Value, Operation | None] = {}

    def of(
        self, block: Block, inputs: Sequence[str | None], outputs: Sequence[str]
    ) -> Iterator[str]:
        returned = program.returned(block)
        self._start(block.ops, returned)
        for value, name in zip(block.args, inputs, strict=True):
            if name is not None:
                port = call("builder.input", name, descriptor(value))
                yield from self._assign([value], self._unless_empty(value, port))
        yield from self._calls(calls(block))
        results: object = dict(zip(outputs, map(self._expression, returned), strict=True))
        if any(map(self._may_be_empty, returned)):
            results = call("withoutEmpty", results)
        yield f"return {call('builder.build', results)};"

    def _start(self, ops: Iterable[Operation], returned: Iterable[Value]) -> None:
        """Begin a function, in which no variable is declared yet."""
        self._variables, self._free, self._declared = {}, [], 0
        self._last_reader = {value: op for op in ops for value in op.operands}
        self._last_reader |= dict.fromkeys(returned)

    def _calls(self, ops: Iterable[Any]) -> Iterator[str]:
        commented = None
        for op in ops:
            if (node := program.node_of(op)) and node != commented:
                commented = node
                yield f"// {literal(f'{node.op_type} {node.name}'.strip())[1:-1]}"
            yield from self._call(op)

    def _release(self, op: Operation) -> None:
        for value in op.operands:
            if self._last_reader[value] is op and value in self._variables:
                heapq.heappush(self._free, self._variables.pop(value))

    def _may_be_empty(self, value: Value) -> bool:
        return bool(self._empties and self._empties.may_be_zero(value))

    def _unless_empty(self, value: Value, code: Code, otherwise: str = "null") -> Code:
        sizes = self._empties and self._empties.may_be_zero(value)
        return Code(f"{all_positive(sizes)} ? {code} : {otherwise}") if sizes else code

    def _call(self, op: WebNNOp) -> Iterator[str]:
        for value in dict.fromkeys(op.operands):
            is_constant = is_weight(value) or producer(value, FromSizes)
            is_shared = is_constant and not value.has_one_use() and rank(value) > 0
            if is_shared and value not in self._variables:
                yield from self._assign([value], self._expression(value))
        arguments = list(map(self._expression, op.arguments()))
        if isinstance(op, Concat) and any(map(self._may_be_empty, op.inputs)):
            arguments[0] = Code(f"{literal(arguments[0])}.filter(Boolean)")
        if options := op.options():
            arguments.append({name: self._expression(each) for name, each in options.items()})
        self._release(op)
        expression = call(f"builder.{op.method}", *arguments)
        if isinstance(op, Pad) and self._may_be_empty(op.input):
            filler = call("constant", call("numbers", dtype(op.input), (), [op.value]))
            padding = call("builder.expand", filler, shape(op.result))
            expression = self._unless_empty(op.input, expression, padding)
        if isinstance(op, ScatterND):
            expression = self._unless_empty(op.updates, expression, arguments[0])
        is_array = isinstance(op, _GIVE_ARRAYS)
        expression = self._unless_empty(op.results[0], expression, "[]" if is_array else "null")
        yield from self._assign(op.results, expression, is_array)

    def _assign(self, values: Sequence[Value], code: str, is_array: bool = False) -> Iterator[str]:
        fresh = []
        for value in values:
            if not self._free:
                fresh.append(_variable(self._declared))
                self._free.append(self._declared)
                self._declared += 1
            self._variables[value] = heapq.heappop(self._free)
        names = [self._expression(value) for value in values]
        if fresh and fresh != names:
            yield f"let {', '.join(fresh)};"
        yield f"{'let ' * (fresh == names)}{literal(names) if is_array else names[0]} = {code};"

    def _expression(self, argument: Any) -> Any:
        if isinstance(argument, tuple):
            return list(map(self._expression, argument))
        if not isinstance(argument, Value):
            return argument
        if argument in self._variables:
            return _variable(self._variables[argument])
        if made := producer(argument, FromSizes):
            return self._unless_empty(argument, call("constant", _computed(made)))
        data = constant(argument)
        if data and not data.shape and data.dtype not in _NO_NUMBER_LITERAL:
            return call("builder.constant", data.dtype, data.array().item())
        self.dequantizes |= data is None
        return self._weight(argument)

    def _weight(self, value: Value) -> Code:
        if op := quantized_weight(value):
            parts = (self._place(known(part, "a weight")) for part in op.operands)
            function = "dequantizeOnce" if self._empties else "dequantize"
            return call("constant", call(function, *(call("stored", *p) for p in parts)))
        return call("weight", *self._place(known(value, "a weight")))

    def _place(self, data: TensorData) -> tuple[object, ...]:
        return self._weights.add(data), data.dtype, data.shape


def descriptor(value: Value) -> dict[str, object]:
    return {"dataType": dtype(value), "shape": shape(value)}


def _computed(op: FromSizes) -> Code:
    if isinstance(op, SizeValues):
        return call("numbers", op.data_type, op.dims, op.values)
    assert isinstance(op, Progression)
    return call("progression", op.data_type, op.count, op.start, op.step)


def calls(block: Block) -> Iterator[WebNNOp]:
    return (op for op in block.ops if isinstance(op, WebNNOp) and not is_weight(op.result))


def _variable(number: int) -> Code:
    return Code("xyz"[number] if number < 3 else f"t{number - 2}")
