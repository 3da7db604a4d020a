"""The precondition of rewrites that reassociate arithmetic, and so change how it rounds."""

from collections.abc import Callable
from functools import wraps
from typing import TypeAlias, TypeVar

from pycomp.dialects import onnx
from pycomp.dialects.core import Array, Value
from pycomp.passes.analysis.steps import may_be_exact, must_stay_exact

OpT = TypeVar("OpT", bound=onnx.OnnxOp)
Rewrite: TypeAlias = Callable[[OpT, onnx.Builder], Value | None]

MOST_CANCELLATION = 256
"""The largest offset for which `(x + offset) * scale` may become `x * scale + offset * scale`.

Where x is near `-offset`, the second form cancels: 256 costs 8 of float32's 24 bits.
"""


def moves_rounding(rule: Rewrite[OpT]) -> Rewrite[OpT]:
    """Make a rule decline where its result must stay bit-exact; see `analysis.steps`."""

    @wraps(rule)
    def guarded(op: OpT, emit: onnx.Builder) -> Value | None:
        value = rule(op, emit)
        return None if value is None or must_stay_exact(op.result) else value

    return guarded


def cancels_exactly(bias: Array, result: Value) -> bool:
    """Whether a layer subtracts a large offset without error, which it would not once scaled."""
    return bool((abs(bias) > MOST_CANCELLATION).any()) and may_be_exact(result)
