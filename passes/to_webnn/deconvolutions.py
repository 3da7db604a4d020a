"""Transposed convolutions, which Chromium runs at a fraction of the speed of ordinary ones."""

from pycomp.dialects import onnx
from pycomp.dialects.core import Value
from pycomp.passes.decompose.transposed_convolution import convolution_by_phases, has_full_phases
from pycomp.passes.rewrite import RulePass, Rules

rules = Rules()


@rules
def by_phases(op: onnx.ConvTranspose, emit: onnx.Builder) -> Value | None:
    return convolution_by_phases(op, emit) if has_full_phases(op) else None


class ReplaceDeconvolutions(RulePass):
    """Turn a ConvTranspose into a Conv whose channels are then interleaved, which runs faster."""

    name = "replace-webnn-deconvolutions"
    rules = rules
