"""From the `onnx` dialect to a WebNN graph that browsers run, rightly and quickly."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from pycomp.dialects import webnn
from pycomp.dialects.core import Unsupported, program
from pycomp.passes.analysis.solver import caching
from pycomp.passes.decoder import MakeDecoder
from pycomp.passes.from_webnn import WebNNToOnnx, raise_ops
from pycomp.passes.lowering import LoweringPass, Profile, ProfilePass, within
from pycomp.passes.lowering.enforcement import avoid_faults, check_profile
from pycomp.passes.materialize_constants import MaterializeConstants
from pycomp.passes.optimize import Optimize
from pycomp.passes.optimize.cleanup import MergeEqualOps
from pycomp.passes.optimize.fold_casts import FoldCasts
from pycomp.passes.optimize.slice_lengths import FixSliceLengths
from pycomp.passes.optimize.tied_tables import TieTables
from pycomp.passes.quantize import compressing
from pycomp.passes.rewrite import Pipeline, sweep
from pycomp.passes.to_webnn.barriers import barriers, separate_outputs
from pycomp.passes.to_webnn.builder import Lowerer
from pycomp.passes.to_webnn.decoder import PadDecoder, TuneDecoder
from pycomp.passes.to_webnn.deconvolutions import ReplaceDeconvolutions
from pycomp.passes.to_webnn.layout import channels_last
from pycomp.passes.to_webnn.least_sizes import require_buildable
from pycomp.passes.to_webnn.profiles import PROFILES, keeping_types
from pycomp.passes.to_webnn.rules import lower
from pycomp.passes.to_webnn.rules.steps import needs_exact_form
from pycomp.passes.to_webnn.split import split_others, split_readers
from pycomp.passes.to_webnn.tidy import tidy
from pycomp.passes.to_webnn.tune import multiply_out, tune

__all__ = ["AdaptToBrowser", "LowerToWebNN", "Lowerer", "OnnxToWebNN", "lower"]


class LowerToWebNN(LoweringPass):
    """Replace `onnx` ops with WebNN operators."""

    name = "lower-to-webnn"
    rules = lower
    drops_empty_outputs = True
    builder = Lowerer
    profiles = PROFILES

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if _needs_exact_forms(op):
            _lower_again(ctx, op, _webnn_ops(op), self.chosen_profile())
        super().apply(ctx, op)


class TuneForWebNN(ProfilePass):
    """Use quicker forms of the operators that browsers run slowly."""

    name = "tune-for-webnn"
    profiles = PROFILES

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for rules in (tidy + tune + channels_last, tidy + multiply_out):
            sweep(within(self.chosen_profile(), rules), op)


class SplitLargeWeights(ModulePass):
    """Cut weights of more than 128 MiB, and the operators that read them, into pieces."""

    name = "split-webnn-weights"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        sweep(split_readers, op)
        sweep(split_others, op)


@dataclass(frozen=True)
class AvoidBrowserFaults(ProfilePass):
    """Replace valid WebNN that Chromium computes wrongly or refuses to build."""

    name = "avoid-browser-faults"
    profiles = PROFILES
    exact_already: bool = False
    """Skips the search for ops that need an exact form, when the lowering has just done it."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        profile = self.chosen_profile()
        if not self.exact_already and _needs_exact_forms(op):
            _lower_again(ctx, op, _webnn_ops(op), profile)
        # The lowering leaves no such ops, but another pass or the graph's author may have.
        if unfit := [each for each in program.body(op).ops if not _is_admitted(each, profile)]:
            _lower_again(ctx, op, unfit, profile)
        sweep(within(profile, tidy), op)
        avoid_faults(profile, op)
        MergeEqualOps().apply(ctx, op)
        sweep(barriers, op)
        separate_outputs(op)
        check_profile(profile, op)


class RequireWebNNSizes(ModulePass):
    """Record the smallest dynamic sizes at which no operator gets an empty tensor."""

    name = "require-webnn-sizes"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        require_buildable(op)


def _webnn_ops(module: ModuleOp) -> list[Operation]:
    """The `webnn` ops that can be raised to `onnx`: all but the stateful ones."""
    ops = (op for op in program.body(module).ops if not isinstance(op, webnn.Stateful))
    return [op for op in ops if op.dialect_name() == "webnn"]


def _lower_again(ctx: Context, module: ModuleOp, ops: list[Operation], profile: Profile) -> None:
    if all(op.dialect_name() != "onnx" for op in program.body(module).ops):
        profile = keeping_types(profile)
    raise_ops(module, ops)
    LoweringPass.apply(LowerToWebNN(profile=profile), ctx, module)


def _needs_exact_forms(module: ModuleOp) -> bool:
    """Whether a WebNN op needs an exact form. The analysis reads `onnx` ops, so it gets a copy."""
    if not _webnn_ops(module):
        return False
    copy = module.clone()
    others = set(program.body(copy).ops).difference(ours := _webnn_ops(copy))
    raise_ops(copy, ours)
    with caching():
        return any(needs_exact_form(op) for op in program.body(copy).ops if op not in others)


def _is_admitted(op: Operation, profile: Profile) -> bool:
    try:
        profile.admit(op)
    except Unsupported:
        return False
    return True


@dataclass(frozen=True)
class OnnxToWebNN(Pipeline, ProfilePass):
    """Compile for browsers: a JavaScript module that builds a WebNN graph, and its weights."""

    name = "onnx-to-webnn"
    profiles = PROFILES
    weights: str | None = None
    decoder: bool = False
    quantize: str | None = None

    def passes(self) -> Sequence[ModulePass]:
        profile = self.chosen_profile()
        return [
            FixSliceLengths(),
            MakeDecoder() if self.decoder else Optimize(),
            TieTables(),
            ReplaceDeconvolutions(),
            *compressing(self.weights, self.quantize, profile.quantization),
            *([PadDecoder()] if self.decoder else []),
            LowerToWebNN(profile=profile),
            TuneForWebNN(profile=profile),
            *([TuneDecoder()] if self.decoder else []),
            SplitLargeWeights(),
            AvoidBrowserFaults(profile=profile, exact_already=True),
            FoldCasts(),
            RequireWebNNSizes(),
            MaterializeConstants(),
        ]


class AdaptToBrowser(Pipeline, ProfilePass):
    """Make any valid WebNN graph one that browsers run."""

    name = "adapt-to-browser"
    profiles = PROFILES

    def passes(self) -> Sequence[ModulePass]:
        return [WebNNToOnnx(), OnnxToWebNN(profile=keeping_types(self.chosen_profile()))]


PASSES = (
    OnnxToWebNN,
    LowerToWebNN,
    AdaptToBrowser,
    WebNNToOnnx,
    PadDecoder,
    TuneDecoder,
    ReplaceDeconvolutions,
    TuneForWebNN,
    SplitLargeWeights,
    AvoidBrowserFaults,
    RequireWebNNSizes,
)
