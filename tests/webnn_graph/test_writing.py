"""What `--emit webnn` and `--emit webnn-json` write, and that it computes the model."""

import json
import re

import numpy as np
import onnx
import pytest

from pycomp.compiler.formats import webnn_graph
from pycomp.dialects.core import program
from tests.support import assert_close, compiled, feeds, model, random, reference, run
from tests.text.command import contents, pycomp

FORMS = {"webnn": "m.graph.webnn", "webnn-json": "m.graph.json"}
MODEL = model(
    """c = Conv<pads=[1, 1, 1, 1]>(x, w, b)  p = Pad(c, pads, low)
       h = MaxPool<kernel_shape=[2, 2]>(p)
       l, r = Split<axis=1, num_outputs=2>(h)  j = Concat<axis=2>(r, l)  s = Softmax<axis=2>(j)
       k = Mul(s, half)  n = Cast<to=6>(r)  y = Clip(k, , half)""",
    x="float[1,3,6,6]",
    w=random(4, 3, 3, 3),
    b=random(4),
    pads=[0, 0, 0, 0, 0, 0, 1, 1],
    low=-np.inf,
    half=0.5,
)


def emit(tmp_path, form, proto=MODEL):
    onnx.save(proto, tmp_path / "m.onnx")
    options = ["--pipeline", "onnx-to-webnn", "--emit", form, "-o", tmp_path / "out"]
    assert pycomp(tmp_path / "m.onnx", *options) == 0
    return tmp_path / "out" / FORMS[form]


@pytest.mark.parametrize("form", FORMS)
def test_a_graph_read_back_computes_the_model_in_the_browser(tmp_path, form):
    module = compiled(emit(tmp_path, form), "adapt-to-browser")
    assert_close(run(module, feeds(MODEL), "webnn"), reference(MODEL))


@pytest.mark.parametrize("form", FORMS)
def test_writing_what_was_read_gives_the_same_files(tmp_path, form):
    path = emit(tmp_path, form)
    assert pycomp(path, "--emit", form, "-o", tmp_path / "again") == 0
    assert contents(tmp_path / "again") == contents(path.parent)


def test_the_files_clash_with_no_other_output(tmp_path):
    written = contents(emit(tmp_path, "webnn").parent).keys()
    assert pycomp(tmp_path / "m.onnx", "--pipeline", "onnx-to-webnn", "-o", tmp_path / "js") == 0
    assert written == {"m.graph.webnn", "m.graph.weights", "m.graph.manifest.json"}
    assert written.isdisjoint(contents(tmp_path / "js"))


def test_tensors_follow_the_header_without_gaps(tmp_path):
    folder = emit(tmp_path, "webnn").parent
    weights = (folder / "m.graph.weights").read_bytes()
    tensors = json.loads((folder / "m.graph.manifest.json").read_text())["tensors"].values()
    assert weights[:8] == b"WGWT\1\0\0\0"
    ends = np.cumsum([8, *(4 * np.prod(entry["shape"], dtype=int) for entry in tensors)]).tolist()
    assert [entry["byteOffset"] for entry in tensors] + [len(weights)] == ends


def test_ports_get_names_that_its_grammar_takes(tmp_path, capsys):
    proto = model("y = Add(a, b)  z = Sub(a, b)", a="float[2]", b="float[2]")
    names = {"a": "0", "b": "true:1", "y": "true_1", "z": 'x"\n;'}
    for info in *proto.graph.input, *proto.graph.output:
        info.name = names[info.name]
    for node in proto.graph.node:
        node.input[:], node.output[:] = ([names[n] for n in s] for s in (node.input, node.output))
    module = webnn_graph.read(emit(tmp_path, "webnn", proto))
    ports = [port.name for port in program.inputs(module) + program.outputs(module)]
    assert len(set(ports)) == 4
    assert all(re.fullmatch(r"(?!true|false|null)[A-Za-z_/][\w./]*", port) for port in ports)
    assert "'true:1' is named _true_1" in capsys.readouterr().err


def test_ir_that_is_not_webnn_is_refused(tmp_path, capsys):
    onnx.save(MODEL, tmp_path / "m.onnx")
    options = ["--pipeline", "onnx-to-ncnn", "--emit", "webnn", "-o", tmp_path / "out"]
    assert pycomp(tmp_path / "m.onnx", *options) == 1
    assert "onnx-to-webnn" in capsys.readouterr().err
