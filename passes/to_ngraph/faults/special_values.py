"""The tests for NaN and infinity, which go wrong when the plugin fuses them with a Select."""

import math
from functools import partial, reduce

from pycomp.dialects import ngraph
from pycomp.dialects.core import Value
from pycomp.passes.lowering import Fault
from pycomp.passes.to_ngraph.shorthands import Builder

_EFFECT = "makes a Select take one branch throughout when it is fused with this test"


def unequal_to_itself(op: ngraph.IsNaN, emit: Builder) -> Value:
    return emit.binary(ngraph.NotEqual, op.data, op.data)


def equal_to_infinity(op: ngraph.IsInf, emit: Builder) -> Value:
    detected = {-math.inf: op.detect_negative, math.inf: op.detect_positive}
    tests = [emit.binary(ngraph.Equal, op.data, end) for end, wanted in detected.items() if wanted]
    if not tests:
        return emit.binary(ngraph.Less, op.data, op.data)  # never true
    return reduce(partial(emit.binary, ngraph.LogicalOr), tests)


FAULTS = (
    Fault(ngraph.IsNaN, _EFFECT, remedy=unequal_to_itself),
    Fault(ngraph.IsInf, _EFFECT, remedy=equal_to_infinity),
)
