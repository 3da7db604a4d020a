"""What must hold of a whole graph. Each op's own rule has already checked the op."""

from collections.abc import Iterator

from xdsl.dialects.builtin import ModuleOp

from pycomp.dialects.core import CompileError, Diagnostic, Value, describe, dtype, program, shape
from pycomp.dialects.core.errors import Node
from pycomp.dialects.core.locations import about
from pycomp.dialects.core.types import is_ranked
from pycomp.dialects.ngraph.base import ELEMENT_TYPES

MAX_SIZE = 2**31 - 1


def verify_graph(module: ModuleOp) -> None:
    if faults := list(_faults(module)):
        raise CompileError(*faults)


def _faults(module: ModuleOp) -> Iterator[Diagnostic]:
    if not program.outputs(module):
        yield Diagnostic("OpenVINO needs a model to have an output", code="invalid-ir")
    for port in program.inputs(module):
        if not _is_writable(port.value):
            yield _unwritable(f"the input {port.name!r}", port.value, None)
    for op in program.operations(program.body(module)):
        arguments = [value for region in op.regions for value in region.block.args]
        for value in (*arguments, *op.results):
            if not _is_writable(value):
                yield _unwritable(f"a value of {op.name}", value, program.node_of(op))
            elif any(isinstance(dim, int) and dim > MAX_SIZE for dim in shape(value)):
                message = f"needs {describe(value)}, but OpenVINO computes sizes in 32 bits"
                yield about(op, message, "limit")


def _is_writable(value: Value) -> bool:
    return is_ranked(value) and dtype(value) in ELEMENT_TYPES


def _unwritable(what: str, value: Value, node: Node | None) -> Diagnostic:
    message = f"{what} is {describe(value)}, but OpenVINO needs a known rank and one of its types"
    return Diagnostic(message, node, code="invalid-ir")
