"""The rules of a whole WebNN graph, and the files that hold one."""

from collections.abc import Iterator

from xdsl.dialects.builtin import ModuleOp

from pycomp.dialects.core import (
    CompileError,
    Diagnostic,
    Interface,
    Output,
    Sym,
    Target,
    Unsupported,
    Value,
    describe,
    dtype,
    is_static,
    program,
    shape,
)
from pycomp.dialects.core.dims import symbols
from pycomp.dialects.core.locations import about
from pycomp.dialects.webnn.base import operand
from pycomp.dialects.webnn.sizes import sizes_in
from pycomp.dialects.webnn.weights import MAX_CONSTANT_BYTES, byte_length, is_weight

MAX_TENSOR_BYTES = 2**31 - 1
_ADAPT = "The pipeline adapt-to-browser rewrites WebNN graphs so that browsers run them."


class WebNN(Target):
    def verify(self, module: ModuleOp) -> None:
        if faults := [*_port_faults(module), *_size_faults(module), *_unbound_sizes(module)]:
            raise CompileError(*faults)

    def write(self, module: ModuleOp, output: Output) -> Interface:
        from pycomp.dialects.webnn.printer import write_files

        return write_files(module, output)


def _port_faults(module: ModuleOp) -> Iterator[Diagnostic]:
    for port in program.inputs(module):
        try:
            if port.value.uses:
                operand(dtype(port.value), shape(port.value))
        except Unsupported as why:
            message = f"the input {port.name!r} is {describe(port.value)}: {why}"
            yield Diagnostic(message, code="unsupported", open_sizes=why.open_sizes)
    if not program.outputs(module):
        yield Diagnostic("a WebNN graph needs an output", code="unsupported")
    taken: set[Value] = set(program.body(module).args)
    for port in program.outputs(module):
        if port.value in taken or is_weight(port.value):
            message = f"the output {port.name!r} is an input, a constant or another output"
            yield Diagnostic(message, hint=_ADAPT, code="invalid-ir")
        taken.add(port.value)


def _unbound_sizes(module: ModuleOp) -> Iterator[Diagnostic]:
    """The module is given those sizes that the inputs name, and no others."""
    dims = (dim for port in program.inputs(module) for dim in shape(port.onnx_type))
    given = {dim.factor for dim in dims if isinstance(dim, Sym)}
    for op in program.body(module).ops:
        if missing := symbols(sizes_in(op)) - given:
            message = f"needs the size {min(missing)!r}, which no input has"
            yield about(op, message, "unsupported", open_sizes=missing)
            return


def _size_faults(module: ModuleOp) -> Iterator[Diagnostic]:
    for op in program.body(module).ops:
        for value in op.results:
            if not is_static(value) or (length := byte_length(value)) <= MAX_CONSTANT_BYTES:
                continue
            if is_weight(value):
                limit = f"browsers take constants of {MAX_CONSTANT_BYTES >> 20} MiB at most"
            elif length > MAX_TENSOR_BYTES:
                limit = "browsers take tensors of less than 2 GiB"
            else:
                continue
            message = f"needs {describe(value)}, but {limit}"
            yield about(op, message, "limit")
