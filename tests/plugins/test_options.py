"""The user's choices reach passes and rules, however they are spelled."""

from dataclasses import dataclass, fields

import pytest
from xdsl.passes import ModulePass

import pycomp
from pycomp.dialects import onnx
from pycomp.dialects.core.errors import collect_warnings
from pycomp.passes.loss import losses, record_loss
from pycomp.passes.options import Options, current_options
from pycomp.passes.rewrite import Pipeline, Rules, sweep
from pycomp.passes.to_ncnn import OnnxToNcnn
from pycomp.testing import assert_same_results
from tests.support import compiled, model, node, random

DENSE = model("y = MatMul(x, w)", x="float[2,64]", w=random(64, 64))


class Spy(ModulePass):
    name = "spy"

    def apply(self, ctx, module):
        def look(op: onnx.Relu, emit: onnx.Builder):
            module.seen = current_options()

        (rules := Rules())(look)
        sweep(rules, module)


@dataclass(frozen=True)
class Spying(Pipeline):
    name = "spying"
    weights: str | None = None

    def passes(self):
        return [Spy()]


@pytest.mark.parametrize(("each", "given"), [(Spying(), {"weights": "fp16"}), (Spying("fp16"), {})])
def test_a_rule_sees_a_keyword_and_a_pipelines_field_alike(each, given):
    module = compiled(node("Relu", "float[2]"), each, strict=True, **given)
    assert module.seen == Options(weights="fp16", strict=True)
    assert current_options() == Options()


def test_an_option_reaches_a_pipeline_inside_another():
    class Wrapped(Pipeline):
        name = "wrapped"

        def passes(self):
            return [OnnxToNcnn()]

    assert "float16 weights" in losses(compiled(DENSE, Wrapped(), weights="fp16"))


@pytest.mark.parametrize("target", ["webnn", "ngraph", "ncnn"])
def test_an_unknown_profile_is_refused_with_the_known_ones(target):
    with pytest.raises(pycomp.CompileError, match=r"(?s)no profile 'toaster'.*profiles are: \w"):
        compiled(DENSE, f"onnx-to-{target}", profile="toaster")


def test_an_option_that_no_pass_takes_is_warned_of():
    with collect_warnings() as warnings:
        pycomp.run_passes(compiled(DENSE), "optimize", int8=True, strict=True)
    assert [each.message for each in warnings] == ["--int8 has no effect on this pipeline"]


def test_each_option_has_its_flag(pycomp_command):
    said = pycomp_command("--help")[1]
    assert all(f"--{each.name.replace('_', '-')}" in said for each in fields(Options))


def test_a_pass_that_an_option_adds_can_be_printed_after(pycomp_command):
    options = ["-p", "onnx-to-ncnn", "--weights=fp16", "--print-after=half-weights"]
    assert "IR Dump After half-weights" in pycomp_command(DENSE, *options)[2]


@dataclass(frozen=True)
class Coarsen(ModulePass):
    name = "coarsen"
    confessed: float

    def apply(self, ctx, module):
        def off_by_a_hundredth(op: onnx.Relu, emit: onnx.Builder):
            return emit.mul(emit.max(op.input, 0), 1.01)

        (rules := Rules())(off_by_a_hundredth)
        sweep(rules, module)
        record_loss(module, "coarse rectifiers", self.confessed)


def test_a_check_allows_the_loss_that_a_pass_records_and_no_more():
    relu = node("Relu", "float[64]")
    saved = pycomp.parse(pycomp.to_text(assert_same_results(relu, Coarsen(0.02))))
    assert losses(saved) == {"coarse rectifiers": 0.02}
    with pytest.raises(AssertionError, match="differs"):
        assert_same_results(relu, Coarsen(0.002))
