"""Under any profile, a model is right or refused."""

from dataclasses import replace

import pytest

from pycomp.dialects import ncnn, ngraph
from pycomp.dialects.core import FLOAT32, INT64, CompileError, Emit, Value, rank, supported
from pycomp.passes.lowering import Fault, Limits
from pycomp.passes.to_ncnn import OnnxToNcnn
from pycomp.passes.to_ncnn.profiles import NCNN
from pycomp.passes.to_ngraph import OnnxToNGraph
from pycomp.passes.to_ngraph.profiles import OPENVINO
from tests.support import assert_matches, compiled, model, node, op_names, random

MISH = node("Mish", "float[2,3]")


def ops_under(profile, proto, target="ngraph"):
    pipeline = {"ngraph": OnnxToNGraph, "ncnn": OnnxToNcnn}[target](profile=profile)
    return op_names(assert_matches(proto, target, pipeline=pipeline))


def refusal_under(profile, proto, pipeline=OnnxToNGraph):
    with pytest.raises(CompileError) as caught:
        compiled(proto, pipeline(profile=profile))
    return caught.value.diagnostics[0]


@pytest.mark.parametrize(
    ("target", "profile", "op"), [("ngraph", OPENVINO, ngraph.Mish), ("ncnn", NCNN, ncnn.Mish)]
)
def test_a_missing_operator_is_decomposed(target, profile, op):
    assert op.name in ops_under(profile, MISH, target)
    assert op.name not in ops_under(profile.without(op), MISH, target)


def test_what_has_no_other_form_is_refused_by_node():
    why = refusal_under(OPENVINO.without(ngraph.Exp), node("Exp", "float[2]"))
    assert (why.node.op_type, why.message) == ("Exp", "openvino has no ngraph.Exp")


@pytest.mark.parametrize("name", ["data", "result"])
@pytest.mark.parametrize("limits", [Limits(ranks=range(3, 5)), Limits(frozenset([INT64]))])
def test_the_limits_of_an_operand(name, limits):
    profile = replace(OPENVINO, operands={ngraph.Mish: {name: limits}})
    assert "ngraph.Mish" not in ops_under(profile, MISH)


def test_the_limits_of_every_tensor():
    profile = replace(OPENVINO, tensors=Limits(frozenset([FLOAT32]), range(3)))
    assert "ngraph.Mish" in ops_under(profile, MISH)
    assert "tensors of rank 3" in refusal_under(profile, node("Exp", "float[2,3,4]")).message


def test_a_fault_without_a_remedy_makes_the_lowering_decline():
    fault = Fault(ngraph.Mish, "gets matrices wrong", lambda op: rank(op.data) == 2)
    profile = replace(OPENVINO, faults=[fault])
    assert "ngraph.Mish" not in ops_under(profile, MISH)
    assert "ngraph.Mish" in ops_under(profile, node("Mish", "float[6]"))


def unbuildable(op: ngraph.Mish, emit: Emit) -> Value | None:
    supported(False, "it is too hard")


def declining(op: ngraph.Mish, emit: Emit) -> Value | None:
    return None


@pytest.mark.parametrize(("remedy", "end"), [(unbuildable, "too hard"), (declining, "be built")])
def test_a_remedy_that_cannot_be_built_is_a_refusal(remedy, end):
    profile = replace(OPENVINO, faults=[Fault(ngraph.Mish, "gets Mish wrong", remedy=remedy)])
    why = refusal_under(profile, MISH)
    assert why.node.op_type == "Mish" and why.code == "unsupported"
    assert why.message.startswith("openvino gets Mish wrong") and why.message.endswith(end)


def test_a_remedy_keeps_to_the_profile():
    why = refusal_under(OPENVINO.without(ngraph.Negative), node("Abs", "float[5]"))
    assert why.message.endswith("openvino has no ngraph.Negative")


def test_fusion_brings_back_no_missing_layer():
    body = "r = Relu(x) p = Mul(r, a) y = Add(p, b)"
    proto = model(body, x="float[1,4,5,6]", a=random(4, 1, 1), b=random(4, 1, 1, seed=1))
    assert "ncnn.Scale" in ops_under(NCNN, proto, "ncnn")
    assert "ncnn.Scale" not in ops_under(NCNN.without(ncnn.Scale), proto, "ncnn")


def test_a_missing_layer_that_a_later_pass_needs_is_a_refusal():
    proto = model("r = Relu(x) y = Exp(r) z = Tanh(r)", x="float[4]")
    assert "no ncnn.Split" in refusal_under(NCNN.without(ncnn.Split), proto, OnnxToNcnn).message


def test_a_pipeline_takes_a_profile_by_name():
    assert_matches(MISH, "ngraph", pipeline="onnx-to-ngraph{profile=openvino}")
    with pytest.raises(CompileError, match=r"no profile 'openvino'\n.*are: ncnn"):
        compiled(MISH, "onnx-to-ncnn{profile=openvino}")
