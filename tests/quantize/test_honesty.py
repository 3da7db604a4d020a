"""The reported error is a simulation's. It must be what the real runtime gives."""

import numpy as np
import pytest

from pycomp.passes.quantize.report import report_of
from tests.quantize.models import CASES, case, products, typed
from tests.quantize.trying import INT8, WEIGHTS_4, WEIGHTS_8, drawn, session, tried, weights
from tests.support import compiled, model, random

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
WEIGHTS_ALONE = [
    *("conv", "conv, 1-D", "conv, grouped", "conv, transposed", "rank 3", "odd blocks"),
    *("gemm, factors", "tied table", "float16", "branches of odd sizes"),
]


@pytest.mark.parametrize("target", ["onnx", "ngraph", "ncnn"])
@pytest.mark.parametrize("name", CASES)
def test_weights_and_activations(name, target):
    proto, samples = CASES[name]()
    result = tried(proto, target, samples, **INT8)
    if (name, target) == ("conv, depthwise", "ncnn"):
        assert "nothing to quantize" in result.warnings
    else:
        result.assert_honest()
        assert result.errors[0] < 0.2 or name == "other outputs"


@pytest.mark.parametrize(
    ("target", "options"), [("onnx", WEIGHTS_4), ("ngraph", WEIGHTS_4), ("ncnn", WEIGHTS_8)]
)
@pytest.mark.parametrize("name", WEIGHTS_ALONE)
def test_weights_alone(name, target, options):
    proto, samples = CASES[name]()
    result = tried(proto, target, samples, **options)
    result.assert_honest()
    assert result.errors[0] < 0.3


@pytest.mark.parametrize(("name", "options"), [("conv", INT8), ("tied table", WEIGHTS_4)])
def test_in_the_browser(name, options):
    proto, samples = CASES[name]()
    tried(proto, "webnn", samples, **options).assert_honest()


@pytest.mark.parametrize("name", ["tied table", "odd tied table", "rank 3", "odd sizes", "gemm"])
def test_onnxruntime_does_not_round_what_meets_8_bit_weights(name):
    proto, samples = CASES[name]()
    result = tried(proto, "onnx", samples, **WEIGHTS_8)
    assert result.errors[0] == pytest.approx(result.report.errors["y"], rel=0.01)


@pytest.mark.parametrize(("count", "measured"), [(1, 1), (2, 2), (3, 3), (4, 2), (40, 5)])
def test_any_number_of_samples(count, measured):
    result = tried(products((16, 64))[0], "onnx", drawn(16, 64, count=count), **INT8)
    assert (result.report.samples, result.report.unseen) == (measured, count >= 4)
    result.assert_honest()


def test_calibration_does_not_see_the_samples_that_measure():
    proto, samples = products((16, 64))
    usual = tried(proto, "ngraph", samples, **INT8)
    samples[7] = {"x": samples[7]["x"] * 10}
    surprised = tried(proto, "ngraph", samples, **INT8)
    assert surprised.files == usual.files
    assert surprised.errors[0] > 0.5
    surprised.assert_honest()


def test_samples_without_rows():
    proto = model("y = MatMul(x, w)", x=typed(["n", 64]), w=weights(64, 64))
    samples = [{"x": random(n % 5 * 9, 64, seed=n)} for n in range(16)]
    tried(proto, "onnx", samples, **INT8).assert_honest()


def errors(proto, samples, **options):
    return report_of(compiled(proto, "onnx-to-onnx", calibration=samples, **options)).errors


def test_a_token_that_is_ruled_out_does_not_hide_the_error():
    body, w = "a = MatMul(x, w) y = Add(a, b)", weights(16, 10_001)
    bias = np.zeros(10_001, np.float32)
    plain = errors(*case(body, (2, 16), w=w, b=bias.copy()), **WEIGHTS_4)
    bias[5] = -np.inf
    assert errors(*case(body, (2, 16), w=w, b=bias), **WEIGHTS_4) == pytest.approx(plain, 0.01)
    assert plain["y"] > 0.01


def test_outputs_of_labels_flags_and_varying_sizes():
    body = """a = MatMul(x, w) label = ArgMax<axis=1>(a)
              flags = Greater(a, zero) places = NonZero(flags)"""
    outputs = ["label", "flags", "places"]
    made = case(body, (64, 64), w=weights(64, 64), zero=0.0, outputs=outputs)
    assert all(0 < each < 2 for each in errors(*made, **WEIGHTS_4).values())


def test_infinite_activations_and_weights_stay_in_float():
    body = "l = Log(x) a = MatMul(l, v) b = MatMul(x, w)"
    w = weights(64, 64)
    w[3, 3] = np.inf
    proto, samples = case(body, (16, 64), v=weights(64, 64, seed=1), w=w)
    report = report_of(compiled(proto, "onnx-to-onnx", calibration=samples, **INT8))
    assert [(layer.node, layer.form) for layer in report.layers] == [("a", "int8 weights")]
    assert np.isnan(session(proto.SerializeToString()).run(["a"], samples[0])[0]).all()
    assert report.errors == {"a": 0, "b": 0}


def test_a_normalization_over_an_open_size_takes_no_scale():
    body = "a = MatMul(x, w) n = LayerNormalization(z, one) y = Mul(n, two)"
    proto = model(body, x="float[9,64]", z="float[2,n]", w=weights(64, 64), one=[1.0], two=2.0)
    samples = [each | {"z": random(2, 5, seed=n)} for n, each in enumerate(drawn(9, 64))]
    tried(proto, "onnx", samples, **INT8).assert_honest()
