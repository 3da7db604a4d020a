from random import Random

import pytest

from pycomp.dialects.core import CompileError
from tests.onnx.nn_support import assert_right, floats, integers, layers
from tests.support import BACKENDS, assert_matches, compiled, node, random


def random_convolution(seed: int, op_type: str = "Conv"):
    rng = Random(seed)
    axes, group = rng.randint(1, 3), rng.randint(1, 3)
    inputs, outputs = integers(rng, 1, 3, 2)
    kernel, sizes = integers(rng, 1, 3, axes), integers(rng, 5, 8, axes)
    settings = {"strides": integers(rng, 1, 3, axes), "group": group}
    if rng.random() < 0.3:
        settings["auto_pad"] = rng.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])
    else:
        settings |= {"pads": integers(rng, 0, 2, 2 * axes), "dilations": integers(rng, 1, 2, axes)}
    weight = random(group * outputs, inputs, *kernel)
    if op_type == "ConvTranspose":
        weight = random(group * inputs, outputs, *kernel)
        settings["output_padding"] = [rng.randrange(stride) for stride in settings["strides"]]
    bias = [random(group * outputs)] * rng.randint(0, 1)
    return node(
        op_type, floats(rng.randint(1, 2), group * inputs, *sizes), weight, *bias, **settings
    )


@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("seed", range(20))
def test_random_geometry(op_type, seed):
    assert_right(random_convolution(seed, op_type))


@pytest.mark.parametrize("target", BACKENDS)
@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("seed", range(4))
def test_random_geometry_on_targets(target, op_type, seed):
    assert_matches(random_convolution(seed, op_type), target)


@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER"])
def test_automatic_padding_of_symbolic_sizes(op_type, auto_pad):
    proto = node(op_type, "float[n,2,h,w]", random(2, 2, 4, 3), strides=[2, 3], auto_pad=auto_pad)
    assert_right(proto, sizes=[{"n": 1, "h": 5, "w": 6}, {"n": 2, "h": 8, "w": 7}])


def test_automatic_padding_is_explicit_at_a_stride_of_one():
    (conv,) = layers(
        compiled(node("Conv", "float[1,2,h,w]", random(2, 2, 4, 3), auto_pad="SAME_LOWER"))
    )
    assert (conv.auto_pad, conv.pads) == ("NOTSET", (2, 1, 1, 1))


@pytest.mark.parametrize("auto_pad", ["NOTSET", "SAME_UPPER"])
@pytest.mark.parametrize("wanted", [[8, 9], [10, 7]])
def test_output_shape_becomes_padding(auto_pad, wanted):
    settings = {"strides": [2, 2], "output_shape": wanted, "auto_pad": auto_pad}
    assert_right(node("ConvTranspose", "float[1,2,4,4]", random(2, 3, 3, 3), **settings))


@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose"])
def test_weights_given_at_run_time(op_type):
    assert_right(
        node(op_type, "float[1,4,5,5]", "float[4,2,3,2]", "float[4]", group=2, strides=[2, 1])
    )


@pytest.mark.parametrize(
    ("weight", "settings", "words"),
    [
        ((4, 2, 3, 3), {}, "channels"),
        ((4, 3, 3, 3), {"strides": [0, 1]}, "positive"),
        ((4, 3, 3, 3), {"pads": [1, 1]}, "two pads"),
        ((4, 3, 3, 3), {"kernel_shape": [2, 2]}, "kernel_shape"),
        ((4, 1, 3, 3), {"group": 3}, "among 3 groups"),
    ],
)
def test_a_malformed_convolution_is_diagnosed(weight, settings, words):
    with pytest.raises(CompileError, match=words):
        compiled(node("Conv", "float[1,3,5,5]", random(*weight), **settings))
