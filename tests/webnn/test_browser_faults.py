"""Each fault of Chromium that the compiler steers around, as written and adapted."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

import pycomp
from pycomp.dialects import webnn
from pycomp.dialects.core import INT8, INT32, UINT4, UINT8
from pycomp.dialects.onnx.interpreter import interpret
from tests.webnn.graphs import adapted, graph, random, write

INF = np.inf


class Fault(NamedTuple):
    build: Callable
    inputs: list[np.ndarray]
    expected: Callable


def floats(*values):
    return np.array(values, np.float32)


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def pooled(x, combine, window, padding=0, stride=1, dilation=1):
    """`combine` ignores NaN, which stands for the padding."""
    x = np.pad(x, [(0, 0), (0, 0), (padding,) * 2, (padding,) * 2], constant_values=np.nan)
    reach = (window - 1) * dilation + 1
    windows = np.lib.stride_tricks.sliding_window_view(x, (reach, reach), (2, 3))
    return combine(windows[:, :, ::stride, ::stride, ::dilation, ::dilation], axis=(4, 5))


def transposed_convolution(groups=1, dilation=1, padding=0, extra=0, stride=2):
    filter, bias = random(4, 3, 3, 3, seed=1), random(3 * groups, seed=2)

    def expected(x):
        size = 4 * stride + 2 * dilation + 1 + extra
        y = np.zeros((1, 3 * groups, size, size))
        for channel, row, column in np.ndindex(4, 3, 3):
            first = channel // (4 // groups) * 3
            spots = y[0, first : first + 3, row * dilation :: stride, column * dilation :: stride]
            spots[:, :5, :5] += filter[channel, :, row, column, None, None] * x[0, channel]
        return y[:, :, padding : size - padding, padding : size - padding] + bias[:, None, None]

    def build(emit, x):
        op = webnn.ConvTranspose2d(
            x, emit.constant(filter), emit.constant(bias), (padding,) * 4, (stride,) * 2,
            (dilation,) * 2, groups, output_padding=(extra,) * 2,
        )  # fmt: skip
        return emit(op)

    return Fault(build, [random(1, 4, 5, 5)], expected)


def quantized(emit, kind, x, scale, zero_point, dtype=UINT8):
    ones = [1] * len(x.type.get_shape())
    scale, zero_point = np.full(ones, scale, np.float32), np.full(ones, zero_point)
    return emit(kind(x, emit.constant(scale), emit.constant(zero_point, dtype)))


def arithmetic_on_a_view(emit, x):
    shared = emit(webnn.ArgMax(x, 1, keep_dimensions=True))
    raised = emit(webnn.Max(emit.reshape(shared, [4, 1, 1]), emit.constant(1, INT32)))
    shifted = emit(webnn.Add(emit.reshape(shared, [1, 4]), emit.constant([-5], INT32)))
    return [raised, emit(webnn.Min(shifted, shifted))]


def requantized_maximum(emit, x):
    peak = emit(webnn.ReduceMax(quantized(emit, webnn.DequantizeLinear, x, 0.5, 3), (1,)))
    return quantized(emit, webnn.QuantizeLinear, peak, 2, 3)


def there_and_back(emit, x):
    middle = emit.transpose(x, [1, 0])
    emit(webnn.Abs(middle))
    return emit.transpose(middle, [1, 0])


def scattered(x, indices, updates):
    np.put_along_axis(x := x.copy(), indices, updates, 1)
    return x


def uint4_weight(emit, x):
    codes, zero_point = emit.constant([0, 7, 8, 15], UINT4), emit.constant([9], UINT4)
    weight = emit(webnn.DequantizeLinear(codes, emit.constant(floats(0.5)), zero_point))
    return emit.add(x, weight)


IMAGE = random(1, 2, 6, 6)
INDICES = np.array([[2, -3], [0, -1]], np.int32)
BYTES = np.array([[200, 7, 90], [3, 255, 128]], np.uint8)
NEAR_TIES = np.nextafter((np.arange(100, dtype=np.float32) + 0.5) * np.float32(0.1), np.float32(0))
SEVEN_AXES = random(2, 3, 2, 3, 2, 3, 2)

FAULTS = {
    "softmax between inverse transposes": Fault(
        lambda emit, x: emit.transpose(
            emit(webnn.Softmax(emit.transpose(emit(webnn.Relu(x)), [0, 2, 3, 1]), 3)), [0, 3, 1, 2]
        ),
        [IMAGE],
        lambda x: softmax(np.maximum(x, 0), 1),
    ),
    "a transpose times itself": Fault(
        lambda emit, x: emit(webnn.Matmul(t := emit.transpose(x, [2, 0, 3, 1]), t)),
        [random(4, 4, 2, 4)],
        lambda x: (t := x.transpose(2, 0, 3, 1)) @ t,
    ),
    "integer arithmetic on a view of a shared value": Fault(
        arithmetic_on_a_view,
        [random(4, 3)],
        lambda x: [x.argmax(1).reshape(4, 1, 1).clip(1), x.argmax(1)[None] - 5],
    ),
    "the minimum of a product with zero and a constant": Fault(
        lambda emit, x: emit(webnn.Min(emit.mul(x, 0), emit.constant(floats(-1, 2)[None]))),
        [random(3, 2)],
        lambda x: np.minimum(x * 0, [-1, 2]),
    ),
    "one value as two outputs": Fault(
        lambda emit, x: [emit(webnn.Abs(x))] * 2, [IMAGE], lambda x: [abs(x), abs(x)]
    ),
    "an input and a constant as outputs": Fault(
        lambda emit, x: [x, emit.constant(floats(1, 2))], [IMAGE], lambda x: [x, floats(1, 2)]
    ),
    "an input transposed there and back": Fault(there_and_back, [random(2, 3)], lambda x: x),
    "a maximum between dequantize and quantize": Fault(
        requantized_maximum, [BYTES], lambda x: np.round((x.max(1) - 3.0) / 4) + 3
    ),
    "quantizing next to ties": Fault(
        lambda emit, x: quantized(emit, webnn.QuantizeLinear, x, 0.1, 0, INT8),
        [NEAR_TIES],
        lambda x: np.round(x / np.float32(0.1)),
    ),
    "a one-element bound first": Fault(
        lambda emit, x: emit(
            webnn.Max(emit.constant(floats([1])), emit(webnn.Mul(x, emit.like(0, x))))
        ),
        [random(2, 3)],
        np.ones_like,
    ),
    "an average over padding": Fault(
        lambda emit, x: emit(webnn.AveragePool2d(x, (3, 3), (1, 1, 1, 1), (2, 2))),
        [IMAGE],
        lambda x: pooled(x, np.nanmean, 3, padding=1, stride=2),
    ),
    "an average rounded up": Fault(
        lambda emit, x: emit(
            webnn.AveragePool2d(x, (3, 3), (1, 1, 1, 1), (2, 2), output_shape_rounding="ceil")
        ),
        [IMAGE],
        lambda x: pooled(
            np.pad(x, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=np.nan), np.nanmean, 3, 1, 2
        ),
    ),
    "a padded maximum of -inf": Fault(
        lambda emit, x: emit(webnn.MaxPool2d(x, (3, 3), (1, 1, 1, 1), (2, 2))),
        [np.full_like(IMAGE, -INF)],
        lambda x: pooled(x, np.nanmax, 3, padding=1, stride=2),
    ),
    "a padded L2 pool": Fault(
        lambda emit, x: emit(webnn.L2Pool2d(x, (3, 3), (1, 1, 1, 1))),
        [IMAGE],
        lambda x: np.sqrt(pooled(x * x, np.nansum, 3, padding=1)),
    ),
    "a dilated maximum": Fault(
        lambda emit, x: emit(webnn.MaxPool2d(x, (2, 2), dilations=(2, 2))),
        [IMAGE],
        lambda x: pooled(x, np.nanmax, 2, dilation=2),
    ),
    "a dilated average": Fault(
        lambda emit, x: emit(webnn.AveragePool2d(x, (2, 2), (1, 1, 1, 1), (2, 2), (3, 3))),
        [IMAGE],
        lambda x: pooled(x, np.nanmean, 2, padding=1, stride=2, dilation=3),
    ),
    "a stride beyond the image": Fault(
        lambda emit, x: emit(webnn.MaxPool2d(x, (2, 2), strides=(7, 7))),
        [IMAGE],
        lambda x: pooled(x, np.nanmax, 2, stride=7),
    ),
    "a dilation beyond the image": Fault(
        lambda emit, x: emit(
            webnn.Conv2d(x, emit.like(np.ones((1, 2, 1, 1)), x), dilations=(9, 9))
        ),
        [IMAGE],
        lambda x: x.sum(1, keepdims=True),
    ),
    "a stride beyond a transposed convolution": Fault(
        lambda emit, x: emit(webnn.ConvTranspose2d(x, x, strides=(3, 3))),
        [random(1, 1, 1, 1)],
        np.square,
    ),
    "softplus of large numbers": Fault(
        lambda emit, x: emit(webnn.Softplus(x)),
        [floats(-3, 0, 100, 1e4)],
        lambda x: np.logaddexp(x, 0),
    ),
    "log-sum-exp of large numbers": Fault(
        lambda emit, x: emit(webnn.ReduceLogSumExp(x, (1,))),
        [floats([100, 200], [-INF, -INF], [0, 1])],
        lambda x: np.logaddexp(*x.T),
    ),
    "the logarithm of infinity": Fault(
        lambda emit, x: [emit(webnn.Log(x)), emit(webnn.ReduceLogSum(x, ()))],
        [floats(INF, np.nan, 2)],
        lambda x: [np.log(x)] * 2,
    ),
    "a triangle of infinities": Fault(
        lambda emit, x: emit(webnn.Triangular(x, diagonal=1)),
        [np.full((3, 4), -INF, np.float32)],
        lambda x: np.triu(x, 1),
    ),
    "the ceiling of an exact root": Fault(
        lambda emit, x: emit(webnn.Ceil(emit(webnn.Sqrt(x)))),
        [np.arange(200, dtype=np.float32) ** 2],
        np.sqrt,
    ),
    "the floor of an exact mean": Fault(
        lambda emit, x: emit(webnn.Floor(emit(webnn.ReduceMean(x)))),
        [np.ones(41, np.float32)],
        np.mean,
    ),
    "edge padding": Fault(
        lambda emit, x: emit(webnn.Pad(x, (1, 2), (0, 3), "edge")),
        [random(2, 3)],
        lambda x: np.pad(x, [(1, 0), (2, 3)], "edge"),
    ),
    "a padded transposed convolution": transposed_convolution(padding=1, extra=1),
    "a grouped transposed convolution": transposed_convolution(groups=2, padding=1, extra=1),
    "a dilated transposed convolution": transposed_convolution(dilation=2),
    "an extended transposed convolution": transposed_convolution(padding=2, extra=3, stride=4),
    "gathering elements by run-time indices": Fault(
        lambda emit, x, indices: emit(webnn.GatherElements(x, indices, 1)),
        [random(2, 3), INDICES],
        lambda x, indices: np.take_along_axis(x, indices, 1),
    ),
    "scattering elements by run-time indices": Fault(
        lambda emit, *operands: emit(webnn.ScatterElements(*operands, 1)),
        [random(2, 3), INDICES, random(2, 2, seed=1)],
        scattered,
    ),
    "arithmetic on bytes": Fault(lambda emit, x: emit.add(x, x), [BYTES], lambda x: x + x),
    "choosing between bytes": Fault(
        lambda emit, x: emit.where(emit.binary(webnn.Greater, x, 100), x, 1),
        [BYTES],
        lambda x: np.where(x > 100, x, 1),
    ),
    "an unused quotient by zero": Fault(
        lambda emit, x: emit.where(
            emit.binary(webnn.NotEqual, x, 0), emit.div(emit.like(12, x), x), 7
        ),
        [INDICES],
        lambda x: np.array([[6, -4], [7, -12]]),
    ),
    "clamping integers": Fault(
        lambda emit, x: emit(webnn.Clamp(x, -2, 1)), [INDICES], lambda x: x.clip(-2, 1)
    ),
    "prelu of integers": Fault(
        lambda emit, x: emit(webnn.Prelu(x, emit.constant([2, 3], INT32))),
        [INDICES],
        lambda x: np.where(x < 0, x * [2, 3], x),
    ),
    "concatenating seven axes": Fault(
        lambda emit, x: emit.concat([x, x], 3), [SEVEN_AXES], lambda x: np.concatenate([x, x], 3)
    ),
    "reducing seven axes": Fault(
        lambda emit, x: emit(webnn.ReduceSum(x, (1, 3, 4))),
        [SEVEN_AXES],
        lambda x: x.sum((1, 3, 4)),
    ),
    "transposing seven axes": Fault(
        lambda emit, x: [emit(webnn.Transpose(x)), emit.transpose(x, [4, 5, 0, 1, 6, 2, 3])],
        [SEVEN_AXES],
        lambda x: [x.T, x.transpose(4, 5, 0, 1, 6, 2, 3)],
    ),
    "broadcasting seven axes": Fault(
        lambda emit, x, y, z: emit.div(emit.add(x, y), z),
        [SEVEN_AXES, random(2, 1, 2, 1, 2, 1, 2), random(3, 2)],
        lambda x, y, z: (x + y) / z,
    ),
    "slicing and padding seven axes": Fault(
        lambda emit, x: emit(
            webnn.Pad(
                emit(webnn.Slice(x, (0,) * 7, SEVEN_AXES.shape, (1, 1, 1, 2, 1, 1, 1))),
                (1, 0, 0, 0, 0, 0, 0),
                (0, 0, 0, 0, 0, 2, 0),
            )
        ),
        [SEVEN_AXES],
        lambda x: np.pad(x[:, :, :, ::2], [(1, 0), *[(0, 0)] * 4, (0, 2), (0, 0)]),
    ),
    "normalizing seven axes": Fault(
        lambda emit, x: [emit(webnn.Softmax(x, 3)), emit(webnn.LayerNormalization(x, axes=(5, 1)))],
        [SEVEN_AXES],
        lambda x: [
            softmax(x, 3),
            (x - x.mean((1, 5), keepdims=True)) / np.sqrt(x.var((1, 5), keepdims=True) + 1e-5),
        ],
    ),
    "multiplying matrices of seven axes": Fault(
        lambda emit, a, b: emit(webnn.Matmul(a, b)), [SEVEN_AXES, random(3, 1, 2, 4)], np.matmul
    ),
}


def assert_right(fault, results):
    expected = fault.expected(*fault.inputs)
    for got, want in zip(
        results, expected if isinstance(expected, list) else [expected], strict=True
    ):
        assert got.shape == want.shape
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_the_adapted_graph_is_right(fault, site, tmp_path):
    write(adapted(graph(fault.build, *fault.inputs)), tmp_path)
    assert_right(fault, site.run(tmp_path, *fault.inputs))


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_the_graph_as_written_is_not(fault, site, tmp_path):
    from playwright.sync_api import Error

    write(graph(fault.build, *fault.inputs), tmp_path)
    with pytest.raises((AssertionError, Error)) as failure:
        assert_right(fault, site.run(tmp_path, *fault.inputs))
        pytest.skip("this browser does not have the fault")
    if "crashed" in str(failure.value):
        site.reopen()


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_the_raised_graph_is_right(fault):
    module = graph(fault.build, *fault.inputs)
    pycomp.run_passes(module, "webnn-to-onnx")
    assert_right(fault, interpret(module, fault.inputs))


@pytest.mark.parametrize("name", FAULTS)
def test_the_last_pass_alone_mends_what_another_pass_may_emit(name, site, tmp_path):
    fault, module = FAULTS[name], graph(FAULTS[name].build, *FAULTS[name].inputs)
    pycomp.run_passes(module, "avoid-browser-faults,materialize-constants{dialect=webnn}")
    write(module, tmp_path)
    assert_right(fault, site.run(tmp_path, *fault.inputs))


@pytest.mark.parametrize("name", [name for name in FAULTS if "exact" in name])
def test_the_pipeline_makes_a_webnn_graph_exact_before_a_step(name, site, tmp_path):
    fault, module = FAULTS[name], graph(FAULTS[name].build, *FAULTS[name].inputs)
    pycomp.run_passes(module, "onnx-to-webnn")
    write(module, tmp_path)
    assert_right(fault, site.run(tmp_path, *fault.inputs))


def test_uint4_weights_become_int4(site, tmp_path):
    module = adapted(graph(uint4_weight, floats(1)))
    write(module, tmp_path)
    assert "ui4" not in str(module)
    assert site.run(tmp_path, floats(1))[0].tolist() == [-3.5, 0, 0.5, 4]
