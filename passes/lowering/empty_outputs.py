"""An output that never has an element gets no port. The module remembers its place."""

from xdsl.dialects.builtin import ModuleOp

from pycomp.dialects import onnx
from pycomp.dialects.core import dtype, program, shape
from pycomp.dialects.core.types import is_ranked
from pycomp.dialects.onnx.control import depends_on_data
from pycomp.passes.rewrite.editing import erase_dead_code


def drop_empty_outputs(module: ModuleOp) -> None:
    """Drop the outputs that are always empty, unless all are: every runtime needs an output."""
    outputs = program.outputs(module)
    kept = [port for port in outputs if not _is_empty(port)]
    if 0 < len(kept) < len(outputs):
        restore_empty_outputs(module)
        places = enumerate(program.outputs(module))
        empty = [program.EmptyOutput(at, p.name, p.onnx_type) for at, p in places if _is_empty(p)]
        _set_outputs(module, kept)
        program.set_empty_outputs(module, empty)


def restore_empty_outputs(module: ModuleOp) -> None:
    """For a program that is raised to `onnx` again."""
    if empty := program.empty_outputs(module):
        outputs, end = program.outputs(module), program.body(module).last_op
        assert end is not None
        for position, name, type in empty:
            nothing = onnx.Builder(end).full(shape(type), 0, dtype(type))
            outputs.insert(position, program.Port(name, nothing, type))
        _set_outputs(module, outputs)
        program.set_empty_outputs(module, [])


def _is_empty(port: program.Port) -> bool:
    dims = shape(port.onnx_type) if is_ranked(port.onnx_type) else ()
    return 0 in dims and not depends_on_data(*dims)


def _set_outputs(module: ModuleOp, outputs: list[program.Port]) -> None:
    block = program.body(module)
    assert block.last_op is not None
    block.last_op.operands = [port.value for port in outputs]
    program.set_ports(module, program.inputs(module), outputs)
    erase_dead_code(block)
