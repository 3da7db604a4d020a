from random import Random

import numpy as np
import pytest

from tests.onnx.nn_support import assert_right, floats, integers
from tests.support import BACKENDS, assert_matches, node

COORDINATES = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def random_resize(seed: int):
    rng = Random(seed)
    mode, sizes = rng.choice(["nearest", "linear", "cubic"]), integers(rng, 4, 9, 2)
    settings = {"mode": mode, "coordinate_transformation_mode": rng.choice(COORDINATES)}
    if mode == "nearest":
        settings["nearest_mode"] = rng.choice(ROUNDINGS)
    if mode == "cubic":
        settings |= {
            "cubic_coeff_a": rng.choice([-0.5, -0.75]),
            "exclude_outside": rng.randint(0, 1),
        }
    if rng.random() < 0.5:
        target = [[1.0, 1.0, *rng.choices([0.5, 0.7, 1.3, 2.0, 3.0], k=2)]]
    else:
        target = [None, [1, 2, *integers(rng, 2, 14, 2)]]
    return node("Resize", floats(1, 2, *sizes), None, *target, **settings)


@pytest.mark.parametrize("seed", range(40))
def test_random_modes(seed):
    assert_right(random_resize(seed))


@pytest.mark.parametrize("target", BACKENDS)
@pytest.mark.parametrize("seed", range(6))
def test_random_modes_on_targets(target, seed):
    assert_matches(random_resize(seed), target)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_antialiasing(mode):
    assert_right(
        node(
            "Resize",
            "float[1,2,11,9]",
            None,
            None,
            [1, 2, 4, 5],
            mode=mode,
            antialias=1,
            exclude_outside=1,
        )
    )


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_cropping_extrapolates(mode):
    settings = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
    roi = [0.0, 0.0, -0.3, 0.1, 1.0, 1.0, 0.8, 1.4]
    assert_right(node("Resize", "float[1,2,6,5]", roi, None, [1, 2, 5, 7], mode=mode, **settings))


@pytest.mark.parametrize("policy", ["not_larger", "not_smaller"])
def test_axes_share_a_scale_to_keep_the_aspect_ratio(policy):
    settings = {"axes": [2, 3], "keep_aspect_ratio_policy": policy, "mode": "linear"}
    assert_right(node("Resize", "float[1,2,5,7]", None, None, [8, 9], **settings))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize(("op_type", "opset", "scale"), [("Upsample", 9, 2.5), ("Resize", 10, 0.6)])
def test_old_opsets(op_type, opset, scale, mode):
    assert_right(node(op_type, "float[1,2,7,5]", [1.0, 1.0, scale, 1.7], opset=opset, mode=mode))


def test_scales_as_an_attribute():
    assert_right(node("Upsample", "float[1,2,3,3]", opset=7, scales=[1.0, 1.0, 2.0, 3.0]))


def test_whole_factors_keep_sizes_symbolic():
    proto = node("Resize", "float[n,2,h,w]", None, [1.0, 1.0, 2.0, 3.0])
    assert_right(proto, sizes=[{"n": 1, "h": 1, "w": 5}, {"n": 2, "h": 7, "w": 2}])


def test_a_long_axis_is_gathered():
    assert_right(node("Resize", "float[1,2,300]", None, [1.0, 1.0, 2.0], mode="linear"))


def test_scales_given_at_run_time():
    proto = node("Resize", "float[1,1,4,4]", None, "float[4]", mode="linear")
    assert_matches(proto, "numpy", [None, np.array([1, 1, 1.5, 0.75])])
