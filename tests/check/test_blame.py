from pathlib import Path

import numpy as np
import pytest

from pycomp.compiler.backend import Ran
from pycomp.compiler.check.verdict import check, with_blame
from pycomp.compiler.formats.onnx.reader import Model
from pycomp.compiler.run.execution import Build, interpreted
from pycomp.dialects import onnx
from pycomp.dialects.core import CompileError
from pycomp.testing import assert_same_results
from tests.support import BACKENDS, compiled, model, needs, node, op_names, random

PLUGIN = Path(__file__).with_name("miscompiling.py")
LAYERS = model(
    """[layer1] a = MatMul(x, v)   [layer2] b = Sin(a)      [layer3] side = Exp(b)
       [layer4] c = Add(b, a)      [layer5] d = Tanh(c)     [layer6] other = Cos(a)
       [layer7] e = Mul(d, side)   [layer8] f = MatMul(e, w) [layer9] y = Add(f, x)""",
    x="float[2,4]",
    v=random(4, 6),
    w=random(6, 4),
)


def test_a_sound_pipeline_passes_and_gives_its_program():
    module = compiled(node("Tanh", "float[n,3]"))
    with needs("ncnn"):
        assert "ncnn.TanH" in op_names(assert_same_results(module, "onnx-to-ncnn"))
    assert op_names(module) == ["onnx.Tanh"]


def test_a_wrong_pass_is_named_with_its_node():
    with pytest.raises(AssertionError, match=r"(?s)'y' differs.*'layer5'.*pass tanh-as-sigmoid"):
        assert_same_results(LAYERS, "tanh-as-sigmoid", plugins=[PLUGIN])


@pytest.mark.parametrize("target", BACKENDS)
def test_a_wrong_lowering_is_traced_to_its_node_on_the_runtime(target):
    with needs(target), pytest.raises(AssertionError, match=r"(?s)'layer5'.*in lowering"):
        assert_same_results(LAYERS, f"onnx-to-{target},drop-lowered-tanh", plugins=[PLUGIN])


def verdict_on(proto):
    module = compiled(proto)
    with needs("onnx"):
        return check(
            module, Model(proto), module, Build(""), lambda fed: Ran(interpreted(module, fed), 0)
        )


def test_an_op_that_pycomp_misreads_is_found_through_onnxruntime(monkeypatch):
    monkeypatch.setattr(onnx.Tanh, "function", np.sin)
    blame = with_blame(verdict_on(LAYERS), compiled(LAYERS), Model(LAYERS), Build(""))[-1]
    assert blame.node.name == "layer5"
    assert "before any pass" in blame.hint


def test_inputs_are_drawn_again_until_results_are_finite():
    assert np.isfinite(verdict_on(node("Log", "float[9]")).reference.outputs[0]).all()


def test_the_interpreter_stands_in_where_onnxruntime_has_no_kernel():
    reference = verdict_on(node("Conv", "double[1,1,2,2]", np.ones((1, 1, 1, 1)))).reference
    assert reference.source == "the interpreter"
    assert "onnxruntime failed" in reference.remark


def test_a_model_that_runs_on_no_drawn_input_asks_for_real_ones():
    with pytest.raises(CompileError, match="--inputs"):
        verdict_on(node("Reshape", "float[n]", [11, -1]))
