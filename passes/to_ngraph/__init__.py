"""From the `onnx` dialect to OpenVINO."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from pycomp.dialects import ngraph
from pycomp.passes.decoder import MakeDecoder
from pycomp.passes.decompose.empty import without_empties
from pycomp.passes.loss import record_loss
from pycomp.passes.lowering import AvoidFaults, CheckProfile, LoweringPass, ProfilePass
from pycomp.passes.materialize_constants import MaterializeConstants
from pycomp.passes.optimize import Optimize
from pycomp.passes.optimize.cleanup import MergeEqualOps
from pycomp.passes.optimize.fold_casts import FoldCasts
from pycomp.passes.optimize.tied_tables import TieTables
from pycomp.passes.precision import KeepFloat32
from pycomp.passes.quantize import compressing
from pycomp.passes.rewrite import Pipeline
from pycomp.passes.to_ngraph.builder import Lowerer
from pycomp.passes.to_ngraph.int8 import UseInt8Kernels
from pycomp.passes.to_ngraph.profiles import PROFILES
from pycomp.passes.to_ngraph.rules import lower
from pycomp.passes.to_ngraph.tune import TuneForNGraph

__all__ = ["LowerToNGraph", "Lowerer", "OnnxToNGraph", "lower"]


class KeepNGraphFloat32(KeepFloat32):
    """Mark the `onnx` ops that 16 bits would get wrong."""

    name = "keep-ngraph-float32"
    profiles = PROFILES


class AllowNGraphRounding(ModulePass):
    """Let OpenVINO quantize a decoder's cache, and the activations that meet quantized weights."""

    name = "allow-ngraph-rounding"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        ngraph.allow_rounding(op)
        record_loss(op, "a rounded cache and activations", 0.05)


class LowerToNGraph(LoweringPass):
    """Replace `onnx` ops with OpenVINO's operations."""

    name = "lower-to-ngraph"
    rules = without_empties + lower
    drops_empty_outputs = True
    builder = Lowerer
    profiles = PROFILES


class AvoidNGraphFaults(AvoidFaults):
    """Replace valid graphs that OpenVINO gets wrong."""

    name = "avoid-ngraph-faults"
    profiles = PROFILES


class CheckNGraphProfile(CheckProfile):
    """Refuse what the profile's OpenVINO lacks or gets wrong."""

    name = "check-ngraph-profile"
    profiles = PROFILES


@dataclass(frozen=True)
class OnnxToNGraph(Pipeline, ProfilePass):
    """Compile for OpenVINO: IR v11, as an .xml and a .bin file."""

    name = "onnx-to-ngraph"
    profiles = PROFILES
    weights: str | None = None
    int8: bool = False
    decoder: bool = False
    quantize: str | None = None

    def passes(self) -> Sequence[ModulePass]:
        profile, int8 = self.chosen_profile(), self.int8 or bool(self.quantize)
        return [
            MakeDecoder(batched=True) if self.decoder else Optimize(),
            KeepNGraphFloat32(profile=profile),
            TieTables(),
            *compressing(self.weights, self.quantize, profile.quantization),
            UseInt8Kernels(inexact=int8),
            *([AllowNGraphRounding()] if self.decoder and int8 else []),
            TuneForNGraph(),
            LowerToNGraph(profile=profile),
            FoldCasts(),
            MergeEqualOps(),
            AvoidNGraphFaults(profile=profile),
            MaterializeConstants(),
            CheckNGraphProfile(profile=profile),
        ]


class OnnxToOpenVINO(OnnxToNGraph):
    """Another name for onnx-to-ngraph."""

    name = "onnx-to-openvino"


PASSES = (
    OnnxToNGraph,
    OnnxToOpenVINO,
    KeepNGraphFloat32,
    LowerToNGraph,
    UseInt8Kernels,
    AllowNGraphRounding,
    TuneForNGraph,
    AvoidNGraphFaults,
    CheckNGraphProfile,
)
