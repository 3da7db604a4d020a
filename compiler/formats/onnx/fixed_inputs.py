"""`--input-value` for a program that is already IR. Opaque nodes are imported again."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp

from pycomp.compiler.formats.onnx import converters
from pycomp.compiler.formats.onnx.custom import CustomOps
from pycomp.compiler.formats.onnx.importer import NEWEST_OPSET, Scope, Session
from pycomp.compiler.formats.onnx.reader import Model, pb
from pycomp.compiler.sizes import Binding
from pycomp.dialects import onnx
from pycomp.dialects.core import CompileError, Diagnostic, Value, producer, program
from pycomp.passes.optimize.propagate import propagate


def fix_inputs(module: ModuleOp, binding: Binding) -> None:
    """Put constants in their places, and work out the sizes and branches anew."""
    if program.TARGET in module.attributes:
        hint = "Give the values to the .onnx file, or to IR of the onnx dialect."
        message = "an input of a program that is lowered already cannot be fixed"
        raise CompileError(Diagnostic(message, hint=hint, code="option"))
    inputs, before = program.inputs(module), program.input_values(module)
    values = binding.constants({port.name: port.onnx_type for port in inputs})
    if again := [name for name in values if before.get(name, values[name]) != values[name]]:
        message = f"the input {again[0]!r} is fixed already, at another value"
        raise CompileError(Diagnostic(message, code="option"))
    first = program.body(module).first_op
    assert first is not None
    emit = onnx.Builder(first)
    fixed = {port.value: emit.constant(values[port.name]) for port in inputs if port.name in values}
    propagate(module, fixed, _reimported)
    program.set_input_values(module, {**before, **values})


def _reimported(op: onnx.Opaque, emit: onnx.Builder) -> Sequence[Value] | None:
    """The op's new results, or None if it stays opaque or would need an assumption about sizes."""
    if not converters.find(op.op_domain, op.op_type):
        return None
    node = pb.NodeProto.FromString(op.node.tobytes())
    node.op_type, node.domain = op.op_type, op.op_domain
    count = len(op.slots) - len(op.captured)
    node.input[:] = ["" if v is None else f"input {i}" for i, v in enumerate(op.slots[:count])]
    session = Session(Model(pb.ModelProto()), CustomOps(), {})
    scope = Scope(session, emit, {"": NEWEST_OPSET, op.op_domain: op.opset}, in_function=True)
    named = zip((*node.input, *op.captured), op.slots, strict=True)
    scope.names.update((name, value) for name, value in named if value is not None)
    scope.import_node(node)
    if session.faults:
        raise CompileError(*session.faults)
    outputs = zip(node.output, op.results, strict=True)
    values = [scope.value(name) if name else old for name, old in outputs]
    stays = any(producer(value, onnx.Opaque) not in (None, op) for value in values)
    return None if stays or session.squeezes.kept else values
