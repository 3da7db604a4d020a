"""Files from before ONNX 1.5."""

import numpy as np
import pytest

from tests.support import assert_matches, model, node, random

IMAGES = "float[2,3,5,6]"


@pytest.mark.parametrize(
    "proto",
    [
        node("ImageScaler", IMAGES, scale=0.5, bias=[1.0, 2.0, 3.0], opset=7),
        node("Affine", IMAGES, alpha=2.0, beta=-1.0, opset=7),
        node("Scale", IMAGES, scale=3.0, opset=7),
        node("ScaledTanh", IMAGES, alpha=2.0, beta=0.5, opset=7),
        node("ParametricSoftplus", IMAGES, alpha=2.0, beta=0.5, opset=7),
        node("Crop", IMAGES, border=[1, 2, 2, 0], opset=7),
        node("Crop", IMAGES, border=[1, 2, 0, 0], scale=[2, 3], opset=7),
        node("DynamicSlice", IMAGES, [1, -3], [4, 9], [3, 2], opset=9),
        node("MeanVarianceNormalization", "float[1,3,5,6]", across_channels=1, opset=8),
        node("MeanVarianceNormalization", IMAGES, normalize_variance=0, opset=8),
        node("MeanVarianceNormalization", IMAGES, across_channels=1, opset=8),
    ],
    ids=lambda proto: proto.graph.node[0].op_type,
)
def test_a_withdrawn_op(proto):
    assert_matches(proto, "numpy")


def test_constant_fill():
    proto = node("ConstantFill", [2, 3], input_as_shape=1, extra_shape=[4], value=1.5, opset=7)
    assert_matches(proto, "numpy", expected=[np.full((2, 3, 4), 1.5, np.float32)])


def test_batch_normalization_that_is_not_spatial_with_a_parameter_for_each_channel():
    x, (s, b, m, v) = random(2, 3, 5, 6), abs(random(4, 3))
    text = "y = BatchNormalization<spatial=0>(x, s, b, m, v)"
    expected = ((x.transpose(0, 2, 3, 1) - m) / np.sqrt(v + 1e-5) * s + b).transpose(0, 3, 1, 2)
    proto = model(text, x=IMAGES, s=s, b=b, m=m, v=v, opset=8)
    assert_matches(proto, "numpy", [x], expected=[expected])
