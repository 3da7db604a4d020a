import numpy as np
import pytest

from pycomp.compiler.check.compare import difference, tolerance_for
from tests.support import compiled, node

NAN, INF = np.nan, np.inf


@pytest.mark.parametrize(
    ("actual", "expected", "agree"),
    [
        ([100.0, 0.005], [100.0, 0.0], True),
        ([100.0, 0.05], [100.0, 0.0], False),
        ([NAN, INF, -INF], [NAN, INF, -INF], True),
        ([NAN], [1.0], False),
        ([1.0], [NAN], False),
        ([-INF], [INF], False),
        ([1e38], [INF], False),
        ([INF, 2.0], [INF, 1.0], False),
        ([2**60 + 1], [2**60], False),
        ([[1.0]], [1.0], False),
        ([], [], True),
        (1.0, 2.0, False),
    ],
)
def test_agreement(actual, expected, agree):
    assert (not difference(np.array(actual), np.array(expected)).fault) == agree


def test_a_fault_shows_the_worst_value():
    fault = difference(np.array([[1, 5, 9]]), np.array([[1, 4, 3]])).fault
    assert fault == "differs in 2 of 3 values; at [0, 2] it is 9, not 3"


def test_tolerances_grow_with_what_a_model_rounds():
    models = (
        node("Exp", "float[2]"),
        node("Exp", "float16[2]"),
        node("QuantizeLinear", "float[2]", 0.1),
    )
    exact, half, quantized = (tolerance_for(compiled(each), {}).share for each in models)
    assert exact < half < quantized
