"""Substituting known values into a program, then re-inferring types and folding what follows."""

from collections.abc import Callable, Mapping, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException

from pycomp.dialects import onnx
from pycomp.dialects.core import CompileError, Diagnostic, Op, Value, program, scalar, shape
from pycomp.dialects.core.dims import substitute
from pycomp.passes.rewrite import editing

Reimport = Callable[[onnx.Opaque, onnx.Builder], Sequence[Value] | None]
"""Gives the results of an opaque node, if it can be understood now."""


def propagate(
    module: ModuleOp, known: Mapping[Value, Value], reimport: Reimport | None = None
) -> None:
    """Replace these values, and build anew each `onnx` op that follows from them."""
    block, inputs, outputs = program.body(module), program.inputs(module), program.outputs(module)
    for old, new in known.items():
        old.replace_all_uses_with(new)
    _rebuild(list(block.ops), set(known.values()), reimport)
    editing.erase_dead_code(block)
    given = zip(outputs, program.returned(block), strict=True)
    program.set_ports(module, inputs, [program.Port(port.name, v, v.type) for port, v in given])


def _rebuild(ops: Sequence[Operation], changed: set[Value], reimport: Reimport | None) -> None:
    for op in ops:
        if not isinstance(op, Op) or op.dialect_name() != "onnx" or not op.results:
            continue
        if all(changed.isdisjoint(each.operands) for each in op.walk()):
            continue
        try:
            values = _rebuilt(op, changed, reimport)
        except VerifyException as fault:
            message = f"{op.name} {fault}, with the given values"
            raise CompileError(Diagnostic(message, program.node_of(op), code="type")) from None
        if values is not None:
            for old, new in zip(op.results, values, strict=True):
                old.replace_all_uses_with(new)
            editing.erase(op)
            changed.update(values)


def _rebuilt(op: Op, changed: set[Value], reimport: Reimport | None) -> Sequence[Value] | None:
    emit = onnx.Builder(op)
    if isinstance(op, onnx.Opaque):
        return reimport(op, emit) if reimport else None
    if isinstance(op, onnx.Sizes):
        read = zip(op.unknowns, op.witnesses, op.axes, strict=True)
        sizes = {str(getattr(name, "factor", name)): shape(v)[axis] for name, v, axis in read}
        return [emit.sizes([substitute(d, sizes) for d in op.values], dims=op.dims, to=op.to)]
    if isinstance(op, onnx.If) and (holds := scalar(op.condition)) is not None:
        taken = (op.then_branch if holds else op.else_branch).block
        inner = list(taken.ops)[:-1]
        for each in inner:
            taken.detach_op(each)
        assert op.parent is not None
        op.parent.insert_ops_before(inner, op)
        _rebuild(inner, changed, reimport)
        return program.returned(taken)
    for region in op.regions:
        _rebuild(list(region.block.ops), changed, reimport)
    regions = {field.name: op.detach_region(0) for field in op.region_fields}
    settings = {name: getattr(op, name) for name in op.fields if name not in regions}
    rebuilt = type(op)(**settings, **regions)
    rebuilt.attributes |= op.attributes
    return emit.results(rebuilt)
