import json
import re
from pathlib import Path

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


def test_a_stage_before_a_refusal_can_be_seen(pycomp_command):
    command = "view", UNKNOWN, "-p", "onnx-to-ncnn", "-o", "graph.html"
    assert pycomp_command(*command)[0] == 1
    assert pycomp_command(*command, "--after", "optimize")[0] == 0
    assert [box["kind"] for box in pictures()[1]["boxes"]] == ["input", "op", "opaque", "output"]


def test_an_unknown_stage_suggests_the_nearest(pycomp_command):
    status, _, said = pycomp_command(
        "view", UNKNOWN, "-p", "onnx-to-ncnn", "--after", "lower-to-ncn", "-o", "graph.html"
    )
    assert status == 1
    assert "lower-to-ncnn" in said


def test_the_page_cannot_replace_the_model(pycomp_command):
    assert pycomp_command("view", UNKNOWN, "-o", "model.onnx")[0] == 1
    assert Path("model.onnx").read_bytes() == UNKNOWN.SerializeToString()
