"""The quantizer's methods, in their order."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.passes import ModulePass

from pycomp.passes.calibration import Samples
from pycomp.passes.lowering.profile import Quantization
from pycomp.passes.optimize.cleanup import MergeEqualOps
from pycomp.passes.optimize.tied_tables import TieTables
from pycomp.passes.quantize.biases import CorrectBiases
from pycomp.passes.quantize.equalize import EqualizeChannels
from pycomp.passes.quantize.folding import FoldChannelScales
from pycomp.passes.quantize.formats import PlanQuantization
from pycomp.passes.quantize.limit import LimitError
from pycomp.passes.quantize.qdq import InsertQdq
from pycomp.passes.quantize.ranges import ChooseRanges
from pycomp.passes.quantize.weights import RoundWeights
from pycomp.passes.rewrite import Pipeline


@dataclass(frozen=True, kw_only=True)
class Quantize(Pipeline):
    """Quantize the layers of the `onnx` dialect: weights and activations, or only the weights."""

    name = "quantize"
    quantize: str | None = None
    weights: str | None = None
    calibration: Samples | None = None
    keep_float32: tuple[str, ...] = ()
    max_error: float | None = None
    scheme: Quantization | None = None

    def passes(self) -> Sequence[ModulePass]:
        only_weights = not self.quantize and self.weights in ("int8", "int4")
        samples, scheme = self.calibration, self.scheme or Quantization()
        return [
            TieTables(),
            PlanQuantization(
                quantize=None if only_weights else "int8",
                weights=self.weights,
                calibration=samples,
                keep_float32=self.keep_float32,
                scheme=scheme,
            ),
            EqualizeChannels(calibration=samples, min_gain=scheme.min_equalization_gain),
            ChooseRanges(calibration=samples),
            RoundWeights(calibration=samples),
            CorrectBiases(calibration=samples),
            LimitError(
                calibration=samples, max_error=self.max_error, shares_weights=scheme.shares_weights
            ),
            InsertQdq(),
            MergeEqualOps(),
            FoldChannelScales(),
        ]
