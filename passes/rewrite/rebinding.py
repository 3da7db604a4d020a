"""Replacing named sizes throughout a program of the `onnx` dialect."""

from collections.abc import Mapping

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.rewriter import Rewriter
from xdsl.utils.exceptions import VerifyException

from pycomp.dialects import onnx
from pycomp.dialects.core import (
    CompileError,
    Diagnostic,
    Dim,
    Value,
    dtype,
    program,
    shape,
    symbol,
    tensor,
)
from pycomp.dialects.core.dims import substitute, symbols
from pycomp.dialects.core.types import is_ranked
from pycomp.passes.rewrite import editing


def substitute_sizes(module: ModuleOp, sizes: Mapping[str, Dim]) -> None:
    """Substitute named sizes in the program's inputs, outputs, ops and recorded least sizes."""
    inputs, outputs = program.inputs(module), program.outputs(module)
    least = program.least_sizes(module)
    block = program.body(module)
    _rebind_block(block, sizes)
    program.set_ports(
        module,
        *(
            [program.Port(port.name, v, v.type) for port, v in zip(ports, values, strict=True)]
            for ports, values in ((inputs, block.args), (outputs, program.returned(block)))
        ),
    )
    module.attributes.pop(program.LEAST_SIZES, None)
    for name, size in least.items():
        program.require_sizes(module, dict.fromkeys(symbols([sizes.get(name, symbol(name))]), size))


def _rebind_block(block: Block, sizes: Mapping[str, Dim]) -> None:
    for argument in block.args:
        _retype(argument, sizes)
    for op in block.ops:
        for region in op.regions:
            _rebind_block(region.block, sizes)
        try:
            if isinstance(op, onnx.Sizes):
                values = [substitute(dim, sizes) for dim in op.values]
                editing.replace(op, [onnx.Builder(op).sizes(values, dims=op.dims, to=op.to)])
                continue
            for result in op.results:
                _retype(result, sizes)
            if op.results:
                op.verify_()
        except VerifyException as fault:
            message = f"{op.name} {fault}, at the given sizes"
            raise CompileError(Diagnostic(message, program.node_of(op), code="shape")) from None


def _retype(value: Value, sizes: Mapping[str, Dim]) -> None:
    if is_ranked(value):
        bound = tensor(dtype(value), [substitute(dim, sizes) for dim in shape(value)])
        if bound != value.type:
            Rewriter.replace_value_with_new_type(value, bound)
