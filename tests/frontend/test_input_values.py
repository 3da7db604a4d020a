"""Inputs that the user makes constants."""

import numpy as np
import onnx
import pytest

import pycomp
import pycomp.testing
from pycomp.compiler.cli import main
from pycomp.dialects.core import CompileError
from tests.support import BACKENDS, assert_close, feeds, model, needs, op_names, reference, run

SCALED = model(
    """
    scales = Concat<axis=0>(ones, ratio, ratio)
    small = Resize<mode="linear">(x, "", scales)
    y = If(flat) <
        then_branch = a () => (float[] row) { row = Reshape(small, front) },
        else_branch = b () => (float[] same) { same = Neg(small) }>
    """,
    x="float[1,2,8,12]",
    ratio="float[k]",
    flat="bool[1]",
    ones=[1.0, 1.0],
    front=[1, 1, 2, -1],
).SerializeToString()
VALUES = {"ratio": [0.5], "flat": [True]}
FLAGS = ["--input-value", "ratio=0.5", "--input-value=flat=true"]


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(SCALED)
    return path


def expectation():
    proto = onnx.load_from_string(SCALED)
    arrays = feeds(proto, VALUES)
    return arrays, reference(proto, arrays)


@pytest.mark.parametrize("target", BACKENDS)
def test_a_fixed_input_keeps_its_place_without_a_port(target, path, tmp_path):
    compiled = pycomp.compile(path, f"onnx-to-{target}", tmp_path, input_values=VALUES)
    ports = [(each["name"], each["port"]) for each in compiled.interface["inputs"]]
    assert ports == [("x", "x"), ("ratio", None), ("flat", None)]
    arrays, expected = expectation()
    with needs(target):
        assert_close(pycomp.testing.run_files(target, tmp_path, "m", {"x": arrays["x"]}), expected)


def test_values_fold_sizes_and_branches_of_textual_ir(path, tmp_path):
    text = tmp_path / "m.mlir"
    text.write_text(pycomp.to_text(pycomp.load(path, dims={"k": 1})))
    module = pycomp.parse(pycomp.to_text(pycomp.load(text, input_values=VALUES)))
    assert op_names(module) == ["onnx.Resize", "onnx.Reshape"]
    arrays, expected = expectation()
    assert_close(list(pycomp.run(module, {"x": arrays["x"]}).values()), expected)
    with pytest.raises(CompileError, match="'ratio' is fixed at"):
        pycomp.run(module, arrays | {"ratio": np.float32([2])})
    pycomp.run_passes(module, "onnx-to-ncnn")
    assert_close(run(module, arrays, "ncnn"), expected)


def test_check_gives_the_values_to_the_reference(path, tmp_path):
    with needs("ncnn"):
        assert main([str(path), "-p", "onnx-to-ncnn", "-o", str(tmp_path), "--check", *FLAGS]) == 0


@pytest.mark.parametrize(
    ("flag", "status", "words"),
    [
        ("flat=2", 1, "cannot hold 2"),
        ("ratio=1e39", 1, "cannot hold 1e+39"),
        ("flat=true,false", 1, "cannot be 2 values"),
        ("ration=1", 1, "'ratio'"),
        ("ratio=half", 2, "'half' is not a number"),
        ("0.5", 2, "NAME=VALUE"),
    ],
)
def test_values_that_do_not_fit(flag, status, words, path, capsys):
    assert main([str(path), "--input-value", flag]) == status
    assert words in capsys.readouterr().err
