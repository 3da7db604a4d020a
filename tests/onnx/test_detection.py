import numpy as np
import pytest

from tests.onnx.nn_support import assert_right
from tests.support import BACKENDS, assert_matches, node

# Ordinary, tiny, overhanging and far larger than the image.
REGIONS = [
    [1.3, 2.1, 9.2, 7.7],
    [3.1, 3.2, 3.4, 3.3],
    [-5.3, 6.1, 7.2, 25.9],
    [-40.7, -31.3, 55.1, 47.9],
]
IMAGES = [1, 0, 0, 1]


def roi_align(**settings):
    operands = "float[2,3,7,9]", "float[4,4]", "int64[4]"
    return node(
        "RoiAlign", *operands, output_height=2, output_width=3, spatial_scale=0.7, **settings
    )


@pytest.mark.parametrize("coordinates", ["half_pixel", "output_half_pixel"])
@pytest.mark.parametrize(("mode", "ratio"), [("avg", 0), ("avg", 2), ("max", 3)])
def test_roi_align(mode, ratio, coordinates):
    proto = roi_align(mode=mode, sampling_ratio=ratio, coordinate_transformation_mode=coordinates)
    assert_right(proto, [None, REGIONS, IMAGES])


@pytest.mark.parametrize("target", BACKENDS)
@pytest.mark.parametrize("ratio", [0, 2])
def test_roi_align_on_targets(target, ratio):
    assert_matches(roi_align(sampling_ratio=ratio), target, [None, REGIONS, IMAGES])


def test_max_roi_pool():
    proto = node(
        "MaxRoiPool", "float[2,3,7,9]", "float[4,5]", pooled_shape=[2, 3], spatial_scale=0.7
    )
    assert_right(proto, [None, np.column_stack([IMAGES, REGIONS])])


@pytest.mark.parametrize("center_point_box", [0, 1])
@pytest.mark.parametrize("limits", [[], [[5], [0.1]], [[30], [0.2], [0.3]]])
def test_non_max_suppression(limits, center_point_box):
    proto = node(
        "NonMaxSuppression",
        "float[2,30,4]",
        "float[2,3,30]",
        *limits,
        center_point_box=center_point_box,
    )
    assert_matches(proto, "numpy", [np.random.default_rng(0).random((2, 30, 4))])
