import sys
from pathlib import Path

import numpy as np
import pytest

from tests.check.test_blame import LAYERS, PLUGIN
from tests.support import BACKENDS, assert_close, feeds, model, needs, random, reference


@pytest.fixture
def check(pycomp_command):
    """Compile with --check. Gives the status and the report."""

    def run(proto, target, *options, pipeline="{}"):
        with needs("onnx"), needs(target):
            passes = pipeline.format(f"onnx-to-{target}")
            return pycomp_command(proto, "-p", passes, "-o", "out", "--check", *options)[::2]

    return run


@pytest.mark.parametrize("target", ["onnx", *BACKENDS])
def test_a_right_model_passes_with_its_error_and_time(check, target):
    status, said = check(LAYERS, target)
    assert status == 0
    assert all(each in said for each in ("against onnxruntime", "ok    'y'", "inference takes"))


@pytest.mark.parametrize("target", ["onnx", *BACKENDS])
def test_a_miscompiling_plugin_is_named_with_its_node(check, target):
    status, said = check(LAYERS, target, "--plugin", PLUGIN, pipeline="tanh-as-sigmoid,{}")
    assert status == 1
    assert "Tanh node 'layer5': results first diverge here" in said
    assert "The pass tanh-as-sigmoid" in said


def test_a_tolerance_can_be_given(check):
    assert (
        check(LAYERS, "ncnn", "--plugin", PLUGIN, "--tolerance=9", pipeline="tanh-as-sigmoid,{}")[0]
        == 0
    )


def test_given_inputs_are_used_and_bind_the_shapes(check):
    np.savez("in.npz", np.full((5, 3), 3.0))
    status, said = check(model("y = Mul(x, x)", x="float[n,3]"), "webnn", "--inputs", "in.npz")
    assert status == 0
    assert "'x' [5, 3]" in said
    assert "values up to 9" in said


@pytest.mark.parametrize(("target", "least"), [("ngraph", 3), ("ncnn", 103)])
def test_the_least_sizes_are_tried_too(check, target, least):
    body = "c = Conv(x, w) rest = Slice(c, start, end, two) y = Pad(rest, pads, , first)"
    bounds = {"start": [100], "end": [2**62], "two": [2], "pads": [0, 0], "first": [0]}
    status, said = check(model(body, x="float[n,2,t]", w=random(2, 2, 3), **bounds), target)
    assert status == 0
    assert f"at the least sizes: 'x' [1, 2, {least}]" in said


def test_a_fault_at_the_least_sizes_alone_is_found(check):
    body = "[layer5] y = Softmax(x)"
    status, said = check(
        model(body, x="float[2,t]"), "ncnn", "--plugin", PLUGIN, pipeline="shrink-one-column,{}"
    )
    assert status == 1
    assert said.index("ok ") < said.index("at the least sizes") < said.index("WRONG")
    assert "The pass shrink-one-column" in said


def test_a_cut_model_is_compared_with_the_same_part(check):
    status, said = check(LAYERS, "ncnn", "--start-at", "a", "--stop-at", "e")
    assert status == 0
    assert "against onnxruntime" in said
    assert "'a' [2, 6]" in said


@pytest.mark.parametrize(
    ("pipeline", "flags"),
    [("{}", ["--weights=fp16"]), ("{}{{weights=fp16}}", []), ("half-weights,{}", [])],
)
def test_half_weights_get_their_tolerance(check, pipeline, flags):
    proto = model("y = MatMul(x, w)", x="float[2,64]", w=random(64, 64))
    status, said = check(proto, "ngraph", *flags, pipeline=pipeline)
    assert status == 0
    assert "for float16 weights" in said


def test_an_option_that_loses_nothing_leaves_the_tolerance(check):
    assert "for float32" in check(LAYERS, "ngraph", "--weights=fp16")[1]


def test_without_onnxruntime_the_interpreter_is_the_reference(pycomp_command, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with needs("ncnn"):
        status, _, said = pycomp_command(LAYERS, "-p", "onnx-to-ncnn", "-o", "out", "--check")
    assert status == 0
    assert "ncnn against the interpreter" in said


def test_options_of_the_check_need_it(pycomp_command):
    assert pycomp_command(LAYERS, "-o", "out", "--seed", "3")[0] == 2
    assert not Path("out").exists()


@pytest.mark.parametrize("target", BACKENDS)
def test_run_takes_lowered_ir_to_its_runtime(pycomp_command, target):
    np.savez("in.npz", **feeds(LAYERS))
    with needs(target):
        pycomp_command("run", LAYERS, "-p", f"onnx-to-{target}", "--inputs=in.npz", "-o", "y.npz")
    with np.load("y.npz") as saved:
        assert_close(list(saved.values()), reference(LAYERS))


def test_the_nodes_fused_with_the_culprit_are_named(check):
    proto = model("[twin] b = Sigmoid(x) [layer5] a = Tanh(x) y = Add(a, b)", x="float[2,4]")
    status, said = check(proto, "onnx", "--plugin", PLUGIN, pipeline="tanh-as-sigmoid,{}")
    assert status == 1
    assert "Tanh node 'layer5' (fused with Sigmoid 'twin'): results first diverge" in said


UNMENDED = "lower-to-ngraph,materialize-constants"


def test_openvino_is_tried_with_other_settings_too(check):
    body = "a = MatMul(x, w) m = Mish(a) y = MatMul(m, w)"
    proto = model(body, x="float[1,6]", w=random(6, 6))
    status, said = check(proto, "ngraph")
    assert status == 0
    assert "ok    with one thread too" in said and "ok    with the THROUGHPUT hint too" in said
    status, said = check(proto, "ngraph", pipeline=UNMENDED)
    assert status == 1 and "not available for Mish" in said


def test_lengths_that_the_runtime_ignores_are_noticed(check):
    body = 'y = GRU<hidden_size=3>(x, w, w, "", lengths)'
    proto = model(body, x="float[3,n,3]", lengths="int32[n]", w=random(1, 9, 3))
    assert check(proto, "ngraph")[0] == 0
    assert check(proto, "ngraph", pipeline=UNMENDED)[0] == 1
