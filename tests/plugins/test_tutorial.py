"""The code and the commands of the pages for plugins' authors work as they stand."""

import importlib
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from pycomp.testing import assert_same_results, run_files
from tests.plugins import pipelines
from tests.plugins.test_examples import EXAMPLES
from tests.support import assert_close, assert_matches, model, needs, node, op_names, random

DOCS = Path(__file__).parents[2] / "docs"
PUBLIC = """testing dialects.core dialects.core.program passes.rewrite passes.lowering
    passes.analysis passes.decompose passes.optimize passes.materialize_constants passes.options
    passes.loss passes.calibration passes.quantize passes.decoder passes.precision
    passes.to_onnx passes.to_webnn passes.to_ngraph passes.to_ncnn"""


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def commands(page):
    return [shlex.split(line)[1:] for line in "".join(blocks(page, "sh")).splitlines()]


@pytest.fixture
def leaky(folder):
    first_pass, test, pipeline = blocks("writing-passes.md", "python")
    folder("leaky.py", first_pass + pipeline)
    folder("leaky.mlir", *blocks("writing-passes.md", "mlir"))
    return test


def test_the_first_pass_makes_a_difference(leaky, command):
    alone, lowered, _ = results = [command(*each) for each in commands("writing-passes.md")]
    assert [status for status, _ in results] == [0, 0, 0]
    assert "onnx.LeakyRelu" in alone[1]
    assert (lowered[1].count("ncnn.ReLU"), lowered[1].count("ncnn.BinaryOp")) == (1, 0)
    assert command("leaky.mlir", "-p", "onnx-to-ncnn")[1].count("ncnn.BinaryOp") == 2
    exec(leaky + "test_leaky()", {})


def test_a_pass_inside_a_pipeline(leaky, folder):
    plugin = folder("mine.py", *blocks("pipelines.md", "python"))
    with needs("ncnn"):
        assert "ncnn.ReLU" in op_names(
            assert_same_results("leaky.mlir", "with-mine", plugins=plugin)
        )


@pytest.mark.parametrize(
    ("target", "proto", "op"),
    [
        ("webnn", node("Relu", "float[2,3]"), "webnn.clamp"),
        ("ngraph", node("Relu", "float[2,3]"), "ngraph.Maximum"),
        ("ncnn", node("Relu", "float[2,3]"), "ncnn.Clip"),
        ("ncnn", model("y = PRelu(x, s)", x="float[2,3,4]", s=random(3, 1)), "ncnn.Clip"),
        ("ncnn", model("p = Pow(x, n)  y = Floor(p)", x="float[5]", n=4.0), "ncnn.UnaryOp"),
    ],
    ids=["webnn", "ngraph", "ncnn", "aligned", "exact"],
)
def test_the_rules_that_replace_ours(folder, target, proto, op):
    plugin = folder("mine.py", "".join(blocks("lowering.md", "python")))
    assert op in op_names(assert_matches(proto, target, plugins=[plugin]))


@pytest.mark.parametrize(
    ("first", "left"), [("Exp", ["onnx.Exp"]), ("Neg", ["onnx.Neg", "onnx.Abs"])]
)
def test_the_rule_with_an_analysis(folder, first, left):
    plugin = folder("mine.py", *blocks("analyses.md", "python"))
    proto = model(f"a = {first}(x)  y = Abs(a)", x="float[5]")
    assert op_names(assert_matches(proto, "numpy", pipeline="drop-abs", plugins=[plugin])) == left


def test_the_fault_and_its_remedy(folder, command):
    shutil.copy(EXAMPLES / "numpy_target.py", ".")
    folder("mine.py", *blocks("targets.md", "python"))
    onnx.save(model("y = Mul(x, x)", x="float[5]"), "m.onnx")
    arguments = "m.onnx", "--plugin=mine.py", "-p", "onnx-to-script,avoid-script-faults"
    with needs("onnx"):
        status, said = command(*arguments, "-o", "out", "--check")
    assert status == 0, said
    assert "np.square" in Path("out/m.py").read_text()


@pytest.fixture
def acme(folder):
    for name, code in zip(("ops", "rules"), blocks("plugins.md", "python"), strict=True):
        folder(f"acme_{name}.py", code)


SNAKE = "m = Mul(alpha, c)  s = Sin(m)  y = Add(s, c)"


def test_the_plugin_of_two_files_maps_a_custom_op_to_deform_conv(acme, command):
    ports = {"x": "float[2,3,5,5]", "o": "float[2,18,5,5]"}
    weights = {"w": random(4, 3, 3, 3), "alpha": random(4, 1, 1)}
    onnx.save(
        model(f"c = com.acme.Deform<padSize=1>(x, o, w) {SNAKE}", **ports, **weights), "model.onnx"
    )
    with needs("ncnn"):
        status, said = command(*commands("plugins.md")[0])
    assert status == 0, said
    standard = model(f"c = DeformConv<pads=[1,1,1,1]>(x, w, o) {SNAKE}", **ports, **weights)
    inputs = {"x": random(2, 3, 5, 5), "o": random(2, 18, 5, 5)}
    expected = ReferenceEvaluator(standard).run(None, inputs)
    assert_close(run_files("ncnn", "out", "model", inputs), expected)


def test_the_plugin_of_two_files_lowers_to_ncnn_with_batch_and_length_open(acme, command):
    proto = model(
        f"c = Conv(x, w) {SNAKE}", x="float[n,3,t]", w=random(4, 3, 1), alpha=random(4, 1)
    )
    onnx.save(proto, "model.onnx")
    with needs("ncnn"):
        status, said = command(*commands("plugins.md")[0], "--print-rules", "y")
    assert status == 0, said
    assert "snake_on_ncnn applied" in said
    for n, t in (1, 1), (4, 4), (3, 64):
        inputs = {"x": random(n, 3, t).astype(np.float32)}
        expected = ReferenceEvaluator(proto).run(None, inputs)
        assert_close(run_files("ncnn", "out", "model", inputs), expected)


def test_the_plugin_of_two_files_is_tested_under_pytest(acme, folder):
    folder("test_acme.mlir", *blocks("plugins.md", "mlir"))
    same_class = """
        import pycomp
        from acme_ops import Snake

        def test_it():
            assert Snake in pycomp.load_plugins("acme_rules.py").onnx_ops
    """
    folder("test_classes.py", same_class)
    arguments = [sys.executable, "-m", "pytest", "-p", "pycomp.pytest_plugin"]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert "3 passed" in done.stdout, done.stdout + done.stderr


def test_the_page_of_pipelines_is_current():
    written = pipelines.PAGE.read_text("utf-8")
    assert written == pipelines.page(), "run `python -m tests.plugins.pipelines`"


@pytest.mark.parametrize("module", ["pycomp", *(f"pycomp.{name}" for name in PUBLIC.split())])
def test_some_page_describes_every_public_name(module):
    pages = " ".join(page.read_text("utf-8") for page in DOCS.glob("*.md"))
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`[^`\n]+`", pages))))
    module = importlib.import_module(module)
    assert [name for name in module.__all__ if name not in words or not getattr(module, name)] == []
