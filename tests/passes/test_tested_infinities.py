"""An infinity that finite inputs make is still one when the model tests for it."""

import math

import pytest

from tests.support import BACKENDS, assert_matches, compiled, model, op_names

DEGREES = [0, 1, 0, 2, 4, 1, 9, 3, 0]


@pytest.mark.parametrize("target", BACKENDS)
@pytest.mark.parametrize("test", ["IsInf(q)", "Equal(q, infinity)"])
@pytest.mark.parametrize(
    "inverse",
    ["q = Div(two, x)", "q = Reciprocal(x)", "q = Pow(x, minus_half)"],
    ids=["quotient", "reciprocal", "power"],
)
def test_the_inverse_of_zero_is_replaced(inverse, test, target):
    numbers = {"two": 2.0, "minus_half": -0.5, "zero": 0.0, "infinity": math.inf}
    proto = model(f"{inverse} c = {test} y = Where(c, zero, q)", x="float[9]", **numbers)
    assert_matches(proto, target, [DEGREES])


@pytest.mark.parametrize("target", BACKENDS)
def test_only_zero_over_zero_is_nan(target):
    body = "q = Div(a, b) nan = IsNaN(q) low = IsInf<detect_positive=0>(q)"
    proto = model(body, a="float[9]", b="float[9]")
    assert_matches(proto, target, [[1, 0, -3, 4, 5, 6, 7, 8, 0], DEGREES])


@pytest.mark.parametrize("target", BACKENDS)
def test_the_maximum_of_a_masked_row_is_tested_after_a_reshape(target):
    body = """
        m = Where(seen, x, lowest) r = ReduceMax(m, last) s = Squeeze(r, last)
        c = IsInf(s) y = Where(c, zero, s)"""
    proto = model(body, seen="bool[2,3]", x="float[2,3]", lowest=-math.inf, last=[1], zero=0.0)
    assert_matches(proto, target, [[[0, 0, 0], [1, 0, 1]]])


def test_a_quotient_that_nothing_tests_stays_one_layer():
    proto = model("y = Div(a, b)", a="float[9]", b="float[9]")
    assert op_names(compiled(proto, "onnx-to-ncnn")) == ["ncnn.Input"] * 2 + ["ncnn.BinaryOp"]
