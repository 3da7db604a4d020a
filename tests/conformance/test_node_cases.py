"""Each of ONNX's node tests is refused or right, on the interpreter and on each runtime."""

import pytest

from tests.conformance.cases import Case, cases_by_op
from tests.support import BACKENDS

SHARDS = 8
"""Each is a test, so that several processes can share the work."""


def fault(case: Case, target: str) -> str:
    verdict, how = case.verdict(target)
    return how if verdict == "wrong" else ""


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
