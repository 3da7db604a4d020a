"""The plugins in examples/plugins do what they say."""

import runpy
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support import (
    TARGETS,
    assert_close,
    assert_matches,
    feeds,
    model,
    node,
    op_names,
    random,
    reference,
)
from tests.text.command import pycomp

EXAMPLES = Path(__file__).parents[2] / "examples/plugins"
HARD_SWISH = "a = Add(x, three)  c = Clip(a, zero, six)  m = Mul(c, x)  y = Div(m, divisor)"


@pytest.mark.parametrize(
    ("three", "divisor", "fuses"), [(3.0, 6.0, True), (3.0, 5.0, False), ([[3.0]] * 2, 6.0, False)]
)
def test_the_fusion_takes_hard_swish_and_nothing_like_it(three, divisor, fuses):
    proto = model(HARD_SWISH, x="float[8]", three=three, zero=0.0, six=6.0, divisor=divisor)
    plugins, x = [EXAMPLES / "fuse_hard_swish.py"], np.linspace(-5, 5, 8)
    module = assert_matches(proto, "numpy", [x], pipeline="fuse-hard-swish", plugins=plugins)
    assert (op_names(module) == ["onnx.HardSwish"]) == fuses


@pytest.mark.parametrize("target", [target for target in TARGETS if target != "onnx"])
def test_the_custom_op_runs_everywhere(target):
    x = random(2, 5)
    proto, expected = node("com.example.Snake", "float[2,5]", alpha=0.5), x + np.sin(x / 2) ** 2 * 2
    assert_matches(proto, target, [x], expected=[expected], plugins=[EXAMPLES / "custom_op.py"])


def test_the_custom_op_goes_through_text_and_back_to_onnx(tmp_path):
    onnx.save(node("com.example.Snake", "float[2,5]", alpha=0.5), tmp_path / "m.onnx")
    plugin = ["--plugin", EXAMPLES / "custom_op.py"]
    assert pycomp(tmp_path / "m.onnx", *plugin, "--emit", "mlir", "-o", tmp_path) == 0
    assert "example.Snake(%arg0) {alpha = 0.5}" in (tmp_path / "m.mlir").read_text()
    assert pycomp(tmp_path / "m.mlir", *plugin, "-o", tmp_path / "out") == 0
    (written,) = onnx.load(tmp_path / "out/m.onnx").graph.node
    assert (written.domain, written.op_type, written.attribute[0].f) == (
        "com.example",
        "Snake",
        0.5,
    )


def to_script(proto, folder, *flags):
    onnx.save(proto, folder / "m.onnx")
    options = ["--plugin", EXAMPLES / "numpy_target.py", "--pipeline", "onnx-to-script"]
    return pycomp(folder / "m.onnx", *options, "-o", folder, *flags)


def test_the_new_target_compiles_and_checks_the_example_model(tmp_path, capsys):
    assert to_script(onnx.load(EXAMPLES.parent / "digits/digits.onnx"), tmp_path, "--check") == 0
    said = capsys.readouterr().err
    assert "numpy against onnxruntime" in said
    assert "never applied" not in said


def test_the_new_target_asks_for_fixed_sizes_and_then_computes_a_perceptron(tmp_path, capsys):
    proto = model(
        "h = Gemm<transB=1>(x, w, b)  r = Relu(h)  y = MatMul(r, v)",
        x="float[n,6]",
        w=random(5, 6),
        b=random(5),
        v=random(5, 2),
    )
    assert to_script(proto, tmp_path) == 1
    said = capsys.readouterr().err
    assert "script needs fixed sizes" in said
    assert "--input-shape x=n,6" in said
    assert to_script(proto, tmp_path, "--input-shape", "x=3,6") == 0
    assert (tmp_path / "m.script.io.json").exists()
    inputs = feeds(proto, sizes={"n": 3})
    with np.load(tmp_path / "m.npz") as weights:
        outputs = runpy.run_path(str(tmp_path / "m.py"))["run"](weights, inputs["x"])
    assert_close(outputs, reference(proto, inputs))


def test_the_new_target_refuses_what_it_lacks_by_name(tmp_path, capsys):
    assert to_script(model("wave = Sin(x)", x="float[2]"), tmp_path) == 1
    assert "'wave': script has no equivalent" in capsys.readouterr().err
