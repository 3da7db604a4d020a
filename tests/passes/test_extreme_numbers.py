"""Rewrites that are right in real numbers must not overflow, cancel or lose precision."""

import numpy as np
import pytest

from tests.support import TARGETS, assert_matches, model, node, random

LOWEST = np.finfo(np.float32).min
HEADS = {"q": "float[1,2,3,4]", "k": "float[1,2,4,3]", "v": "float[1,2,3,4]"}
ATTENTION = "s = MatMul(q, k) t = Mul(s, scale) m = Add(t, mask) p = Softmax(m) y = MatMul(p, v)"


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("scale", [0.5, -0.5])
def test_attention_averages_a_row_whose_mask_is_the_lowest_float(target, scale):
    mask = np.zeros((1, 1, 3, 3), np.float32)
    mask[..., 1, :] = LOWEST
    proto = model(ATTENTION, **HEADS, mask="float[1,1,3,3]", scale=scale)
    assert_matches(proto, target, {"mask": mask})


def test_float64_keeps_its_precision():
    body = "s = Mul(x, third) g = Sigmoid(s) y = Mul(x, g)"
    assert_matches(model(body, x="double[50]", third=np.float64(1 / 3)), "onnx", tolerance=1e-13)


@pytest.mark.parametrize("target", ["numpy", "onnx"])
def test_the_mean_of_large_halves_is_finite(target):
    x = np.full(3, 60000, np.float16)
    assert_matches(node("Mean", "float16[3]", "float16[3]"), target, [x, x], expected=[x])


def test_an_exponent_that_float16_cannot_hold_keeps_its_parity():
    x = np.array([-1, 1], np.float16)
    assert_matches(node("Pow", "float16[2]", 2049), "numpy", [x], expected=[x])


def test_a_huge_factor_stays_out_of_a_convolution():
    proto = model(
        "s = Mul(x, c) y = Conv(s, w)", x="float[1,2,3,3]", c=3e38, w=random(2, 2, 1, 1) * 9
    )
    assert_matches(proto, "ncnn", [random(1, 2, 3, 3) * 1e-30])


def test_a_zero_point_cancels_exactly_against_long_sums():
    body = "p = MatMulInteger(x, w, zero) y = Cast<to=1>(p)"
    weights = np.abs(random(4096, 4, dtype=np.int8)) + np.int8(54)
    proto = model(body, x="uint8[2,4096]", w=weights, zero=np.uint8(250))
    steps = 249 + random(2, 4096, dtype=np.uint8) % 3
    assert_matches(proto, "ngraph", [steps], tolerance=1e-6)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("kind", "count"), [("Instance", 3), ("Layer", 1)])
def test_normalizing_one_element_gives_the_bias(target, kind, count):
    scale, bias = random(count, seed=1), random(count)
    proto = node(f"{kind}Normalization", "float[2,3,1]", scale, bias, epsilon=1e-10)
    assert_matches(proto, target, expected=[np.broadcast_to(bias[:, None], (2, 3, 1))])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("bounds", [{"min": -1.0}, {"max": 0.0}, {}])
def test_an_absent_bound_of_clip_is_finite_up_to_opset_10(bounds, target):
    x = np.array([-np.inf, -2, 0.5, np.inf], np.float32)
    assert_matches(node("Clip", "float[4]", opset=10, **bounds), target, [x])
