"""The runtime recurses once for each layer, and a thread's stack is small."""

import subprocess
import sys

import numpy as np
import pytest

import pycomp
from tests.support import assert_close, feeds, model, needs, node, random, reference

IN_A_THREAD = """
import json, sys, threading
import ncnn, numpy as np

ports = json.load(open("model.ncnn.io.json"))
net = ncnn.Net()
net.opt.num_threads = 1
net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
net.load_param("model.ncnn.param")
net.load_model("model.ncnn.bin")

def run():
    (port,), x = ports["inputs"], np.load("x.npy")
    extractor = net.create_extractor()
    extractor.input(port["port"], ncnn.Mat(x, batch_index=port.get("batch_index", 233)).clone())
    for port in reversed(ports["outputs"]):
        _, mat = extractor.extract(port["port"])
        np.save(port["name"], mat.numpy(batch_index=port.get("batch_index", 233)))

threading.stack_size(512 << 10)
threading.Thread(target=run).start()
"""


def assert_right_in_a_small_thread(proto, folder, sizes=None):
    pycomp.compile(proto, "onnx-to-ncnn", folder)
    inputs = feeds(proto, sizes=sizes)
    np.save(folder / "x.npy", *inputs.values())
    with needs("ncnn"):
        subprocess.run([sys.executable, "-c", IN_A_THREAD], cwd=folder, check=True)
    expected = reference(proto, inputs)
    found = (np.load(folder / f"{info.name}.npy") for info in proto.graph.output)
    pairs = zip(found, expected, strict=True)
    assert_close([a.reshape(b.shape).astype(b.dtype) for a, b in pairs], expected)


def test_an_unrolled_recurrence_in_both_directions(tmp_path):
    weights = random(2, 6, 2), random(2, 6, 2) / 2
    proto = node(
        "GRU", "float[300,2,2]", *weights, hidden_size=2, direction="bidirectional", outputs=2
    )
    assert_right_in_a_small_thread(proto, tmp_path)


@pytest.mark.parametrize("batch", ["2", "n"])
def test_a_long_chain_keeps_the_batch_of_each_output(batch, tmp_path):
    chain = " ".join(f"s{i} = Sin(v{i}) v{i + 1} = Max(s{i}, v{i})" for i in range(1200))
    body = f"v0 = Conv(x, w) {chain} y = Relu(v1200) total = ReduceSum(v1200) early = Neg(v1)"
    proto = model(body, x=f"float[{batch},2,3,3]", w=random(4, 2, 1, 1))
    assert_right_in_a_small_thread(proto, tmp_path, {"n": 3})


def test_the_rounds_of_a_top_k_share_their_tables(tmp_path):
    proto = node("TopK", "float[1,9000]", [40], outputs=2)
    assert_right_in_a_small_thread(proto, tmp_path)
    assert (tmp_path / "model.ncnn.bin").stat().st_size < 4 * 9000 * 4
