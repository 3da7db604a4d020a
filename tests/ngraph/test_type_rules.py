"""Each op's type rule against OpenVINO's own, which runs when it reads a file."""

import numpy as np
import pytest

from pycomp.dialects import ngraph as ng
from pycomp.dialects.core import BOOL, FLOAT16, FLOAT32, INT32, INT64, is_static, symbol
from pycomp.dialects.ngraph.binary import Binary, Bitwise, Logical
from pycomp.dialects.ngraph.reduction import LogicalReduction, Reduction
from pycomp.dialects.ngraph.unary import Unary
from tests.ngraph.layers import CORE, Graph, disagreements, write

WINDOW = {"strides": (2, 1), "dilations": (1, 2), "pads_begin": (1, 0), "pads_end": (1, 2)}
LAYERS = [op for op in ng.DIALECT.operations if issubclass(op, ng.Layer)]


def indices(g, *sizes):
    return g.input(*sizes, dtype=INT64)


def recurrent(g, n, kind, states, gates, activations, **more):
    return kind(
        g.input(n, 5, 3),
        *(g.input(n, 2, 4) for _ in range(states)),
        g.input(n, dtype=INT32),
        *(g.floats(np.ones((2, gates * 4, *rest))) for rest in ([3], [4], [])),
        hidden_size=4,
        direction="bidirectional",
        activations=("tanh",) * activations,
        **more,
    )


def branches(g, n):
    x, then, otherwise = g.input(n, 3), Graph(), Graph()
    regions = then.region([then(ng.Abs(x))]), otherwise.region([x])
    return ng.If(g.input(dtype=BOOL), *regions)


def loop(g, n):
    body = Graph()
    _, x = indices(body), body.input(n, 3)
    row = body(ng.Unsqueeze(x, body.const([0])))
    region = body.region([body.const(True), body(ng.Abs(x)), row])
    return ng.Loop(indices(g), g.const(True), [g.input(n, 3)], region)


def variable(g, n):
    """OpenVINO takes neither ReadValue nor Assign alone."""
    held = g(ng.ReadValue(g.input(n, 3), "v", FLOAT32, (n, 3)))
    g(ng.Assign(g(ng.Abs(held)), "v"))
    return ng.Abs(held)


