"""`xdsl-opt` with installed plugins."""

import os
import subprocess
import sys

import pytest

from tests.text.test_shipped_cases import PLUGIN, PROGRAM

DECOMPOSED = """
from xdsl.universe import Universe
from pycomp.passes.decompose import decompose

rules = Rules(before=decompose)
@rules
def spelled(op: Squash, emit: onnx.Builder):
    return emit(onnx.Sigmoid(op.x))

UNIVERSE = Universe(all_passes={"use-squash": lambda: UseSquash})
"""
AS_PLUGIN = "[pycomp.plugins]\nacme = acme\n"


def xdsl_opt(site, code, entry_points, text, pipeline):
    (info := site / "acme-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(entry_points)
    (site / "acme.py").write_text(code)
    path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-m", "xdsl.tools.xdsl_opt", "-p", pipeline]
    environment = os.environ | {"PYTHONPATH": path}
    return subprocess.run(command, input=text, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("also", ["", "[xdsl.universe]\nacme = acme:UNIVERSE"], ids=["one", "both"])
def test_it_has_their_ops_passes_and_rules(tmp_path, also):
    text, pipeline = PROGRAM.replace("onnx.Relu", "acme.Squash"), "use-squash,onnx-to-ngraph"
    done = xdsl_opt(tmp_path, PLUGIN + DECOMPOSED, AS_PLUGIN + also, text, pipeline)
    assert done.stdout.count("ngraph.Sigmoid") == 2, done.stderr


def test_a_broken_plugin_is_only_a_warning(tmp_path):
    done = xdsl_opt(tmp_path, "raise RuntimeError('broken')", AS_PLUGIN, PROGRAM, "cse")
    assert "onnx.Tanh" in done.stdout
    assert "the installed plugin acme failed" in done.stderr
