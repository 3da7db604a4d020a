from math import prod
from random import Random

import pytest
from onnx.reference import ReferenceEvaluator

from pycomp.dialects.core import CompileError
from tests.onnx.nn_support import assert_right, floats, integers
from tests.support import BACKENDS, assert_matches, compiled, node, random


@pytest.mark.parametrize("align_corners", [0, 1])
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(
    ("mode", "axes"), [("linear", 2), ("nearest", 2), ("cubic", 2), ("linear", 3), ("nearest", 3)]
)
def test_grid_sample(mode, axes, padding_mode, align_corners):
    operands = floats("n", 2, "h", *[4, 3][: axes - 1]), floats("n", *[3] * axes, axes)
    proto = node(
        "GridSample", *operands, mode=mode, padding_mode=padding_mode, align_corners=align_corners
    )
    assert_right(proto, sizes=[{"n": 1, "h": 2}, {"n": 2, "h": 5}])


def test_a_grid_of_integers_is_diagnosed():
    with pytest.raises(CompileError, match="must hold floats"):
        compiled(node("GridSample", "float[1,1,2,2]", "int32[1,1,1,2]"))


@pytest.mark.parametrize("target", BACKENDS)
def test_grid_sample_on_targets(target):
    assert_matches(
        node("GridSample", "float[2,3,4,5]", "float[2,3,2,2]", opset=16, mode="bilinear"), target
    )


@pytest.mark.parametrize("align_corners", [0, 1])
@pytest.mark.parametrize("sizes", [[3, 4], [2, 3, 4]])
def test_affine_grid(sizes, align_corners):
    theta = floats(2, len(sizes), len(sizes) + 1)
    assert_right(node("AffineGrid", theta, [2, 1, *sizes], align_corners=align_corners))


@pytest.mark.parametrize("mode", ["DCR", "CRD"])
def test_depth_to_space(mode):
    assert_right(node("DepthToSpace", "float[2,12,h,3]", blocksize=2, mode=mode), sizes=[{"h": 2}])


def test_space_to_depth():
    assert_right(node("SpaceToDepth", "float[2,2,h,6]", blocksize=3), sizes=[{"h": 9}])


def random_geometry(rng: Random, axes: int):
    sizes, kernel = integers(rng, 5, 8, axes), integers(rng, 1, 3, axes)
    strides, dilations, pads = (
        integers(rng, 1, 3, axes),
        integers(rng, 1, 2, axes),
        integers(rng, 0, 2, 2 * axes),
    )
    steps = [
        (sizes[i] + pads[i] + pads[i + axes] - (kernel[i] - 1) * dilations[i] - 1) // strides[i] + 1
        for i in range(axes)
    ]
    return sizes, kernel, steps, {"strides": strides, "dilations": dilations, "pads": pads}


@pytest.mark.parametrize("seed", range(8))
def test_col2im(seed):
    sizes, kernel, steps, settings = random_geometry(Random(seed), 2 + seed % 2)
    proto = node("Col2Im", floats(2, 2 * prod(kernel), prod(steps)), sizes, kernel, **settings)
    # onnxruntime is wrong on volumes.
    assert_right(proto, expected=lambda x: ReferenceEvaluator(proto).run(None, {"x0": x}))


@pytest.mark.parametrize("seed", range(6))
def test_deformable_convolution(seed):
    rng = Random(seed)
    sizes, kernel, steps, settings = random_geometry(rng, 2)
    group, offset_group = integers(rng, 1, 2, 2)
    taps = offset_group * prod(kernel)
    operands = floats(2, 4, *sizes), random(6, 4 // group, *kernel), floats(2, 2 * taps, *steps)
    extras = [random(6), floats(2, taps, *steps)][: rng.randint(0, 2)]
    assert_right(
        node("DeformConv", *operands, *extras, group=group, offset_group=offset_group, **settings)
    )
