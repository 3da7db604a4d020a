"""JavaScript for a decoder's graph. Its inputs, caches and weights come from a `ports` object."""

from collections.abc import Iterator, Mapping
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from pycomp.dialects.core import Value, WeightFile, dtype, known, program
from pycomp.dialects.webnn.base import WebNNOp
from pycomp.dialects.webnn.elementwise import Cast
from pycomp.dialects.webnn.empties import Empties
from pycomp.dialects.webnn.indexing import Gather
from pycomp.dialects.webnn.javascript import Code, call, literal
from pycomp.dialects.webnn.linear import Gemm, Matmul
from pycomp.dialects.webnn.state import ActualSize, Keep, Past, Present, Stateful
from pycomp.dialects.webnn.statements import Statements, descriptor
from pycomp.dialects.webnn.weights import byte_length, is_weight, quantized_weight

_LEAST_SHARED_BYTES = 4096
"""A smaller weight is copied into each graph, which costs less than binding it in every step."""


class DecoderStatements(Statements):
    def __init__(self, module: ModuleOp, weights: WeightFile, empties: Empties) -> None:
        super().__init__(weights, empties)
        self._module = module
        self._indices: dict[tuple[object, bool], int] = {}

    def weight_table(self) -> list[dict[str, object]]:
        """The weights that the statements so far refer to by their index."""
        return [{"parts": parts, "shared": shared} for parts, shared in self._indices]

    def computing(self, results: Mapping[str, Value]) -> Iterator[str]:
        """The body of a function that returns these values, from what is kept and the inputs."""
        needed, ops = set(results.values()), list[Operation]()
        for op in reversed(program.body(self._module).ops):
            if not needed.isdisjoint(op.results) and not is_weight(op.results[0]):
                ops.append(op)
                needed.update(() if isinstance(op, Keep) else op.operands)
        ops.reverse()
        self._start(ops, results.values())
        for name, value, _ in program.inputs(self._module):
            if value in needed:
                yield from self._assign([value], call("ports.input", name, descriptor(value)))
        yield from self._calls(op for op in ops if isinstance(op, WebNNOp | Stateful))
        yield f"return {literal([[name, self._expression(x)] for name, x in results.items()])};"

    def _call(self, op: Any) -> Iterator[str]:
        match op:
            case ActualSize():
                code = call("ports.actualSize", Code(f"(sizes) => {literal(op.size)}"))
            case Past():
                code = call("ports.past", op.cache, descriptor(op.result))
            case Present():
                code = call("ports.present", op.cache, self._expression(op.input))
            case Keep():
                code = call("ports.kept", op.cache, descriptor(op.result))
            case _:
                yield from super()._call(op)
                return
        self._release(op)
        yield from self._assign(op.results, code)

    def _weight(self, value: Value) -> Code:
        op = quantized_weight(value)
        parts = tuple(self._place(known(x, "a weight")) for x in (op.operands if op else [value]))
        shared = byte_length(value) >= _LEAST_SHARED_BYTES and _may_be_an_input(value)
        return call("ports.weight", self._indices.setdefault((parts, shared), len(self._indices)))


def _may_be_an_input(weight: Value) -> bool:
    """Browsers want some operands to be constants, but not those of products and lookups."""
    return dtype(weight).is_float and all(
        isinstance(op := use.operation, Matmul | Gemm | Gather)
        or (isinstance(op, Cast) and _may_be_an_input(op.result))
        for use in weight.uses
    )
