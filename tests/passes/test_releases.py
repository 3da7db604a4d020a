"""Which release the files need, and what a release's name means. tests/devices runs them there."""

import pytest

from pycomp import CompileError
from pycomp.compiler import api
from pycomp.compiler.cli import main
from pycomp.passes.to_ncnn import OnnxToNcnn
from pycomp.passes.to_ngraph import OnnxToNGraph
from tests.support import compiled, model, node, random, refusal

QUERIES = "float[1,2,3,4]"
ATTENTION = node("Attention", QUERIES, QUERIES, QUERIES, opset=23)
REVERSED = model("y = Slice(x, last, first, last, last)", x="float[5]", last=[-1], first=[-9])
BATCHED = node("Conv", "float[n,2,5,5]", random(2, 2, 3, 3))


def pool(**attributes):
    return node("AveragePool", "float[1,2,7,7]", kernel_shape=[2, 2], **attributes)


@pytest.fixture
def needs(tmp_path):
    def of(proto, target, **options):
        module = compiled(proto, f"onnx-to-{target}", **options)
        return api.write(module, tmp_path, stem="model").interface["needs"]

    return of


@pytest.mark.parametrize(
    ("proto", "target", "release", "features"),
    [
        (node("Softplus", "float[5]"), "ncnn", "ncnn-20240820", []),
        (node("Sign", "float[2,3,4,5]"), "ncnn", "ncnn-20240820", []),
        (REVERSED, "ncnn", "ncnn-20250916", ["Flip"]),
        (ATTENTION, "ncnn", "ncnn-20260114", ["SDPA"]),
        (BATCHED, "ncnn", "ncnn-20261020", ["the batch axis"]),
        (pool(), "ngraph", "openvino-2024.6", []),
        (pool(dilations=[2, 2]), "ngraph", "openvino-2025.4", ["AvgPool of opset 16"]),
    ],
)
def test_the_interface_names_the_release(needs, proto, target, release, features):
    assert needs(proto, target) == {"release": release, "for": features}
    assert needs(proto, target, profile=release)["for"] == features


def test_the_summary_names_the_release(tmp_path, capsys):
    (file := tmp_path / "model.onnx").write_bytes(ATTENTION.SerializeToString())
    command = [str(file), "--pipeline", "onnx-to-ncnn", "-o", str(tmp_path)]
    assert main(command) == 0
    assert "needs  ncnn-20260114 or later, for SDPA\n" in capsys.readouterr().err
    assert main([*command, "--profile", "ncnn-20250916"]) == 0
    assert "needs  ncnn-20240820 or later\n" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("pipeline", "asked", "meant"),
    [
        (OnnxToNcnn, "ncnn-20250916", "ncnn-20250916"),
        (OnnxToNcnn, "ncnn-20260113", "ncnn-20250916"),
        (OnnxToNcnn, "ncnn-20990101", "ncnn-20261020"),
        (OnnxToNGraph, "openvino-2025.3", "openvino-2024.6"),
        (OnnxToNGraph, "openvino-2025.10", "openvino-2025.4"),
        (OnnxToNGraph, "openvino-2025.4.1", "openvino-2025.4"),
    ],
)
def test_a_name_means_the_last_release_up_to_it(pipeline, asked, meant):
    assert pipeline(profile=asked).chosen_profile().name == meant


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ("ncnn-20240410", "older than the target's oldest known release, ncnn-20240820"),
        ("ncnn-202509160", "has no profile"),
        ("ncnn-2025", "has no profile"),
        ("openvino-2024.6", "has no profile"),
    ],
)
def test_other_names_are_errors(asked, message):
    with pytest.raises(CompileError, match=message):
        OnnxToNcnn(profile=asked).chosen_profile()


def test_a_refusal_names_the_release_and_the_sizes_that_would_do():
    doubled = node("Resize", "float[1,2,h,w]", None, [1.0, 1.0, 2.0, 2.0], mode="linear")
    with pytest.raises(CompileError) as caught:
        compiled(doubled, "onnx-to-ncnn", profile="ncnn-20240820")
    (why,) = (each for each in caught.value.diagnostics if not each.port)
    assert "needs ncnn-20250503 or later, for size expressions" in why.message
    assert why.open_sizes == {"h", "w"}


def test_what_crashes_an_old_release_is_refused():
    empty = node("Shape", "float[2,3]", start=2, end=1)
    assert "needs openvino-2025.4" in refusal(empty, "ngraph", profile="openvino-2024.6")
