"""Mixed precision: marking the ops that need float32 on runtimes that default to 16 bits."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import TypeGuard

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from pycomp.dialects import onnx
from pycomp.dialects.core import Op, program
from pycomp.passes.analysis.solver import caching
from pycomp.passes.calibration import Samples
from pycomp.passes.lowering import ProfilePass
from pycomp.passes.precision import digits, float_range, masks

__all__ = ["KeepFloat32"]


@dataclass(frozen=True)
class KeepFloat32(ProfilePass):
    """Mark the `onnx` ops that need float32. Give it a `name` and the target's `profiles`."""

    calibration: Samples | None = None
    keep_float32: tuple[str, ...] = ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        profile = self.chosen_profile()
        if not profile.narrow_floats:
            return
        limits = float_range.FloatRange.of(profile.narrow_floats)
        with caching():
            masks.level_masks(op, limits)
            ops = [each for each in program.operations(program.body(op)) if _computes(each)]
            for each in chain(
                float_range.likely_beyond(ops, limits),
                digits.magnified(ops, limits),
                float_range.seen_beyond(op, self.calibration, limits) if self.calibration else (),
                self._named(ops),
            ):
                each.keep_full_precision()

    def _named(self, ops: list[Op]) -> Iterator[Op]:
        for op in ops if self.keep_float32 else ():
            if any(node.name in self.keep_float32 for node in program.nodes_of(op)):
                yield op


def _computes(op: object) -> TypeGuard[Op]:
    return isinstance(op, onnx.OnnxOp | onnx.Sizes)
