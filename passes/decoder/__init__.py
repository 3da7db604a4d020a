"""Making a language model keep its key-value cache as state. The modules load lazily."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.passes import ModulePass

from pycomp.passes.optimize import Optimize, Simplify
from pycomp.passes.optimize.cleanup import MergeEqualOps
from pycomp.passes.rewrite import Pipeline

__all__ = ["MakeDecoder"]


@dataclass(frozen=True)
class MakeDecoder(Pipeline):
    """As optimize, but the key-value cache becomes state, and only the last logits are computed."""

    name = "make-decoder"
    batched: bool = False
    """Whether the batch stays open, and an input says which beam each entry continues."""

    def passes(self) -> Sequence[ModulePass]:
        from pycomp.passes.decoder.branches import JoinBranches
        from pycomp.passes.decoder.growth import GrowCache
        from pycomp.passes.decoder.state import KeepCache

        return [
            JoinBranches(),
            GrowCache(self.batched),
            Optimize(),
            KeepCache(self.batched),
            Simplify(),  # moves the choice of the last token ahead of the last layer's products
            MergeEqualOps(),
        ]
