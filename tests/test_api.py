"""The Python API takes its arguments as people write them, and the examples keep to it."""

import ast
from importlib import import_module
from pathlib import Path

import pytest

import pycomp
from pycomp import testing
from tests.support import model, needs, op_names, random

EXAMPLES = Path(__file__).parents[1] / "examples"
CHAIN = model("a = Relu(x) late = Neg(a) y = Exp(late)", x="float[n,3]")


def test_one_name_is_not_read_as_its_letters():
    assert op_names(pycomp.load(CHAIN, stop_at="late")) == ["onnx.Relu", "onnx.Neg"]
    assert op_names(pycomp.load(CHAIN, start_at="late")) == ["onnx.Exp"]


def test_one_plugin_needs_no_list():
    plugin = str(EXAMPLES / "plugins/fuse_hard_swish.py")
    assert "fuse-hard-swish" in pycomp.load_plugins(plugin).passes


def test_a_pipeline_may_be_a_list_of_names():
    module = pycomp.load(CHAIN)
    pycomp.run_passes(module, ["optimize", "onnx-to-ngraph"])
    assert op_names(module) == ["ngraph.ReLU", "ngraph.Negative", "ngraph.Exp"]


@pytest.mark.parametrize("sizes", [{"dims": {"n": -1}}, {"input_shapes": {"x": [-1, 3]}}])
def test_a_negative_size_is_refused(sizes):
    with pytest.raises(pycomp.CompileError, match="negative"):
        pycomp.load(CHAIN, **sizes)


def test_an_interface_file_of_a_later_version_is_refused(tmp_path):
    pycomp.compile(CHAIN, "onnx-to-ngraph", tmp_path, stem="m")
    path = tmp_path / "m.ngraph.io.json"
    path.write_text(path.read_text().replace('"version": 1', '"version": 2'))
    with needs("ngraph"), pytest.raises(pycomp.CompileError, match="has format 2"):
        testing.run_files("ngraph", tmp_path, "m", {"x": random(2, 3)})


@pytest.mark.parametrize("path", sorted(EXAMPLES.rglob("*.py")), ids=lambda path: path.name)
def test_examples_import_only_public_names(path):
    imports = (
        each for each in ast.walk(ast.parse(path.read_text())) if type(each) is ast.ImportFrom
    )
    for each in imports:
        if each.module.startswith("pycomp") and each.module != "pycomp.dialects":
            assert {alias.name for alias in each.names} <= set(import_module(each.module).__all__)
