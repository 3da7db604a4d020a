"""A plugin that miscompiles one node on purpose, in several ways."""

from dataclasses import dataclass

from xdsl.passes import ModulePass

from pycomp.dialects import onnx
from pycomp.dialects.core import program
from pycomp.passes.rewrite.editing import replace

VICTIM = "layer5"


def victim(module):
    ops = program.operations(program.body(module))
    return [
        op for op in ops if (node := program.node_of(op)) and node.name == VICTIM and op.operands
    ]


@dataclass(frozen=True)
class TanhAsSigmoid(ModulePass):
    name = "tanh-as-sigmoid"

    def apply(self, ctx, module):
        for op in victim(module):
            replace(op, [onnx.Builder(op)(onnx.Sigmoid(op.input))])


@dataclass(frozen=True)
class DropLoweredTanh(ModulePass):
    name = "drop-lowered-tanh"

    def apply(self, ctx, module):
        for op in victim(module):
            if "tanh" in op.name.lower():
                replace(op, op.operands)


@dataclass(frozen=True)
class ShrinkOneColumn(ModulePass):
    """Wrong only where a Softmax gives 1."""

    name = "shrink-one-column"

    def apply(self, ctx, module):
        for op in victim(module):
            emit = onnx.Builder(op)
            replace(op, [emit.min(emit(op.but()), 0.9)])
