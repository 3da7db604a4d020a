"""Quantized models stay small, and get integer kernels where those are safe or asked for."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from pycomp.compiler import api
from tests.ngraph.layers import CORE, EXACT
from tests.support import assert_matches, compiled, feeds, model, node, random

RANDOM = np.random.default_rng(0)


def weights(most, *shape):
    return RANDOM.integers(-most, most + 1, shape).astype(np.int8)


def dynamic_product(w, x="float[2,5,96]"):
    body = """n = Neg(x) q, s, z = DynamicQuantizeLinear(n) i = MatMulInteger(q, w, z)
              f = Cast<to=1>(i) y = Mul(f, s)"""
    return model(body, x=x, w=w)


def quantized_convolution(w, zero_point):
    body = """q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, s, z)
              f = DequantizeLinear<axis=0>(w, t) y = Conv<pads=[1,1,1,1]>(d, f)"""
    return model(body, x="float[1,32,6,6]", s=0.02, z=zero_point, w=w, t=abs(random(len(w))) / 99)


def uses_integer_kernels(module, folder):
    api.write(module, folder, stem="model")
    layers = CORE.compile_model(folder / "model.xml", "CPU", EXACT).get_runtime_model().get_ops()
    return any(
        layer.get_input_element_type(0).is_integral()
        for layer in layers
        if layer.rt_info["layerType"].astype(str) in ("Convolution", "FullyConnected")
    )


@pytest.mark.parametrize("factor", [1, 0])
def test_a_dynamic_grid_without_ties_needs_no_exact_quotient(factor, tmp_path):
    body = """n = LayerNormalization(x, g) q, s, z = DynamicQuantizeLinear(n)
              i = MatMulInteger(q, w, z) f = Cast<to=1>(i) y = Mul(f, s)"""
    proto = model(body, x="float[2,5,96]", g=random(96) * factor, w=weights(64, 96, 64))
    expected = ReferenceEvaluator(proto).run(None, feeds(proto))
    module = assert_matches(proto, "ngraph", expected=expected, tolerance=1e-6)
    assert sum(op.name in ("ngraph.Divide", "ngraph.Power") for op in module.walk()) == 1
    assert uses_integer_kernels(module, tmp_path)


@pytest.mark.parametrize(("most", "is_safe"), [(64, True), (127, False)])
def test_a_product_gets_integer_kernels_only_if_they_cannot_saturate(most, is_safe, tmp_path):
    proto = dynamic_product(weights(most, 96, 64))
    expected = ReferenceEvaluator(proto).run(None, feeds(proto))  # onnxruntime itself saturates
    module = assert_matches(proto, "ngraph", expected=expected, tolerance=1e-6)
    assert uses_integer_kernels(module, tmp_path) == is_safe


def test_an_integer_product_takes_any_number_of_rows():
    proto = dynamic_product(weights(64, 96, 64), "float[n,h,96]")
    assert_matches(proto, "ngraph", sizes=[{"n": 1, "h": 3}, {"n": 2, "h": 17}], tolerance=1e-6)


@pytest.mark.parametrize(
    ("most", "zero_point", "is_safe"),
    [
        (64, np.uint8(121), True),
        (127, np.uint8(121), False),
        (64, np.int8(0), False),
        (64, np.int8(-128), True),
        (64, np.int8(-7), True),
        (127, np.int8(-7), False),
    ],
)
def test_a_convolution_gets_them_only_if_they_cannot_saturate(most, zero_point, is_safe, tmp_path):
    module = assert_matches(
        quantized_convolution(weights(most, 32, 32, 3, 3), zero_point), "ngraph"
    )
    assert uses_integer_kernels(module, tmp_path) == is_safe


@pytest.mark.parametrize(
    "proto",
    [
        dynamic_product(weights(127, 96, 64)),
        quantized_convolution(weights(127, 32, 32, 3, 3), np.uint8(0)),
    ],
    ids=["product", "convolution"],
)
def test_the_int8_option_asks_for_them_anyway(proto, tmp_path):
    assert uses_integer_kernels(compiled(proto, "onnx-to-ngraph", int8=True), tmp_path)


def test_four_bit_weights_stay_packed(tmp_path):
    packed, scales = RANDOM.integers(0, 256, (128, 4, 16), np.uint8), abs(random(128 * 4))
    proto = node(
        "com.microsoft.MatMulNBits",
        "float[3,128]",
        packed,
        scales,
        K=128,
        N=128,
        bits=4,
        block_size=32,
    )
    api.write(assert_matches(proto, "ngraph"), tmp_path, stem="model")
    assert (tmp_path / "model.bin").stat().st_size < packed.nbytes + 3 * scales.nbytes


@pytest.mark.parametrize(
    "proto",
    [
        node("MatMul", "float[2,128]", random(128, 64)),
        node("Conv", "float[1,64,4,4]", random(64, 32, 2, 2), group=2),
        node(
            "LSTM",
            "float[2,1,32]",
            random(1, 128, 32) / 9,
            random(1, 128, 32, seed=1) / 9,
            hidden_size=32,
        ),
    ],
    ids=["product", "convolution", "recurrent"],
)
def test_half_weights_halve_the_file(proto, tmp_path):
    api.write(
        assert_matches(proto, "ngraph", weights="fp16", tolerance=0.01), tmp_path, stem="model"
    )
    assert (tmp_path / "model.bin").stat().st_size < 0.55 * 4 * 128 * 64
