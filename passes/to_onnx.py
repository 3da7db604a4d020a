"""From the `onnx` dialect to a simpler ONNX model that onnxruntime loads and computes alike."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from pycomp.dialects import onnx
from pycomp.dialects.core import Value, dtype
from pycomp.passes.analysis.ranges import contents
from pycomp.passes.decompose import decompose
from pycomp.passes.optimize import Optimize
from pycomp.passes.optimize.cleanup import MergeEqualOps
from pycomp.passes.options import current_options
from pycomp.passes.quantize import compressing
from pycomp.passes.rewrite import Pipeline, Rule, Rules, sweep

__all__ = ["OnnxToOnnx"]

_UNRELEASED = {onnx.Log1p, onnx.Expm1}
"""Ops of opset 29, which onnxruntime refuses to load. The importer uses them for older ops too."""

faults = Rules()


@faults
def lowest_mask(op: onnx.Attention, emit: onnx.Builder) -> Value | None:
    """onnxruntime gives zeros for a row whose mask is all the lowest float; Softmax does not."""
    lowest = dtype(op.q).bounds[0]
    if op.mask is None or not contents(op.mask).may_be(lowest):
        return None
    is_lowest = emit.equal(op.mask, lowest)
    return emit(op.but(mask=emit.where(is_lowest, emit.like(0.99 * lowest, op.mask), op.mask)))


class AdaptToOnnxRuntime(ModulePass):
    """Avoid the ops that onnxruntime does not load yet, or computes in a way of its own."""

    name = "adapt-to-onnxruntime"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        rules = Rules()
        rules.add(faults)
        for rule in decompose:
            if isinstance(rule, Rule) and _UNRELEASED.issuperset(rule.op_types):
                rules.add(rule)
        sweep(rules, op)


@dataclass(frozen=True)
class OnnxToOnnx(Pipeline):
    """Simplify a model, and keep it ONNX."""

    name = "onnx-to-onnx"
    weights: str | None = None
    quantize: str | None = None

    def passes(self) -> Sequence[ModulePass]:
        passes = [Optimize(), AdaptToOnnxRuntime(), MergeEqualOps()]
        passes += compressing(self.weights, self.quantize)
        if current_options().within(self).quantizes:
            from pycomp.passes.quantize.onnxruntime_forms import SpellQdqForOnnxRuntime

            passes.append(SpellQdqForOnnxRuntime())
        return passes
