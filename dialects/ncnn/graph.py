"""What must hold of a graph as a whole. The runtime checks none of it, and crashes instead."""

from collections.abc import Iterator

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import BlockArgument, Operation

from pycomp.dialects.core import Diagnostic, Dim, Value, describe, program, shape, size
from pycomp.dialects.core.dims import may_equal
from pycomp.dialects.core.locations import about
from pycomp.dialects.ncnn.base import Layer
from pycomp.dialects.ncnn.movement import Reshape
from pycomp.dialects.ncnn.sources import Input

MAX_ELEMENTS = 2**31 - 1


def layers(module: ModuleOp) -> list[Layer]:
    return [op for op in program.body(module).ops if isinstance(op, Layer)]


def batch_of(op: Operation, batches: dict[Value, Dim]) -> Dim:
    """The number of samples in an op's results, given those of the blobs that have a batch."""
    if isinstance(op, Input):
        return op.batch
    if isinstance(op, Reshape) and op.batches:
        return op.batches[1]
    return next((batches[operand] for operand in op.operands if operand in batches), 1)


def batch_sizes(module: ModuleOp) -> dict[Value, Dim]:
    """The number of samples in each blob that has a batch."""
    batches: dict[Value, Dim] = {}
    for layer in layers(module):
        if (batch := batch_of(layer, batches)) != 1:
            batches.update(dict.fromkeys(layer.results, batch))
    return batches


def faults(module: ModuleOp) -> Iterator[Diagnostic]:
    batches = batch_sizes(module)
    for op in program.body(module).ops:
        for fault in _faults(op, batches):
            yield Diagnostic(f"{op.name} {fault}", program.node_of(op), code="invalid-ir")
        for value in filter(_is_too_large, op.results):
            message = f"needs {describe(value)}, but ncnn counts a blob's elements in 32 bits"
            yield about(op, message, "limit")
    for port in program.outputs(module):
        batch, dims = batches.get(port.value, 1), shape(port.onnx_type)
        if batch != 1 and port.onnx_type != port.value.type and dims[:1] != (batch,):
            yield Diagnostic(f"the batch of the output {port.name!r} must be its first axis")


def _is_too_large(value: Value) -> bool:
    return isinstance(count := size(value), int) and count > MAX_ELEMENTS


def _faults(op: Operation, batches: dict[Value, Dim]) -> Iterator[str]:
    for operand in op.operands:
        if isinstance(operand, BlockArgument) != isinstance(op, Input):
            yield "reads the wrong kind of value: arguments, and only they, go through ncnn.Input"
        elif not operand.has_one_use():
            yield "shares a blob with another reader; run the pass split-ncnn-blobs"
    if isinstance(op, Reshape) and op.batches:
        if not may_equal(op.batches[0], actual := batches.get(op.x, 1)):
            yield f"expects a batch of {op.batches[0]}, not of {actual}"
    elif isinstance(op, Layer):
        sizes = [batches[operand] for operand in op.operands if operand in batches]
        if not all(may_equal(size, sizes[0]) for size in sizes):
            yield f"mixes batches of {sizes}"
