import json
import re
from pathlib import Path

import pytest

from tests.support import model

UNKNOWN = model("h = Relu(x) y = my.Op(h)", x="float[2]")


def pictures():
    page = Path("graph.html").read_text(encoding="utf-8")
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


def test_a_pipeline_adds_a_second_graph(pycomp_command):
    pycomp_command(
        "view", model("y = Relu(x)", x="float[2]"), "-p", "onnx-to-ncnn", "-o", "graph.html"
    )
    before, after = ({box.get("op") for box in each["boxes"]} for each in pictures())
    assert "onnx.Relu" in before
    assert "ncnn.ReLU" in after


def test_a_refused_model_still_gets_its_page(pycomp_command):
    status, _, said = pycomp_command("view", UNKNOWN, "-p", "onnx-to-ncnn", "-o", "graph.html")
    assert (status, "1 node cannot be compiled" in said) == (1, True)
    (picture,) = pictures()
    (box,) = (box for box in picture["boxes"] if "refused" in box)
    assert (box["title"], "a plugin can add it" in box["refused"][0]) == ("Op", True)


def test_a_refused_input_is_marked(pycomp_command):
    proto = model("y = Identity(x)", x="string[2]")
    assert pycomp_command("view", proto, "-p", "onnx-to-ncnn", "-o", "graph.html")[0] == 1
    assert "refused" in pictures()[0]["boxes"][0]


@pytest.mark.parametrize("pipeline", ["onnx-to-ncn", "onnx-to-ncnn{", "onnx-to-ncnn{x=1}"])
def test_a_misspelt_pipeline_gets_no_page(pycomp_command, pipeline):
    assert pycomp_command("view", UNKNOWN, "-p", pipeline, "-o", "graph.html")[0] == 1
    assert not Path("graph.html").exists()


def test_a_stage_before_a_refusal_can_be_seen(pycomp_command):
    command = "view", UNKNOWN, "-p", "onnx-to-ncnn", "-o", "graph.html"
    assert pycomp_command(*command, "--after", "optimize")[0] == 0
    assert [box["kind"] for box in pictures()[1]["boxes"]] == ["input", "op", "opaque", "output"]


def test_an_unknown_stage_suggests_the_nearest(pycomp_command):
    status, _, said = pycomp_command(
        "view", UNKNOWN, "-p", "onnx-to-ncnn", "--after", "lower-to-ncn", "-o", "graph.html"
    )
    assert status == 1
    assert "lower-to-ncnn" in said
    assert not Path("graph.html").exists()


def test_the_page_cannot_replace_the_model(pycomp_command):
    assert pycomp_command("view", UNKNOWN, "-o", "model.onnx")[0] == 1
    assert Path("model.onnx").read_bytes() == UNKNOWN.SerializeToString()
