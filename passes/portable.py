"""Keeping an ONNX model within the opsets that runtimes load."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from pycomp.dialects import onnx
from pycomp.passes.decompose import decompose
from pycomp.passes.rewrite import Rule, Rules, sweep

_UNRELEASED = {onnx.Log1p, onnx.Expm1}
"""Ops of opset 29, which onnxruntime refuses to load. The importer uses them for older ops too."""


class DecomposeNewestOps(ModulePass):
    """Write the ops of ONNX's newest opset as older ones."""

    name = "decompose-newest-ops"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        rules = Rules()
        for rule in decompose:
            if isinstance(rule, Rule) and _UNRELEASED.issuperset(rule.op_types):
                rules.add(rule)
        sweep(rules, op)
