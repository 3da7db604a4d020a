"""Binding the sizes of a program that is already IR, by inferring its types again."""

from collections.abc import Mapping

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.rewriter import Rewriter
from xdsl.utils.exceptions import VerifyException

from pycomp.compiler.binding import Binding
from pycomp.dialects import onnx
from pycomp.dialects.core import (
    CompileError,
    Diagnostic,
    Dim,
    Sym,
    Value,
    dtype,
    program,
    shape,
    tensor,
)
from pycomp.dialects.core.dims import substitute
from pycomp.dialects.core.types import is_ranked
from pycomp.passes.editing import replace


def rebind(module: ModuleOp, binding: Binding) -> None:
    inputs, outputs = program.inputs(module), program.outputs(module)
    types = binding.apply({port.name: port.onnx_type for port in inputs})
    sizes = {
        str(old.factor): new
        for port in inputs
        if is_ranked(port.onnx_type)
        for old, new in zip(shape(port.onnx_type), shape(types[port.name]), strict=True)
        if isinstance(old, Sym) and old != new
    }
    if not sizes or program.TARGET in module.attributes:  # a target's model runs at any size
        return
    block = program.body(module)
    _rebind_block(block, sizes)
    program.set_ports(
        module,
        *(
            [program.Port(port.name, v, v.type) for port, v in zip(ports, values, strict=True)]
            for ports, values in ((inputs, block.args), (outputs, program.returned(block)))
        ),
    )


def _rebind_block(block: Block, sizes: Mapping[str, Dim]) -> None:
    for argument in block.args:
        _retype(argument, sizes)
    for op in block.ops:
        for region in op.regions:
            _rebind_block(region.block, sizes)
        try:
            if isinstance(op, onnx.Sizes):
                values = [substitute(dim, sizes) for dim in op.values]
                replace(op, [onnx.Builder(op).sizes(values, dims=op.dims, to=op.to)])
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
