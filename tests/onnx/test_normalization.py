import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from tests.onnx.nn_support import assert_right
from tests.support import BACKENDS, assert_matches, node, random

SCALE, BIAS, MEAN, VARIANCE = (random(4, seed=seed) ** (1 + seed // 3) for seed in range(4))
CASES = {
    "batch": node("BatchNormalization", "float[n,4,3]", SCALE, BIAS, MEAN, VARIANCE, epsilon=0.1),
    "batch of vectors": node("BatchNormalization", "float[n,4]", SCALE, BIAS, MEAN, VARIANCE),
    "batch in training": node(
        "BatchNormalization",
        "float[n,4,3]",
        SCALE,
        BIAS,
        MEAN,
        VARIANCE,
        training_mode=1,
        outputs=3,
    ),
    "batch by element": node(
        "BatchNormalization", "float[n,2,3]", *[abs(random(2, 3))] * 4, opset=7, spatial=0
    ),
    "instance": node("InstanceNormalization", "float[n,4,3,5]", SCALE, BIAS, epsilon=0.1),
    "instance in 1-D": node("InstanceNormalization", "float[n,4,5]", SCALE, BIAS),
    "group": node("GroupNormalization", "float[n,4,3,2]", SCALE, BIAS, num_groups=2),
    "layer": node("LayerNormalization", "float[n,3,4]", SCALE, BIAS),
    "layer statistics": node("LayerNormalization", "float[n,3,4]", random(3, 4), axis=1, outputs=3),
    "layer broadcast": node("LayerNormalization", "float[n,3,4]", SCALE, random(3, 1), axis=1),
    "root mean square": node("RMSNormalization", "float[n,3,4]", random(3, 4), axis=-2, opset=23),
    "local response": node("LRN", "float[n,6,2,3]", size=3, alpha=0.5, beta=0.6, bias=2.0),
    "mean and variance": node("MeanVarianceNormalization", "float[n,3,2,4]"),
    "l1": node("LpNormalization", "float[n,3,4]", p=1, axis=1),
    "l2": node("LpNormalization", "float[n,3,4]"),
}


@pytest.mark.parametrize("case", CASES)
def test_normalizations(case):
    assert_right(CASES[case], sizes=[{"n": 1}, {"n": 3}])


@pytest.mark.parametrize("target", BACKENDS)
@pytest.mark.parametrize("case", ["instance in 1-D", "group", "layer statistics", "local response"])
def test_normalizations_on_targets(target, case):
    assert_matches(CASES[case], target, sizes=[{"n": 2}], dims={"n": 2})


def test_an_even_window_has_its_odd_channel_last():
    proto = node("LRN", "float[5,5,2,2]", size=4, alpha=0.5)
    assert_right(proto, expected=lambda x: ReferenceEvaluator(proto).run(None, {"x0": x}))


def test_a_zero_vector_stays_zero():
    assert_right(node("LpNormalization", "float[2,2]"), [[[0, 0], [3, 4]]])


def test_squares_of_float16_do_not_overflow():
    proto = node("LayerNormalization", "float16[1,4]", np.ones(4, np.float16))
    assert_right(proto, [[[-3000, -1000, 1000, 3000]]])
