"""The benchmark of generation times each side, and tells a wrong model from a right one."""

import onnx

from benchmarks.generating import HEAD_SIZE
from benchmarks.generation import COLUMNS, Side, contest
from pycomp.compiler import api
from tests.support import compiled, model, needs, random

CACHES = {f"past_key_values_{x}": f"float[1,2,p,{HEAD_SIZE}]" for x in "kv"}


def without_positions(seed):
    text = """
        x = Gather(table, input_ids)
        a, present_k, present_v = Attention<is_causal=1, q_num_heads=2, kv_num_heads=2>(
            x, x, x, "", past_key_values_k, past_key_values_v)
        logits = MatMul(a, head)
    """
    weights = {"table": random(50, 2 * HEAD_SIZE) / 4, "head": random(2 * HEAD_SIZE, 50, seed=seed)}
    outputs = ["logits", "present_k", "present_v"]
    return model(text, opset=23, outputs=outputs, input_ids="int64[1,n]", **CACHES, **weights)


def test_each_side_gets_figures_or_a_reason(tmp_path):
    onnx.save(without_positions(0), tmp_path / "model.onnx")
    for seed, target in enumerate(["ncnn", "ngraph"]):
        api.write(compiled(without_positions(seed), f"onnx-to-{target}", decoder=True), tmp_path)
    sides = [Side(name, name, tmp_path) for name in ("onnx", "ncnn", "ngraph")]
    sides.append(Side("missing", "ncnn", tmp_path / "elsewhere"))
    with needs("onnx"), needs("ncnn"), needs("ngraph"):
        reference, right, wrong, missing = contest(sides, 1).values()
    for figures in (reference, right):
        assert len(figures) == len(COLUMNS)
        assert min(figures) > 0
    assert (wrong, missing) == ("wrong result", "does not run")
