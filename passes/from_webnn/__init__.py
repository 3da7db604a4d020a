"""From the `webnn` dialect back to `onnx`, so that a WebNN graph can take any pipeline."""

from collections.abc import Iterable

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from pycomp.dialects import onnx
from pycomp.dialects.core import CompileError, Diagnostic, Unsupported, program
from pycomp.passes.from_webnn.rules import raising
from pycomp.passes.lowering.empty_outputs import restore_empty_outputs
from pycomp.passes.rewrite import Rule
from pycomp.passes.rewrite.editing import erase_dead_code, replace
from pycomp.passes.rewrite.rules import Index

__all__ = ["WebNNToOnnx"]


class WebNNToOnnx(ModulePass):
    """Replace WebNN operators with the `onnx` ops that mean the same."""

    name = "webnn-to-onnx"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        erase_dead_code(block := program.body(op))
        raise_ops(op, [each for each in block.ops if each.dialect_name() == "webnn"])
        if program.TARGET not in op.attributes:
            restore_empty_outputs(op)


def raise_ops(module: ModuleOp, ops: Iterable[Operation]) -> None:
    """Replace these ops, given in order. The program then no longer counts as lowered."""
    index = Index(raising)
    for op in ops:
        (rule,) = index[type(op)]
        assert isinstance(rule, Rule)
        try:
            values = rule.rewrite(op, onnx.Builder(op))
        except Unsupported as why:
            refusal = Diagnostic(str(why), program.node_of(op), code="unsupported")
            raise CompileError(refusal) from None
        assert values is not None
        replace(op, values)
    erase_dead_code(program.body(module))
    if module.attributes.get(program.TARGET) == StringAttr("webnn"):
        del module.attributes[program.TARGET]
