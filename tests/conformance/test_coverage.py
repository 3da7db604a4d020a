"""How much of ONNX compiles, and that the docs say so."""

import pytest

from tests.conformance import table

FLOORS = {"numpy": 0.97, "ngraph": 0.94, "webnn": 0.85, "ncnn": 0.75}


def test_enough_compiles_and_the_table_of_ops_is_current():
    """One test, so that the cases are compiled once however the tests are shared out."""
    assert {target: floor for target, floor in FLOORS.items() if table.share(target) < floor} == {}
    written = table.PAGE.read_text()
    if table.SOURCE + "," not in written:
        pytest.skip("docs/ops.md was made with another version of onnx, which has other tests")
    assert written == table.page(), "run `python -m tests.conformance.table`"
