"""From the `onnx` dialect to layers that the stock ncnn runtime has."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from pycomp.dialects import ncnn
from pycomp.dialects.core import program
from pycomp.dialects.onnx.least_sizes import with_room_for_windows
from pycomp.passes.decoder import MakeDecoder
from pycomp.passes.loss import record_loss
from pycomp.passes.lowering import AvoidFaults, CheckProfile, LoweringPass, ProfilePass
from pycomp.passes.materialize_constants import MaterializeConstants
from pycomp.passes.optimize import Optimize
from pycomp.passes.optimize.cleanup import MergeEqualOps
from pycomp.passes.optimize.slice_lengths import FixSliceLengths
from pycomp.passes.precision import KeepFloat32
from pycomp.passes.quantize import compressing
from pycomp.passes.rewrite import Pipeline
from pycomp.passes.to_ncnn.builder import Lowerer, lower
from pycomp.passes.to_ncnn.channels import PadChannels
from pycomp.passes.to_ncnn.depth import BoundDepth
from pycomp.passes.to_ncnn.fusion import FuseLayers
from pycomp.passes.to_ncnn.int8 import lower_int8
from pycomp.passes.to_ncnn.least_sizes import require_no_empty_blob
from pycomp.passes.to_ncnn.profiles import PROFILES
from pycomp.passes.to_ncnn.wiring import GuardPrecision, ShareConstants, SplitBlobs

__all__ = ["LowerToNcnn", "Lowerer", "OnnxToNcnn", "lower"]


class KeepNcnnFloat32(KeepFloat32):
    """Mark the `onnx` ops that 16 bits would get wrong."""

    name = "keep-ncnn-float32"
    profiles = PROFILES


class LowerToNcnn(LoweringPass):
    """Replace `onnx` ops with ncnn's layers."""

    name = "lower-to-ncnn"
    rules = lower
    drops_empty_outputs = True
    builder = Lowerer
    profiles = PROFILES

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        of_the_model = with_room_for_windows(program.least_sizes(op), program.body(op).ops)
        super().apply(ctx, op)
        require_no_empty_blob(op, of_the_model)


class LowerToNcnnInt8(LowerToNcnn):
    """As lower-to-ncnn, with inexact int8 kernels for what the model has quantized."""

    name = "lower-to-ncnn-int8"
    rules = lower_int8 + lower

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        super().apply(ctx, op)
        if any(isinstance(each, ncnn.BlockGemm) for each in program.body(op).ops):
            record_loss(op, "rounded activations", 0.05)


class AvoidNcnnFaults(AvoidFaults):
    """Replace valid layers that the profile's ncnn gets wrong."""

    name = "avoid-ncnn-faults"
    profiles = PROFILES


class CheckNcnnProfile(CheckProfile):
    """Refuse what the profile's ncnn lacks or gets wrong."""

    name = "check-ncnn-profile"
    profiles = PROFILES


@dataclass(frozen=True)
class OnnxToNcnn(Pipeline, ProfilePass):
    """Compile for ncnn."""

    name = "onnx-to-ncnn"
    profiles = PROFILES
    weights: str | None = None
    int8: bool = False
    decoder: bool = False
    quantize: str | None = None

    def passes(self) -> Sequence[ModulePass]:
        profile = self.chosen_profile()
        return [
            FixSliceLengths(),
            MakeDecoder() if self.decoder else Optimize(),
            KeepNcnnFloat32(profile=profile),
            *compressing(self.weights, self.quantize, profile.quantization),
            (LowerToNcnnInt8 if self.int8 or self.quantize else LowerToNcnn)(profile=profile),
            MergeEqualOps(),
            FuseLayers(profile=profile),
            PadChannels(),
            AvoidNcnnFaults(profile=profile),
            MaterializeConstants("ncnn"),
            ShareConstants(),
            GuardPrecision(),
            BoundDepth(),
            SplitBlobs(),
            CheckNcnnProfile(profile=profile),
        ]


PASSES = (
    OnnxToNcnn,
    KeepNcnnFloat32,
    LowerToNcnn,
    LowerToNcnnInt8,
    FuseLayers,
    PadChannels,
    ShareConstants,
    GuardPrecision,
    BoundDepth,
    SplitBlobs,
    AvoidNcnnFaults,
    CheckNcnnProfile,
)
