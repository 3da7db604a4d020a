"""From the `onnx` dialect to a WebNN graph that browsers run, rightly and quickly."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from pycomp.passes.compress.half_weights import storing_weights_as
from pycomp.passes.lowering import LoweringPass
from pycomp.passes.materialize_constants import MaterializeConstants
from pycomp.passes.optimize import Optimize
from pycomp.passes.optimize.cleanup import MergeEqualOps
from pycomp.passes.optimize.fold_casts import FoldCasts
from pycomp.passes.rewrite import Pipeline, sweep
from pycomp.passes.to_webnn.barriers import barriers, separate_outputs
from pycomp.passes.to_webnn.builder import Lowerer
from pycomp.passes.to_webnn.faults import faults
from pycomp.passes.to_webnn.layout import channels_last
from pycomp.passes.to_webnn.ranks import fewer_axes
from pycomp.passes.to_webnn.rules import lower
from pycomp.passes.to_webnn.split import split_others, split_readers
from pycomp.passes.to_webnn.tidy import tidy
from pycomp.passes.to_webnn.tune import multiply_out, tune
from pycomp.passes.to_webnn.whole_numbers import stay_in_floats

__all__ = ["AdaptToBrowser", "LowerToWebNN", "Lowerer", "OnnxToWebNN", "lower"]


class LowerToWebNN(LoweringPass):
    """Replace `onnx` ops with WebNN operators."""

    name = "lower-to-webnn"
    rules = lower
    builder = Lowerer


class TuneForWebNN(ModulePass):
    """Use quicker forms of the operators that browsers run slowly."""

    name = "tune-for-webnn"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        sweep(tidy + tune + stay_in_floats + channels_last, op)
        sweep(tidy + multiply_out, op)


class SplitLargeWeights(ModulePass):
    """Cut weights of more than 128 MiB, and the operators that read them, into pieces."""

    name = "split-webnn-weights"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        sweep(split_readers, op)
        sweep(split_others, op)


class AvoidBrowserFaults(ModulePass):
    """Replace valid WebNN that Chromium computes wrongly or refuses to build."""

    name = "avoid-browser-faults"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        sweep(tidy + faults, op)
        sweep(tidy + fewer_axes, op)
        MergeEqualOps().apply(ctx, op)
        sweep(barriers, op)
        separate_outputs(op)


class AdaptToBrowser(Pipeline):
    """Make any valid WebNN graph one that browsers run."""

    name = "adapt-to-browser"

    def passes(self) -> Sequence[ModulePass]:
        return [SplitLargeWeights(), AvoidBrowserFaults(), MaterializeConstants("webnn")]


@dataclass(frozen=True)
class OnnxToWebNN(Pipeline):
    """Compile for browsers: a JavaScript module that builds a WebNN graph, and its weights."""

    name = "onnx-to-webnn"
    weights: str | None = None

    def passes(self) -> Sequence[ModulePass]:
        return [
            Optimize(),
            *storing_weights_as(self.weights),
            LowerToWebNN(),
            TuneForWebNN(),
            SplitLargeWeights(),
            AvoidBrowserFaults(),
            FoldCasts(),
            MaterializeConstants(),
        ]


PASSES = (
    OnnxToWebNN,
    LowerToWebNN,
    AdaptToBrowser,
    TuneForWebNN,
    SplitLargeWeights,
    AvoidBrowserFaults,
)
