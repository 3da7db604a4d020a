"""Views: whatever shape a blob has when an op reads it, the result is the tensor's."""

import itertools

import numpy as np
import pytest

from tests.support import assert_matches, model, node, op_names, random


def floats(*dims) -> str:
    return f"float[{','.join(map(str, dims))}]"


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((3, 3), (3,)),
        ((8, 8, 8), (8, 1)),
        ((4, 1, 5), (3, 1)),
        ((1, 8, 3, 3), (8, 1, 1)),
        ((2, 3, 4, 5, 6), (4, 1, 6)),
        ((2, 1, 3, 1, 4, 1), (1, 2, 1, 3, 1, 4)),
        ((1, 1), (4, 4, 4)),
    ],
)
def test_operands_broadcast_from_the_last_axis(a, b):
    body = "y = Sub(a, b) z = Div(c, a)"
    assert_matches(model(body, a=floats(*a), b=floats(*b), c=random(*b)), "ncnn")


def test_every_permutation_of_four_axes():
    perms = map(list, itertools.permutations(range(4)))
    body = " ".join(f"y{i} = Transpose<perm={perm}>(x)" for i, perm in enumerate(perms))
    assert_matches(model(body, x=floats(8, 3, 4, 5)), "ncnn")


@pytest.mark.parametrize("perm", [(0, 1, 3, 2, 4, 5), (5, 4, 3, 2, 1, 0), (2, 0, 5, 3, 1, 4)])
def test_permutations_of_six_axes(perm):
    assert_matches(node("Transpose", floats(2, 3, 4, 2, 3, 4), perm=perm), "ncnn")


def test_reshapes_cost_no_layer_between_ops_that_take_any_view():
    body = "a = Reshape(x, flat) b = Sigmoid(a) c = Reshape(b, back) y = Tanh(c)"
    module = assert_matches(model(body, x=floats(4, 6), flat=[24], back=[4, 6]), "ncnn")
    assert op_names(module) == ["ncnn.Input", "ncnn.Sigmoid", "ncnn.TanH"]


@pytest.mark.parametrize("dims", [(8, 5), (1, 8, 1, 4), (4, 3, 8, 2), (2, 3, 2, 4, 3)])
def test_ops_along_each_axis(dims):
    body = " ".join(
        f"s{axis} = Softmax<axis={axis}>(x) c{axis} = Concat<axis={axis}>(x, s{axis}, x) "
        f"r{axis} = ReduceSum(x, v{axis}) k{axis} = CumSum(x, n{axis}) "
        f"m{axis} = ArgMax<axis={axis}>(x)"
        for axis in range(len(dims))
    )
    axes = {f"v{axis}": [axis] for axis in range(len(dims))}
    axes |= {f"n{axis}": axis for axis in range(len(dims))}
    assert_matches(model(body, x=floats(*dims), **axes), "ncnn")


@pytest.mark.parametrize("axes", [[0, 2], [1, 3], [0, 2, 4], [1, 2, 4], [0, 1, 2, 3, 4]])
def test_reductions_over_any_axes(axes):
    body = "a = ReduceMean(x, axes) b = ReduceMax(x, axes) c = ReduceL2<keepdims=0>(x, axes)"
    assert_matches(model(body, x=floats(4, 2, 3, 2, 3), axes=axes), "ncnn")


@pytest.mark.parametrize(
    ("starts", "ends", "steps"),
    [
        ([1, 0, 2], [7, 5, 3], [1, 1, 1]),
        ([0, 1, 0], [8, 9, 7], [2, 3, 4]),
        ([-1, 7, 6], [-99, 0, 1], [-1, -3, -2]),
    ],
)
def test_slices_with_steps(starts, ends, steps):
    assert_matches(node("Slice", floats(8, 9, 7), starts, ends, [0, 1, 2], steps), "ncnn")


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
@pytest.mark.parametrize(
    "pads", [[0, 0, 1, 2, 0, 0, 3, 0], [0, 4, 0, 0, 0, 4, 1, 0], [1, 1, -1, 2, 2, 3, 1, -1]]
)
def test_padding(mode, pads):
    assert_matches(node("Pad", floats(3, 8, 5, 6), pads, mode=mode), "ncnn")


def test_expand_and_tile():
    body = "y = Expand(x, to) z = Tile(x, counts)"
    values = {"to": [2, 4, 3, 2, 5], "counts": [2, 3, 1, 2]}
    assert_matches(model(body, x=floats(4, 1, 2, 1), **values), "ncnn")


def test_a_channel_shuffle_is_one_layer():
    body = "a = Reshape(x, apart) b = Transpose<perm=[0,2,1,3,4]>(a) y = Reshape(b, back)"
    values = {"apart": [1, 2, 12, 3, 5], "back": [1, 24, 3, 5]}
    module = assert_matches(model(body, x=floats(1, 24, 3, 5), **values), "ncnn")
    assert op_names(module) == ["ncnn.Input", "ncnn.ShuffleChannel"]


@pytest.mark.parametrize(("channels", "block"), [(4, 2), (16, 2), (32, 2), (64, 2), (72, 3)])
def test_a_pixel_shuffle_is_one_layer(channels, block):
    proto = node("DepthToSpace", f"float[n,{channels},h,3]", blocksize=block, mode="CRD")
    module = assert_matches(proto, "ncnn", sizes=[{"n": 1, "h": 1}, {"n": 2, "h": 5}])
    assert op_names(module)[-1] == "ncnn.PixelShuffle"


@pytest.mark.parametrize("dims", [(), (1, 3, 2, 2), (2, 3, 1, 2, 2), (2, 1, 2, 3, 2, 2)])
def test_constants_of_any_rank_are_outputs(dims):
    assert_matches(model("y = Identity(c) z = Neg(x)", c=random(*dims), x=floats(1)), "ncnn")


def test_an_empty_part_is_left_out_of_a_concatenation():
    empty = np.zeros((0, 3), np.float32)
    assert_matches(node("Concat", floats(2, 3), empty, floats(1, 3), axis=0), "ncnn")
