from random import Random

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from tests.onnx.nn_support import assert_right, floats, integers, layers
from tests.support import BACKENDS, assert_matches, compiled, model, node, refusal

POOLS = ["MaxPool", "AveragePool", "LpPool"]


def random_pool(seed: int, op_type: str, *, symbolic: bool = False, outputs: int = 1):
    rng = Random(seed)
    axes = rng.randint(1, 3)
    kernel, sizes = integers(rng, 1, 3, axes), integers(rng, 5, 8, axes)
    settings = {"kernel_shape": kernel, "strides": integers(rng, 1, 3, axes)}
    if rng.random() < 0.25:
        settings["auto_pad"] = rng.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])
        settings["strides"] = list(map(min, settings["strides"], kernel))
    else:
        settings["pads"] = [rng.randrange(size) for size in kernel * 2]
        settings |= {"dilations": integers(rng, 1, 2, axes), "ceil_mode": rng.randint(0, 1)}
    option = {"MaxPool": "storage_order", "AveragePool": "count_include_pad", "LpPool": "p"}[
        op_type
    ]
    settings[option] = rng.randint(1, 3) if option == "p" else rng.randint(0, 1)
    if settings.get("count_include_pad") and settings.get("ceil_mode"):
        del settings["dilations"]  # there, onnxruntime and ONNX's tests disagree
    x = floats(rng.randint(1, 2), 2, "h" if symbolic else sizes[0], *sizes[1:])
    return node(op_type, x, outputs=outputs, **settings)


@pytest.mark.parametrize("op_type", POOLS)
@pytest.mark.parametrize("seed", range(16))
def test_random_geometry(op_type, seed):
    assert_right(random_pool(seed, op_type))


@pytest.mark.parametrize("op_type", POOLS)
@pytest.mark.parametrize("seed", range(8))
def test_symbolic_sizes(op_type, seed):
    assert_right(random_pool(seed, op_type, symbolic=True), sizes=[{"h": 5}, {"h": 6}, {"h": 7}])


@pytest.mark.parametrize("target", BACKENDS)
@pytest.mark.parametrize("op_type", POOLS[:2])
@pytest.mark.parametrize("seed", range(4))
def test_random_geometry_on_targets(target, op_type, seed):
    assert_matches(random_pool(seed, op_type), target)


@pytest.mark.parametrize("seed", range(8))
def test_indices_name_the_first_of_equal_maxima(seed):
    proto = random_pool(seed, "MaxPool", outputs=2)
    dims = [dim.dim_value for dim in proto.graph.input[0].type.tensor_type.shape.dim]
    assert_right(proto, [np.random.default_rng(seed).integers(-2, 1, dims)])


def test_padding_never_wins_among_negative_integers():
    proto = node("MaxPool", "int8[1,1,3,3]", kernel_shape=[2, 2], pads=[1, 1, 1, 1])
    assert_right(proto, [-np.arange(120, 129).reshape(1, 1, 3, 3)])


def test_a_dilated_average_counts_the_overhang_as_padding():
    settings = {"kernel_shape": [2], "strides": [2], "dilations": [2], "ceil_mode": 1}
    proto = node("AveragePool", "float[1,1,6]", count_include_pad=1, **settings)
    assert_right(proto, expected=lambda x: ReferenceEvaluator(proto).run(None, {"x0": x}))


def test_an_overhang_as_long_as_the_kernel_is_written_back():
    settings = {"kernel_shape": [2], "strides": [2], "dilations": [2], "pads": [0, 1]}
    assert_matches(node("LpPool", "float[1,2,5]", ceil_mode=1, **settings), "onnx")


def test_ceil_mode_is_dropped_where_windows_fit():
    proto = node("MaxPool", "float[1,1,8,8]", kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)
    assert not layers(compiled(proto))[0].ceil_mode


def test_unpooling_puts_maxima_back():
    body = """
        maxima, indices = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(x)
        y = MaxUnpool<kernel_shape=[2, 2], strides=[2, 2]>(maxima, indices)
    """
    assert_right(model(body, x="float[2,3,4,6]"))


@pytest.mark.parametrize("op_type", ["GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"])
def test_global_pools(op_type):
    assert_right(node(op_type, "float[2,3,h,4]"), sizes=[{"h": 3}])


@pytest.mark.parametrize("target", BACKENDS)
def test_a_kernel_that_nearly_fits_is_refused(target):
    proto = node("AveragePool", "float[1,2,6,6]", kernel_shape=[7, 7], strides=[7, 7])
    assert "runtimes disagree" in refusal(proto, target)


@pytest.mark.parametrize("target", BACKENDS)
def test_the_average_of_a_window_that_steps_over_the_input_is_zero(target):
    settings = {"kernel_shape": [2, 2], "dilations": [2, 1], "pads": [1, 0, 1, 0]}
    assert_matches(node("AveragePool", "float[1,2,h,4]", **settings), target, sizes=[{"h": 1}])
