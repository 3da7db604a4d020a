"""Turning constants into the target dialect's own constant ops."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialect_interfaces.constant_materialization import ConstantMaterializationInterface
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Block
from xdsl.passes import ModulePass

from pycomp.dialects.core import CompileError, ConstantOp, TensorData, Value, program
from pycomp.dialects.core.xdsl_internals import ops_in
from pycomp.passes.rewrite.editing import erase_dead_code, replace

__all__ = ["MaterializeConstants"]


@dataclass(frozen=True)
class MaterializeConstants(ModulePass):
    """Make each distinct constant one op of the target's dialect, and drop the unused ones."""

    name = "materialize-constants"
    dialect: str | None = None
    """By default, the dialect that the program was lowered to or that its other ops are in."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        name = self.dialect or _dialect_of(op)
        dialect = ctx.get_optional_dialect(name)
        if dialect is None and name in ctx.registered_dialect_names:
            ctx.load_registered_dialect(name)
            dialect = ctx.get_dialect(name)
        maker = dialect and dialect.get_interface(ConstantMaterializationInterface)  # type: ignore[type-abstract]
        if not maker:
            raise CompileError(f"materialize-constants: {name!r} is no dialect with constants")
        erase_dead_code(program.body(op))
        _materialize(program.body(op), name, maker)


def _materialize(block: Block, dialect: str, maker: ConstantMaterializationInterface) -> None:
    made: dict[TensorData, Value] = {}
    for op in ops_in(block):
        for region in op.regions:
            for inner in region.blocks:
                _materialize(inner, dialect, maker)
        if not isinstance(op, ConstantOp):
            continue
        if (data := op.value) in made:
            replace(op, [made[data]])
        elif op.dialect_name() == dialect:
            made[data] = op.result
        elif own := maker.materialize_constant(op.properties["value"], op.result.type):
            own.location = op.location
            block.insert_op_before(own, op)
            made[data] = own.results[0]
            replace(op, own.results)


def _dialect_of(module: ModuleOp) -> str:
    if isinstance(target := module.attributes.get(program.TARGET), StringAttr):
        return target.data
    ops = program.operations(program.body(module))
    names = {op.dialect_name() for op in ops if not isinstance(op, ConstantOp)} - {"func"}
    if len(names) > 1:
        raise CompileError(
            f"materialize-constants: the program mixes {', '.join(sorted(names))}; "
            "name one, as in materialize-constants{dialect=webnn}"
        )
    return next(iter(names), "onnx")
