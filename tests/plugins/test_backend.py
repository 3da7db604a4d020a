"""A plugin's `Backend` makes its target the equal of pycomp's own."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pycomp.compiler.plugins.built_in import BACKENDS
from pycomp.testing import assert_same_results, run_files
from tests.plugins.test_examples import EXAMPLES
from tests.support import assert_close, feeds, model, needs, random, reference

SOURCE = (EXAMPLES / "numpy_target.py").read_text("utf-8")
PLUGIN = ["--plugin", EXAMPLES / "numpy_target.py"]
CHECK = ["-p", "onnx-to-script", "-o", "out", "--check"]
LAYERS = model(
    """[first] a = MatMul(x, v)   [second] b = Relu(a)   [third] c = Sub(b, a)
       [fourth] d = Mul(c, c)     [fifth] y = MatMul(d, w)""",
    x="float[5,4]",
    v=random(4, 6),
    w=random(6, 3),
)


def edited(old, new):
    assert old in SOURCE
    Path("edited.py").write_text(SOURCE.replace(old, new))
    return ["--plugin", "edited.py"]


@pytest.mark.parametrize("backend", BACKENDS.values(), ids=BACKENDS)
def test_what_our_backends_name_exists(backend):
    assert backend.load_dialect().name == backend.name
    assert backend.load_passes()[0].name == f"onnx-to-{backend.name}"


def test_a_compile_imports_no_other_target(tmp_path):
    (tmp_path / "m.onnx").write_bytes(LAYERS.SerializeToString())
    code = "import pycomp, sys; pycomp.compile('m.onnx', 'onnx-to-ncnn', '.'); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert "pycomp.dialects.ncnn" in done.stdout
    assert not any(word in done.stdout for word in ("webnn", "ngraph", "pycomp.compiler.run"))


def test_it_is_listed_and_inspected(pycomp_command):
    assert "pipeline onnx-to-script; runs on numpy" in pycomp_command("list", *PLUGIN)[1]
    targets = json.loads(pycomp_command("inspect", LAYERS, *PLUGIN, "--json")[1])["targets"]
    assert targets["script"]["compiles"]
    said = pycomp_command("inspect", model("wave = Sin(x)", x="float[2]"), *PLUGIN)[1]
    assert "script         does not compile" in said


def test_it_is_checked_and_run(pycomp_command):
    with needs("onnx"):
        status, _, said = pycomp_command(LAYERS, *PLUGIN, *CHECK)
    assert status == 0
    assert "numpy against onnxruntime" in said
    inputs = feeds(LAYERS)
    expected = reference(LAYERS, inputs)
    assert_close(run_files("script", "out", "model", inputs, plugins=PLUGIN[1]), expected)
    np.savez("in.npz", **inputs)
    pycomp_command("run", LAYERS, *PLUGIN, *CHECK[:2], "--inputs=in.npz", "-o", "y.npz")
    with np.load("y.npz") as saved:
        assert_close(list(saved.values()), expected)
    assert_same_results(LAYERS, "onnx-to-script", plugins=PLUGIN[1])


def test_a_wrong_rule_of_its_own_is_found_by_bisection(pycomp_command):
    status, _, said = pycomp_command(LAYERS, *edited('"subtract"', '"add"'), *CHECK)
    assert status == 1
    assert "Sub node 'third': results first diverge here" in said


def test_a_target_without_a_backend_is_written_but_not_run(pycomp_command):
    status, _, said = pycomp_command(LAYERS, *edited("BACKEND = ", "lambda: "), *CHECK)
    assert status == 1
    assert "knows no runtime for the target 'script'" in said
    assert Path("out/model.py").exists()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"script", dialect', '"ncnn", dialect', "'ncnn' is defined twice"),
        ('"script", dialect', '"other", dialect', "needs a Dialect of that name"),
        ("pipeline=OnnxToScript", "pipeline=OnnxToScript()", "needs its passes' classes"),
        ("pipeline=OnnxToScript", "pipeline='json:absent'", "cannot load the target script"),
        ("run_script)", "lambda job: run_script(job))", "at the top level"),
        ("return job.timed", "return id", "must return what job.timed gives"),
        ("weights = dict(file)", "raise SystemExit(3)", "numpy failed: it died"),
    ],
    ids=range(7),
)
def test_a_mistake_in_it_is_explained(pycomp_command, old, new, words):
    status, _, said = pycomp_command(LAYERS, *edited(old, new), *CHECK)
    assert status == 1
    assert words in said
