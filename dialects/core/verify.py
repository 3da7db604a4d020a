"""Verifying a whole program, with faults reported by ONNX node."""

from collections.abc import Iterator

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import ReturnOp
from xdsl.ir import Block, Operation
from xdsl.utils.exceptions import VerifyException

from pycomp.dialects.core.errors import CompileError, Diagnostic
from pycomp.dialects.core.interfaces import Terminator
from pycomp.dialects.core.program import body, main, node_of, returned
from pycomp.dialects.core.types import Value, compatible
from pycomp.dialects.core.xdsl_internals import operands_of, ops_in


def faults(module: ModuleOp) -> Iterator[tuple[Operation, str]]:
    """Each op that does not verify, and why."""
    function, block = main(module), body(module)
    if block.last_op is None or block.last_op.name != ReturnOp.name:
        yield function, "must end in func.return"
        return
    yield from _block_faults(block, set())
    declared, actual = function.function_type.outputs.data, returned(block)
    if len(declared) != len(actual) or not all(map(compatible, declared, actual)):
        yield block.last_op, "must return the types that the function declares"


def verify(module: ModuleOp) -> None:
    if found := [
        Diagnostic(f"{op.name} {why}", node_of(op), code="invalid-ir") for op, why in faults(module)
    ]:
        raise CompileError(*found)


def _block_faults(block: Block, outer: set[Value]) -> Iterator[tuple[Operation, str]]:
    visible = outer | set(block.args)
    for op in ops_in(block):
        if not visible.issuperset(operands_of(op)):
            yield op, "uses a value before its definition"
        for region in op.regions:
            for inner in region.blocks:
                yield from _block_faults(inner, visible)
        if (isinstance(op, Terminator) or op.name == ReturnOp.name) and op is not block.last_op:
            yield op, "must be the last op of its block"
        try:
            if op.name != ReturnOp.name:  # xDSL would demand the very same symbolic sizes
                op.verify_()
        except VerifyException as error:
            yield op, str(error)
        visible.update(op.results)
