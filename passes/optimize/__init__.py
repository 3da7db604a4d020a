"""Target-independent optimization, with which every pipeline begins."""

from collections.abc import Sequence

from xdsl.passes import ModulePass

from pycomp.passes.decompose.empty import without_empties
from pycomp.passes.optimize.cleanup import MergeEqualOps
from pycomp.passes.optimize.fold_casts import fold_casts
from pycomp.passes.optimize.fold_constants import fold
from pycomp.passes.optimize.fuse import absorb, fuse
from pycomp.passes.optimize.sampling import reorder_sampling
from pycomp.passes.optimize.simplify import simplify
from pycomp.passes.rewrite import Pipeline, RulePass

__all__ = ["Optimize"]


class Simplify(RulePass):
    """Fold constants and casts, merge chains of reshapes and transposes, and drop needless work."""

    name = "simplify"
    rules = fold + fold_casts + without_empties + simplify


class Fuse(RulePass):
    """Fuse the subgraphs that exporters write for GELU, attention and the like into one op."""

    name = "fuse"
    rules = fuse


class Absorb(RulePass):
    """Move scales, shifts and padding into the layers beside them, and merge linear layers."""

    name = "absorb"
    rules = absorb


class ReorderSampling(RulePass):
    """Move convolutions to the side of a stride, pool or resize that has fewer pixels."""

    name = "reorder-sampling"
    rules = reorder_sampling


class Optimize(Pipeline):
    """Simplify and fuse the `onnx` dialect."""

    name = "optimize"

    def passes(self) -> Sequence[ModulePass]:
        return [
            Simplify(),
            MergeEqualOps(),
            Fuse(),
            Absorb(),
            ReorderSampling(),
            Simplify(),
            MergeEqualOps(),
        ]
