"""Each of ONNX's node tests is refused or right, on the interpreter and on each runtime."""

import numpy as np
import pytest

from pycomp.compiler.check.compare import difference
from tests.conformance.cases import Case, cases_by_op
from tests.support import BACKENDS, run

SHARDS = 8
"""Each is a test, so that several processes can share the work."""


def needs_wide_types(case: Case) -> bool:
    """Whether its data hold float64, or integers that float32 does not."""
    return any(
        array.dtype == np.float64 or (array.dtype.kind in "iu" and (abs(array / 2**24) > 1).any())
        for array in (*case.inputs.values(), *case.outputs)
    )


def fault(case: Case, target: str) -> str:
    module, narrows = case.compile(target)
    if module is None:
        return ""
    pairs = zip(run(module, case.inputs, target), case.outputs, strict=True)
    found = next(filter(None, (difference(*pair).fault for pair in pairs)), "")
    return "" if narrows and needs_wide_types(case) else found


@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.parametrize("target", ["numpy", *BACKENDS])
def test_what_compiles_is_right(target, shard):
    cases = [case for each in cases_by_op().values() for case in each][shard::SHARDS]
    faults = {}
    for case in cases:
        try:
            faults[case.name] = fault(case, target)
        except Exception as error:  # so that the case is named, and the others still run
            faults[case.name] = repr(error)
    assert cases
    assert {name: words for name, words in faults.items() if words} == {}
