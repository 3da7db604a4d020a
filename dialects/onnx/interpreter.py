"""Running the `onnx` dialect with numpy."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from copy import copy

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region
from xdsl.utils.exceptions import VerifyException

from pycomp.dialects.core import (
    Array,
    CompileError,
    ConstantOp,
    Diagnostic,
    Sym,
    Value,
    constant,
    describe,
    dtype,
    program,
    shape,
)
from pycomp.dialects.core.dims import substitute
from pycomp.dialects.core.dtypes import convert
from pycomp.dialects.core.types import is_ranked
from pycomp.dialects.onnx.base import OnnxOp, Opaque
from pycomp.dialects.onnx.constants import Sizes
from pycomp.dialects.onnx.slicing import Gather

Observer = Callable[[Operation, Sequence[Array]], None]
Rounding = Callable[[Operation, Value, Array], Array]
"""Rounds one of an op's operands or results, to simulate lower precision."""
stand_in: ContextVar[Callable[[OnnxOp, Sequence[Array]], list[Array] | None] | None] = ContextVar(
    "stand_in", default=None
)
"""A fallback that computes ops without `evaluate`."""


def interpret(
    module: ModuleOp,
    arrays: Sequence[Array],
    observe: Observer | None = None,
    rounding: Rounding | None = None,
) -> list[Array]:
    """The outputs for these inputs, both in the ports' order. `observe` sees each op's results."""
    machine = _started(module, arrays, observe, rounding)
    return machine.finish(program.body(module).first_op)


def variations(
    module: ModuleOp, arrays: Sequence[Array], roundings: Mapping[Operation, Rounding]
) -> Iterator[tuple[Operation, list[Array]]]:
    """For each op in `roundings`, the model's outputs with only that op rounded.

    The ops before it are not run again.
    """
    machine = _started(module, arrays, None, None)
    for op in program.body(module).ops:
        for varied in filter(roundings.__contains__, op.walk()):
            branch = copy(machine)
            branch.values, branch.rounding = dict(machine.values), roundings[varied]
            branch.step(op)
            branch.rounding = None
            yield varied, branch.finish(op.next_op)
        machine.step(op)


def _started(
    module: ModuleOp, arrays: Sequence[Array], observe: Observer | None, rounding: Rounding | None
) -> "_Machine":
    if refusals := [r for op in program.operations(program.body(module)) if (r := _refusal(op))]:
        raise CompileError(*refusals)
    # Freeing one large block raises glibc's mmap threshold, so later arrays cause fewer page
    # faults.
    np.empty(30 << 20, np.uint8)
    machine, ports = _Machine(observe, rounding), program.inputs(module)
    fed = [machine.feed(port, array) for port, array in zip(ports, arrays, strict=True)]
    machine.values.update(zip(program.body(module).args, fed, strict=True))
    return machine


def _refusal(op: Operation) -> Diagnostic | None:
    if isinstance(op, Opaque):
        return op.refusal() if all(map(is_ranked, op.operands)) else None
    if isinstance(op, OnnxOp | ConstantOp | Sizes) or op.next_op is None:
        return None
    message = f"the interpreter runs the onnx dialect, not {op.name}"
    return Diagnostic(message, program.node_of(op), code="unsupported")


class _Machine:
    def __init__(self, observe: Observer | None, rounding: Rounding | None) -> None:
        self.observe, self.rounding = observe, rounding
        self.values: dict[Value, Array] = {}
        self.sizes: dict[str, int] = {}
        self.last_uses: dict[Block, dict[Operation, list[Value]]] = {}

    def feed(self, port: program.Port, array: Array) -> Array:
        if not is_ranked(port.value):
            message = f"cannot feed the input {port.name!r}, which is {describe(port.value)}"
            raise CompileError(message)
        dims = shape(port.value)
        for dim, size in zip(dims, array.shape, strict=False):
            if isinstance(dim, Sym) and isinstance(dim.factor, str):
                self.sizes.setdefault(dim.factor, size)
        if tuple(substitute(dim, self.sizes) for dim in dims) != array.shape:
            raise CompileError(
                f"the input {port.name!r} is {describe(port.value)}, "
                f"but its array has the shape {list(array.shape)}"
            )
        return convert(array, dtype(port.value))

    def run(self, region: Region, *arrays: Array) -> list[Array]:
        self.values.update(zip(region.block.args, arrays, strict=True))
        return self.finish(region.block.first_op)

    def finish(self, op: Operation | None) -> list[Array]:
        """Run from this op to the end of its block, and give what the block returns."""
        operands: list[Array] = []
        while op is not None:
            operands, op = self.step(op), op.next_op
        return operands

    def step(self, op: Operation) -> list[Array]:
        """Run one op, and give its operands."""
        block = op.parent
        assert block is not None
        if block not in self.last_uses:
            self.last_uses[block] = _last_uses(block)
        operands = self._operands(op)
        if op is not block.last_op and not isinstance(op, ConstantOp):
            results = self._compute(op, self._rounded(op, op.operands, operands))
            results = self._rounded(op, op.results, results)
            self.values.update(zip(op.results, results, strict=True))
            if self.observe:
                self.observe(op, results)
        for value in self.last_uses[block].get(op, ()):
            self.values.pop(value, None)
        return operands

    def _rounded(self, op: Operation, values: Sequence[Value], arrays: list[Array]) -> list[Array]:
        if self.rounding is None:
            return arrays
        return [self.rounding(op, *pair) for pair in zip(values, arrays, strict=True)]

    def _operands(self, op: Operation) -> list[Array]:
        if isinstance(op, Gather) and not self.rounding and (table := constant(op.data)):
            return op.with_used_rows(table, self._read(op.indices))
        return [self._read(operand) for operand in op.operands]

    def _read(self, value: Value) -> Array:
        """Weights are read where they are used, so that no more than a few are in memory."""
        op = value.owner
        return op.value.array() if isinstance(op, ConstantOp) else self.values[value]

    def _compute(self, op: Operation, operands: Sequence[Array]) -> list[Array]:
        if isinstance(op, Sizes):
            sizes = dict(self.sizes)
            for name, witness, axis in zip(op.unknowns, operands, op.axes, strict=True):
                sizes[str(getattr(name, "factor", name))] = witness.shape[axis]
            numbers = [int(substitute(dim, sizes)) for dim in op.values]
            return [np.array(numbers, op.to.numpy).reshape(op.dims)]
        assert isinstance(op, OnnxOp)
        otherwise = None if op.has_evaluate() else stand_in.get()
        if otherwise and (results := otherwise(op, operands)) is not None:
            return results
        try:
            return op.compute(operands, run=self.run) if op.regions else op.compute(operands)
        except (VerifyException, ValueError, IndexError) as error:  # how numpy says "bad data"
            message = f"cannot run on these inputs: {error}"
            raise CompileError(Diagnostic(message, program.node_of(op), code="bad-data")) from error


def _last_uses(block: Block) -> dict[Operation, list[Value]]:
    """For each op, the block's own values that nothing needs after it."""
    last: dict[Value, Operation] = {}
    own: set[Value] = set(block.args)
    for op in block.ops:
        own.update(op.results)
        used = (v for inner in op.walk() for v in inner.operands) if op.regions else op.operands
        last.update((value, op) for value in (*used, *op.results) if value in own)
    by_op: dict[Operation, list[Value]] = {}
    for value, op in last.items():
        by_op.setdefault(op, []).append(value)
    return by_op
