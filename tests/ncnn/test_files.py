"""The written files: ports, names, sizes, and how they fare where ncnn uses 16 bits."""

import json
import subprocess
import sys

import numpy as np
import pytest

from pycomp.compiler import api
from pycomp.dialects.core.errors import collect_warnings
from tests.support import assert_matches, compiled, model, needs, node, op_names, random


def written(proto, folder, **options):
    with collect_warnings():
        api.write(compiled(proto, "onnx-to-ncnn", **options), folder, stem="model")
    return json.loads((folder / "model.ncnn.io.json").read_text())


def weight_bytes(proto, folder, **options) -> int:
    written(proto, folder, **options)
    return (folder / "model.ncnn.bin").stat().st_size


def test_ports_keep_their_names_and_lose_a_batch_of_one(tmp_path):
    proto = model("y = Gather(image, ids)", image="float[1,3,4,5]", ids="int64[1]", idle="float[2]")
    image, ids, idle = written(proto, tmp_path)["inputs"]
    assert (image["port"], image["shape"], image["dtype"]) == ("image", [3, 4, 5], "float32")
    assert (ids["port"], ids["dtype"]) == ("ids", "int32")
    assert idle["port"] is None


def test_an_input_that_passes_through_has_both_its_names(tmp_path):
    interface = written(model("y = Identity(x)", x="float[3]"), tmp_path)
    assert [port["port"] for port in interface["inputs"] + interface["outputs"]] == ["x", "y"]


def test_a_batch_of_images_is_on_the_batch_axis(tmp_path):
    interface = written(node("Conv", "float[n,3,5,5]", random(4, 3, 3, 3)), tmp_path)
    (fed,), (read,) = interface["inputs"], interface["outputs"]
    assert (fed["shape"], fed["batch_index"]) == (["n", 3, 5, 5], 0)
    assert (read["shape"], read["batch_index"]) == (["n", 4, 3, 3], 0)


def test_names_that_a_param_file_cannot_hold_are_changed_and_stay_apart(tmp_path):
    proto = model("y = Sub(a, b) z = Add(y, c)", a="float[3]", b="float[3]", c="float[3]")
    names = {"a": "my\ninput", "b": "my_input", "c": "é" * 200}
    for info in proto.graph.input:
        info.name = names[info.name]
    for each in proto.graph.node:
        each.name = f"the {each.op_type}"
        each.input[:] = [names.get(name, name) for name in each.input]
    ports = [port["port"] for port in written(proto, tmp_path)["inputs"]]
    assert ports == ["my_input_1", "my_input", "é" * 127]
    assert_matches(proto, "ncnn")


def test_infinite_scalars_are_not_lost_in_the_param_file():
    assert_matches(
        model("a = Add(x, low) b = Min(x, high)", x="float[8]", low=-np.inf, high=np.inf), "ncnn"
    )


def test_integers_are_narrowed_aloud():
    with collect_warnings() as warnings:
        api.run_passes(api.load(node("Neg", "int64[3]")), "onnx-to-ncnn")
    assert ["16777216" in warning.message for warning in warnings] == [True]


def test_a_constant_that_float32_cannot_hold_is_narrowed_aloud():
    with collect_warnings() as warnings:
        api.run_passes(api.load(node("Where", "bool[3]", 2**24 + 1, 0)), "onnx-to-ncnn")
    assert [warning.code for warning in warnings] == ["narrowing"]


def test_half_weights_halve_the_file(tmp_path):
    body = "a = Conv(x, w) b = Reshape(a, rows) c = MatMul(b, m) y = Sub(c, table)"
    weights = {"w": random(64, 32, 3, 3), "m": random(64, 65), "table": random(1, 20, 4, 65)}
    proto = model(body, x="float[1,32,4,4]", rows=[4, 64], **weights)
    assert weight_bytes(proto, tmp_path, weights="fp16") < 0.51 * weight_bytes(proto, tmp_path)
    assert_matches(proto, "ncnn", weights="fp16", tolerance=2e-3)


