"""A small graph for each WebNN operator, with options that the browser gets right as written."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pycomp.dialects import webnn
from pycomp.dialects.core import FLOAT16, INT8, INT32, UINT8
from tests.webnn.graphs import graph, random

OPERATORS = [kind for kind in webnn.DIALECT.operations if issubclass(kind, webnn.WebNNOp)]


class Call(NamedTuple):
    kind: type
    build: Callable
    inputs: list[np.ndarray]

    def graph(self):
        return graph(self.build, *self.inputs)


class Fixed(NamedTuple):
    """An argument that is a constant. Any other array is an input."""

    array: np.ndarray
    dtype: object = None


def call(kind, *arguments, **options) -> Call:
    def build(emit, *inputs):
        waiting = iter(inputs)

        def given(each):
            if isinstance(each, Fixed):
                return emit.constant(*each)
            return next(waiting) if isinstance(each, np.ndarray) else each

        listed = list(map(given, arguments))
        named = {name: given(each) for name, each in options.items()}
        return emit.results(
            kind(listed, **named) if kind is webnn.Concat else kind(*listed, **named)
        )

    arrays = [each for each in (*arguments, *options.values()) if isinstance(each, np.ndarray)]
    return Call(kind, build, arrays)


def weight(*shape, seed=1):
    return Fixed(random(*shape, seed=seed) / 2)


def indices(*values):
    return np.array(values, np.int32)


X, Y, IMAGE = random(2, 3, 4), random(3, 1, seed=1), random(1, 4, 7, 6)
POSITIVE, WHOLE = abs(X) + 0.5, np.rint(X)
TRUTHS = np.array([[0, 1, 7, 0]], np.uint8), np.array([[0], [255]], np.uint8)
CODES = (random(4, 6) * 40).astype(np.int8)
SCALES, ZEROS = abs(random(2, 3)) + 0.1, (random(2, 3) * 5).astype(np.int8)
STEPS, STATE, CELL = random(3, 2, 5), random(2, 2, 4, seed=1), random(2, 2, 4, seed=2)


def gates(count, *directions):
    """The weights of a recurrent layer with 5 features and 4 units, and its biases."""
    sizes = *directions, 4 * count
    biases = {"bias": weight(*sizes), "recurrent_bias": weight(*sizes, seed=2)}
    return (weight(*sizes, 5), weight(*sizes, 4)), biases


def _plain_calls():
    for kind in OPERATORS:
        if kind in (webnn.Log, webnn.Sqrt, webnn.ReduceLogSum):
            yield call(kind, POSITIVE)
        elif issubclass(kind, webnn.Unary | webnn.Reduction):
            yield call(kind, X)
        elif issubclass(kind, webnn.Logical):
            yield call(kind, *TRUTHS)
        elif issubclass(kind, webnn.Comparison):
            yield call(kind, WHOLE, np.rint(Y))
        elif issubclass(kind, webnn.Binary):
            yield call(kind, POSITIVE, Y)
        elif issubclass(kind, webnn.Pool2d):
            yield call(kind, IMAGE, (3, 2), strides=(2, 1), layout="nhwc")
            yield call(kind, IMAGE)


CALLS = [
    *_plain_calls(),
    call(webnn.Linear, X, 2.0, -1.0),
    call(webnn.Clamp, X, max_value=0.5),
    call(webnn.HardSigmoid, X, 0.7, 0.1),
    call(webnn.Cast, X * 9, INT32),
    call(webnn.Cast, X, FLOAT16),
    call(webnn.IsNaN, np.array([1, np.nan, np.inf], np.float32)),
    call(webnn.IsInfinite, np.array([1, -np.inf, np.inf], np.float32)),
    call(webnn.LogicalNot, TRUTHS[0]),
    call(webnn.Prelu, Y, X),
    call(webnn.Where, TRUTHS[0], X, Y),
    call(webnn.ReduceSumSquare, X, ()),
    call(webnn.ReduceMax, X, (2, 0), True),
    call(webnn.ArgMax, X, 1),
    call(webnn.ArgMin, X, 2, True),
    call(webnn.CumulativeSum, X, 1, True, True),
    call(webnn.Softmax, X, 1),
    call(webnn.Reshape, X, (6, 4)),
    call(webnn.Transpose, X),
    call(webnn.Expand, Y, (2, 3, 4)),
    call(webnn.Tile, X, (2, 1, 3)),
    call(webnn.Concat, X, POSITIVE, axis=1),
    call(webnn.Split, X, (1, 3), 2),
    call(webnn.Slice, X, (1, 0, 0), (1, 3, 4), (1, 2, 3)),
    call(webnn.Reverse, X),
    call(webnn.Pad, X, (0, 1, 2), (1, 0, 0), value=3.0),
    call(webnn.Pad, X, (0, 1, 2), (1, 0, 3), "reflection"),
    call(webnn.Triangular, X, False, -1),
    call(webnn.Gather, X, indices([0, -1], [9, -9]), 1),
    call(webnn.GatherND, X, indices([0, -1], [9, -9])),
    call(webnn.GatherElements, X[0], Fixed(indices([0, -1], [3, 2], [1, 1])), 1),
    call(webnn.ScatterND, X, indices([0, -1], [9, -9]), random(2, 4)),
    call(webnn.ScatterElements, X[0], Fixed(indices([0], [-1], [2])), Y, 1),
    call(webnn.Matmul, X, weight(4, 5)),
    call(webnn.Gemm, X[0], weight(5, 3), weight(5), 2.0, -1.0, True, True),
    call(webnn.BatchNormalization, X, weight(4), Fixed(POSITIVE[0, 0]), bias=weight(4), axis=2),
    call(webnn.InstanceNormalization, IMAGE, weight(6), layout="nhwc"),
    call(webnn.LayerNormalization, X, weight(4, 2), weight(4, 2, seed=2), (2, 0)),
    call(webnn.LayerNormalization, X, bias=weight(3, 4)),
    call(webnn.Conv2d, IMAGE, weight(6, 2, 3, 2), weight(6), (0, 1, 2, 0), (2, 1), (1, 2), 2),
    call(webnn.Conv2d, IMAGE, weight(2, 3, 6, 5), input_layout="nhwc", filter_layout="hwio"),
    call(
        webnn.ConvTranspose2d,
        IMAGE,
        weight(3, 2, 5, 6),
        weight(5),
        strides=(2, 1),
        input_layout="nhwc",
        filter_layout="hwoi",
    ),
    call(webnn.Resample2d, IMAGE, scales=(2.0, 3.0)),
    call(webnn.Resample2d, IMAGE, "linear", sizes=(5, 9), axes=(1, 2)),
    call(webnn.QuantizeLinear, random(4, 6), Fixed(SCALES[:1, :1]), Fixed([[9]], UINT8)),
    call(webnn.QuantizeLinear, random(2, 3), Fixed(SCALES[:1]), Fixed(ZEROS[:1], INT8)),
    call(webnn.DequantizeLinear, CODES, Fixed(SCALES), Fixed(ZEROS)),
    call(webnn.Gru, STEPS, *gates(3, 1)[0], 3, 4, direction="backward", layout="rzn"),
    call(
        webnn.Gru,
        STEPS,
        *gates(3, 2)[0],
        3,
        4,
        **gates(3, 2)[1],
        initial_hidden_state=STATE,
        reset_after=False,
        return_sequence=True,
        direction="both",
    ),
    call(
        webnn.GruCell,
        STEPS[0],
        *gates(3)[0],
        STATE[0],
        4,
        **gates(3)[1],
        activations=("tanh", "relu"),
    ),
    call(webnn.Lstm, STEPS, *gates(4, 1)[0], 3, 4, **gates(4, 1)[1], layout="ifgo"),
    call(
        webnn.Lstm,
        STEPS,
        *gates(4, 2)[0],
        3,
        4,
        **gates(4, 2)[1],
        peephole_weight=weight(2, 12),
        initial_cell_state=CELL,
        return_sequence=True,
        direction="both",
    ),
    call(webnn.LstmCell, STEPS[0], *gates(4)[0], STATE[0], CELL[0], 4, **gates(4)[1]),
]