SAMPLES = {
    ng.ReadValue: variable,
    ng.Assign: variable,
    ng.Convert: lambda g, n: ng.Convert(g.input(n), FLOAT16),
    ng.FakeQuantize: lambda g, n: ng.FakeQuantize(g.input(n), *map(g.floats, [0, 1, 0, 1]), 256),
    ng.Round: lambda g, n: ng.Round(g.input(n), "half_to_even"),
    ng.Clamp: lambda g, n: ng.Clamp(g.input(n), -np.inf, 6.0),
    ng.Elu: lambda g, n: ng.Elu(g.input(n), 0.5),
    ng.Gelu: lambda g, n: ng.Gelu(g.input(n), "TANH"),
    ng.PReLU: lambda g, n: ng.PReLU(g.input(n, 3), g.input(1, 3)),
    ng.LogicalNot: lambda g, n: ng.LogicalNot(g.input(n, dtype=BOOL)),
    ng.BitwiseNot: lambda g, n: ng.BitwiseNot(indices(g, n)),
    ng.Select: lambda g, n: ng.Select(g.input(n, 1, dtype=BOOL), g.input(3), g.input(2, 1, 1)),
    ng.ShapeOf: lambda g, n: ng.ShapeOf(g.input(n, 3)),
    ng.RandomUniform: lambda g, n: ng.RandomUniform(
        g.const([2, 3]), g.floats(0), g.floats(1), FLOAT32, 0, 1
    ),
    ng.Range: lambda g, n: ng.Range(*map(g.const, [9, 2, -3]), INT32),
    ng.Reshape: lambda g, n: ng.Reshape(g.input(n, 3, 4), g.const([0, -1, 2]), True),
    ng.Squeeze: lambda g, n: ng.Squeeze(g.input(1, n, 1), g.const([-1])),
    ng.Unsqueeze: lambda g, n: ng.Unsqueeze(g.input(n, 3), g.const([-1, 1])),
    ng.Transpose: lambda g, n: ng.Transpose(g.input(n, 3, 4), g.const([2, 0, 1])),
    ng.Broadcast: lambda g, n: ng.Broadcast(g.input(n, 1), g.const([2, 1, 3])),
    ng.Tile: lambda g, n: ng.Tile(g.input(n, 3), g.const([2, 1, 3])),
    ng.Concat: lambda g, n: ng.Concat([g.input(n, 3), g.input(n, 4)], -1),
    ng.VariadicSplit: lambda g, n: ng.VariadicSplit(g.input(n, 7), g.const(1), g.const([2, -1])),
    ng.Slice: lambda g, n: ng.Slice(g.input(n, 9), *map(g.const, [[-2], [-99], [-3], [1]])),
    ng.Pad: lambda g, n: ng.Pad(g.input(n, 5), g.const([1, -2]), g.const([0, 4]), g.floats(1)),
    ng.DepthToSpace: lambda g, n: ng.DepthToSpace(g.input(1, 8, n, 3), 2, "depth_first"),
    ng.SpaceToDepth: lambda g, n: ng.SpaceToDepth(g.input(n, 3, 4, 6), 2, "blocks_first"),
    ng.Gather: lambda g, n: ng.Gather(g.input(2, 5, 3), indices(g, 2, n), g.const(1), 1),
    ng.GatherElements: lambda g, n: ng.GatherElements(g.input(2, 5), indices(g, 2, n), 1),
    ng.GatherND: lambda g, n: ng.GatherND(g.input(2, 5, 3), indices(g, 2, n, 1), 1),
    ng.ScatterElementsUpdate: lambda g, n: ng.ScatterElementsUpdate(
        g.input(n, 5), indices(g, 1, 2), g.input(1, 2), g.const(1), "sum"
    ),
    ng.ScatterNDUpdate: lambda g, n: ng.ScatterNDUpdate(
        g.input(n, 5), indices(g, 2, 1), g.input(2, 5), "max"
    ),
    ng.OneHot: lambda g, n: ng.OneHot(
        indices(g, n, 2), g.const(5), g.floats(1), g.floats(0), -2, "normalize"
    ),
    ng.TopK: lambda g, n: ng.TopK(g.input(n, 5), g.const(2), -1, "min"),
    ng.NonZero: lambda g, n: ng.NonZero(g.input(n, 5)),
    ng.Unique: lambda g, n: ng.Unique(g.input(n, 5), g.const(1)),
    ng.CumSum: lambda g, n: ng.CumSum(g.input(n, 5), g.const(1), reverse=True),
    ng.SoftMax: lambda g, n: ng.SoftMax(g.input(n, 5), -1),
    ng.LogSoftmax: lambda g, n: ng.LogSoftmax(g.input(n, 5), 0),
    ng.MVN: lambda g, n: ng.MVN(g.input(n, 5), g.const([1]), 1e-5),
    ng.GroupNormalization: lambda g, n: ng.GroupNormalization(
        g.input(n, 6, 2), g.input(6), g.input(6), 3, 1e-5
    ),
    ng.LRN: lambda g, n: ng.LRN(g.input(n, 6, 2, 2), g.const([1]), 0.1, 0.75, 1.0, 3),
    ng.MatMul: lambda g, n: ng.MatMul(g.input(2, 3, n), g.input(5, 3), True, True),
    ng.ScaledDotProductAttention: lambda g, n: ng.ScaledDotProductAttention(
        g.input(2, n, 4), g.input(2, 5, 4), g.input(2, 5, 3), g.input(1, 5), g.floats(0.5)
    ),
    ng.DFT: lambda g, n: ng.DFT(g.input(n, 5, 2), g.const([1])),
    ng.IDFT: lambda g, n: ng.IDFT(g.input(n, 5, 2), g.const([1])),
    ng.Convolution: lambda g, n: ng.Convolution(g.input(1, 3, n, 9), g.input(4, 3, 3, 2), **WINDOW),
    ng.GroupConvolution: lambda g, n: ng.GroupConvolution(
        g.input(1, 6, n, 9), g.input(2, 4, 3, 3, 2), auto_pad="same_lower", **WINDOW
    ),
    ng.ConvolutionBackpropData: lambda g, n: ng.ConvolutionBackpropData(
        g.input(1, 3, n, 9), g.input(3, 4, 3, 2), output_padding=(1, 0), **WINDOW
    ),
    ng.GroupConvolutionBackpropData: lambda g, n: ng.GroupConvolutionBackpropData(
        g.input(1, 6, n, 9), g.input(2, 3, 4, 3, 2), output_padding=(0, 0), **WINDOW
    ),
    ng.DeformableConvolution: lambda g, n: ng.DeformableConvolution(
        g.input(n, 3, 7, 9), g.input(n, 12, 4, 9), g.input(4, 3, 3, 2), **WINDOW
    ),
    ng.MaxPool: lambda g, n: ng.MaxPool(
        g.input(1, 3, n, 9), kernel=(2, 3), rounding_type="ceil_torch", **WINDOW
    ),
    ng.AvgPool: lambda g, n: ng.AvgPool(
        g.input(1, 3, n, 9), kernel=(2, 3), exclude_pad=True, **WINDOW
    ),
    ng.Interpolate: lambda g, n: ng.Interpolate(
        g.input(1, 3, n, 9), g.floats([0.6, 1.5]), g.const([2, 3]), "cubic", "scales"
    ),
    ng.GridSample: lambda g, n: ng.GridSample(
        g.input(1, 3, 4, 5), g.input(1, n, 6, 2), False, "bilinear", "zeros"
    ),
    ng.ROIAlign: lambda g, n: ng.ROIAlign(
        g.input(1, 3, 9, 9), g.input(n, 4), indices(g, n), 2, 3, 0, 1.0, "avg", "asymmetric"
    ),
    ng.NonMaxSuppression: lambda g, n: ng.NonMaxSuppression(
        g.input(1, n, 4), g.input(1, 2, n), g.const(3), g.floats(0.5), g.floats(0), "corner"
    ),
    ng.LSTMSequence: lambda g, n: recurrent(g, n, ng.LSTMSequence, 2, 4, 3),
    ng.GRUSequence: lambda g, n: recurrent(g, n, ng.GRUSequence, 1, 3, 2, linear_before_reset=0),
    ng.RNNSequence: lambda g, n: recurrent(g, n, ng.RNNSequence, 1, 1, 1),
    ng.If: branches,
    ng.Loop: loop,
}


def sample(kind, g, n):
    if kind in SAMPLES:
        return SAMPLES[kind](g, n)
    logical = issubclass(kind, Logical | LogicalReduction)
    typed = {"dtype": BOOL} if logical else {"dtype": INT32} if issubclass(kind, Bitwise) else {}
    if issubclass(kind, Binary):
        return kind(g.input(n, 1, **typed), g.input(2, 1, 3, **typed))
    if issubclass(kind, Reduction):
        return kind(g.input(2, n, 3, **typed), g.const([0, -1]), False)
    assert issubclass(kind, Unary)
    return kind(g.input(n, 3))


@pytest.mark.parametrize("size", [7, symbol("n")], ids=["static", "dynamic"])
@pytest.mark.parametrize("kind", [k for k in LAYERS if k is not ng.Const], ids=lambda k: k.__name__)
def test_openvino_infers_the_same_types(kind, size, tmp_path):
    g = Graph()
    results = g.results(sample(kind, g, size))
    write(g.module(results), tmp_path)
    assert not disagreements(tmp_path / "model.xml")
    for ours, theirs in zip(results, CORE.read_model(tmp_path / "model.xml").outputs, strict=True):
        assert is_static(ours) or not theirs.get_partial_shape().is_static
