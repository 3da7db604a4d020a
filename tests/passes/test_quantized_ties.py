"""Quotients that are about to be rounded are exact, on every target."""

import numpy as np
import pytest

from tests.support import BACKENDS, assert_matches, model

pytestmark = pytest.mark.parametrize("target", BACKENDS)
BYTES = np.arange(256, dtype=np.uint8).reshape(1, 256)
ZERO = np.uint8(0)


@pytest.mark.parametrize("step", [0.1, 0.07, 0.003])
def test_requantizing_to_twice_the_step_rounds_ties_to_even(target, step):
    body = """f = DequantizeLinear(x, step, zero) q = QuantizeLinear(f, twice, zero)
        y = DequantizeLinear(q, twice, zero)"""
    proto = model(body, x="uint8[1,256]", step=step, twice=2 * np.float32(step), zero=ZERO)
    assert_matches(proto, target, [BYTES], tolerance=1e-5)


@pytest.mark.parametrize("step", [6.0, 14.0])
def test_quantizing_whole_numbers_rounds_ties_to_even(target, step):
    body = """f = Cast<to=1>(x) q = QuantizeLinear(f, step, zero)
        y = DequantizeLinear(q, step, zero)"""
    proto = model(body, x="uint8[1,256]", step=step, zero=ZERO)
    assert_matches(proto, target, [BYTES], tolerance=1e-5)


def test_dynamic_quantization_of_whole_numbers(target):
    body = "f = Cast<to=1>(x) q, scale, zero = DynamicQuantizeLinear(f)"
    assert_matches(model(body, x="uint8[1,171]"), target, [BYTES[:, :171]])


def test_a_quotient_that_is_scaled_into_buckets(target):
    """As T5 numbers its relative positions."""
    body = "q = Div(a, b) s = Mul(q, eight) y = Cast<to=6>(s)"
    b = np.arange(1, 200, dtype=np.float32)[:, None].repeat(8, 1)
    proto = model(body, a="float[199,8]", b="float[199,8]", eight=8.0)
    assert_matches(proto, target, [b * np.arange(8) / 8, b])
