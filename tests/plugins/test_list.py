"""`pycomp list`."""

from tests.plugins.test_examples import EXAMPLES
from tests.text.command import pycomp


def test_it_shows_pipelines_passes_and_ops_with_a_plugins(capsys):
    assert pycomp("list", "--plugin", EXAMPLES / "numpy_target.py") == 0
    targets, pipelines, passes, *ops = capsys.readouterr().out.split("\n\n")
    assert {"ngraph", "OpenVINO;", "profiles:", "script"} <= set(targets.split())
    assert {"onnx-to-ncnn", "onnx-to-script"} <= set(pipelines.split())
    assert {"fold-casts", "lower-to-script"} <= set(passes.split())
    words = {each.split()[2]: each.split() for each in ops}
    assert "conv2d" in words["webnn"]
    assert "MemoryData" in words["ncnn"]
    assert "ufunc" in words["script"]


def test_it_shows_the_fields_of_a_dialects_ops(capsys):
    assert pycomp("list", "onnx") == 0
    assert "onnx.Clip(%input, %min=None, %max=None)\n" in capsys.readouterr().out


def test_an_unknown_dialect_is_refused(capsys):
    assert pycomp("list", "webn") == 1
    assert "Did you mean 'webnn'?" in capsys.readouterr().err
