"""Graphs on which OpenVINO read or wrote the wrong memory, or did not load."""

import numpy as np
import pytest

from tests.support import assert_matches, model, random


@pytest.mark.parametrize(
    "body",
    [
        "o = Flatten(a) t = Transpose<perm=[0,2,1]>(a)",
        "o = Flatten(a) r = Reshape(a, wide) t = Transpose<perm=[0,2,1]>(r)",
        "o = Identity(a) r = Reshape(a, wide) t = Transpose<perm=[0,2,1]>(r)",
        "o = Reshape(a, wide) t = Transpose<perm=[0,2,1]>(o)",
    ],
)
def test_a_value_is_an_output_and_is_transposed_for_a_convolution(body):
    w = random(4, 8 if "(a, wide)" in body else 4, 3)
    body = f"a = Tanh(x) {body} y = Conv<pads=[2,2]>(t, w)"
    assert_matches(model(body, x="float[1,4,4]", wide=[1, 2, 8], w=w, outputs=["y", "o"]), "ngraph")


@pytest.mark.parametrize(("batch", "steps", "hidden"), [(1, 2, 4), (2, 4, 10), (3, 5, 1)])
def test_both_directions_over_short_sequences(batch, steps, hidden):
    proto = model(
        f'y, h = RNN<hidden_size={hidden}, direction="bidirectional">(x, w, r, , n)',
        x=f"float[{steps},{batch},8]",
        n=f"int32[{batch}]",
        w=random(2, hidden, 8),
        r=random(2, hidden, hidden),
    )
    assert_matches(proto, "ngraph", {"n": steps - np.arange(batch)})


def test_two_such_layers_over_one_sequence_of_open_length():
    layer = 'GRU<hidden_size=2, direction="bidirectional">'
    body = f"a = {layer}(x, w, r, , n) b = Reshape(a, rows) y = {layer}(b, w, r, , n)"
    weights = {"w": random(2, 6, 4), "r": random(2, 6, 2)}
    proto = model(body, x="float[t,1,4]", n="int32[1]", rows=[-1, 1, 4], **weights)
    assert_matches(proto, "ngraph", {"n": [2]}, sizes=[{"t": 2}, {"t": 5}])


def test_a_loop_of_constants_that_never_runs():
    body = """v = Loop(none, , start) <body = g (int64 i, bool c, float[2] a)
        => (bool d, float[2] b) { d = Identity(c) b = Add(a, a) }> y = Add(x, v)"""
    assert_matches(model(body, x="float[2]", none=0, start=[1.0, 2.0]), "ngraph")
