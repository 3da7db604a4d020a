"""The code and the commands of docs/writing-passes.md work as they stand."""

import re
import shlex
from pathlib import Path

import pytest

from tests.support import assert_matches, node, op_names
from tests.text.command import pycomp

TUTORIAL = (Path(__file__).parents[2] / "docs/writing-passes.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.DOTALL)


def test_the_tutorial(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    first_pass, test, *more = blocks("python")
    Path("square.py").write_text("\n".join([first_pass, *more]))
    Path("square.mlir").write_text(*blocks("mlir"))
    for command in "".join(blocks("sh")).splitlines():
        assert pycomp(*shlex.split(command)[1:]) == 0
    assert "onnx.Mul(%arg0, %arg0)" in capsys.readouterr().out
    exec(test + "test_squares()", {})


@pytest.mark.parametrize(
    ("target", "op"),
    [("webnn", "webnn.clamp"), ("ngraph", "ngraph.Maximum"), ("ncnn", "ncnn.Clip")],
)
def test_the_rules_that_replace_ours(tmp_path, target, op):
    (plugin := tmp_path / "mine.py").write_text(blocks("python")[-1])
    assert op in op_names(assert_matches(node("Relu", "float[2,3]"), target, plugins=[plugin]))