def quantized_convolution(scale):
    body = """
        q = QuantizeLinear(x, step, zero) a = DequantizeLinear(q, step, zero)
        w = DequantizeLinear<axis=0>(codes, scale) c = Conv<pads=[1,1,1,1]>(a, w, bias) y = Relu(c)
    """
    codes = np.random.default_rng(0).integers(-128, 128, (32, 32, 3, 3), np.int8)
    values = {"step": 0.03, "zero": np.uint8(120), "bias": random(32), "scale": scale}
    return model(body, x="float[1,32,6,6]", codes=codes, **values), codes.size


@pytest.mark.parametrize("scale", [0.01, np.linspace(0.01, 0.02, 32, dtype=np.float32)])
def test_quantized_weights_take_a_byte_each(tmp_path, scale):
    proto, count = quantized_convolution(scale)
    assert weight_bytes(proto, tmp_path) < 1.2 * count
    assert_matches(proto, "ncnn")


def test_int8_convolution_is_close():
    proto, _ = quantized_convolution(np.linspace(0.01, 0.02, 32, dtype=np.float32))
    assert "weight_scales" in str(assert_matches(proto, "ncnn", int8=True, tolerance=0.03))


def dynamically_quantized(zero_point):
    body = """
        q, step, zero = DynamicQuantizeLinear(x) sums = MatMulInteger(q, codes, zero, zero_point)
        f = Cast<to=1>(sums) y = Mul(f, step)
    """
    # Unsigned, since onnxruntime's kernel for int8 weights saturates on some processors.
    codes = np.random.default_rng(0).integers(0, 256, (64, 24), np.uint8)
    return model(body, x="float[2,5,64]", codes=codes, zero_point=zero_point)


@pytest.mark.parametrize("zero_point", [np.uint8(3), np.arange(24, dtype=np.uint8)])
def test_integer_products(zero_point):
    assert_matches(dynamically_quantized(zero_point), "ncnn")


def test_computed_values_are_quantized_in_few_layers():
    body = """
        a = Softmax(x) q = QuantizeLinear(a, step, zero) y = DequantizeLinear(q, step, zero)
        codes, scale, zero_point = DynamicQuantizeLinear(a)
    """
    proto = model(body, x="float[4,50]", step=0.013, zero=np.int8(-9))
    assert len(op_names(assert_matches(proto, "ncnn"))) < 42


def test_int8_product_is_close():
    module = assert_matches(dynamically_quantized(np.uint8(128)), "ncnn", int8=True, tolerance=0.03)
    assert "weight_scale" in str(module)
    assert "ncnn.Gemm" in op_names(module)


IN_16_BITS = """
import sys, ncnn, numpy as np
net = ncnn.Net()
net.opt.num_threads, net.opt.use_bf16_storage = 1, True
net.load_param(f"{sys.argv[1]}/model.ncnn.param")
net.load_model(f"{sys.argv[1]}/model.ncnn.bin")
ids = np.array(sys.argv[2:], np.int32)
with net.create_extractor() as extractor:
    extractor.input("ids", ncnn.Mat(ids).clone())
    print(*extractor.extract("y")[1].numpy().ravel())
"""


def test_indices_stay_exact_where_the_runtime_uses_16_bits(tmp_path):
    body = """
        next = Add(ids, one) rows = Gather(table, next) soft = Sigmoid(rows)
        best = ArgMax<axis=1, keepdims=0>(soft) y = Add(best, ids)
    """
    table = np.zeros((3000, 8), np.float32)
    table[np.arange(3000), np.arange(3000) % 8] = 1
    written(model(body, ids="int64[4]", one=1, table=table), tmp_path)
    ids = np.array([2997, 1001, 258, 7])
    with needs("ncnn"):
        command = [sys.executable, "-c", IN_16_BITS, tmp_path, *map(str, ids)]
        printed = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    assert list(map(float, printed.split())) == list(ids + (ids + 1) % 8)
