"""From the `onnx` dialect to OpenVINO."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.passes import ModulePass

from pycomp.passes.compress.half_weights import storing_weights_as
from pycomp.passes.decompose.empty import without_empties
from pycomp.passes.lowering import LoweringPass
from pycomp.passes.materialize_constants import MaterializeConstants
from pycomp.passes.optimize import Optimize
from pycomp.passes.optimize.cleanup import MergeEqualOps
from pycomp.passes.optimize.fold_casts import FoldCasts
from pycomp.passes.rewrite import Pipeline
from pycomp.passes.to_ngraph.builder import Lowerer
from pycomp.passes.to_ngraph.faults import AvoidNGraphFaults
from pycomp.passes.to_ngraph.int8 import UseInt8Kernels
from pycomp.passes.to_ngraph.rules import lower
from pycomp.passes.to_ngraph.tune import TuneForNGraph

__all__ = ["LowerToNGraph", "Lowerer", "OnnxToNGraph", "lower"]


class LowerToNGraph(LoweringPass):
    """Replace `onnx` ops with OpenVINO's operations."""

    name = "lower-to-ngraph"
    rules = without_empties + lower
    builder = Lowerer


@dataclass(frozen=True)
class OnnxToNGraph(Pipeline):
    """Compile for OpenVINO: IR v11, as an .xml and a .bin file."""

    name = "onnx-to-ngraph"
    weights: str | None = None
    int8: bool = False

    def passes(self) -> Sequence[ModulePass]:
        return [
            Optimize(),
            UseInt8Kernels(inexact=self.int8),
            *storing_weights_as(self.weights),
            TuneForNGraph(),
            LowerToNGraph(),
            FoldCasts(),
            MergeEqualOps(),
            AvoidNGraphFaults(),
            MaterializeConstants(),
        ]


PASSES = (OnnxToNGraph, LowerToNGraph, UseInt8Kernels, TuneForNGraph, AvoidNGraphFaults)
