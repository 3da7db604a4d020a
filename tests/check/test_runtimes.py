import json
import sys

import numpy as np
import pytest

from pycomp.compiler import api
from pycomp.compiler.run import runtimes
from tests.support import BACKENDS, assert_close, compiled, feeds, model, needs, node, reference

TWO_WAYS = model(
    "y = Relu(x) z = Less(x, y)", x="float[1,2,3]", unused="float[4]", outputs=["z", "y"]
)
GRAPH_FILES = {"webnn": "a b.mjs", "ngraph": "a b.xml", "ncnn": "a b.ncnn.param"}


def written(proto, target, folder):
    api.write(compiled(proto, f"onnx-to-{target}"), folder, stem="a b")
    return lambda inputs: runtimes.run_files(target, folder, "a b", inputs).outputs


@pytest.mark.parametrize("target", BACKENDS)
def test_arrays_have_the_shapes_and_types_of_the_onnx_model(target, tmp_path):
    with needs(target):
        assert_close(written(TWO_WAYS, target, tmp_path)(feeds(TWO_WAYS)), reference(TWO_WAYS))


@pytest.mark.parametrize("target", BACKENDS)
def test_rejected_files_are_a_failure_that_the_next_run_survives(target, tmp_path):
    with needs(target):
        run = written(TWO_WAYS, target, tmp_path)
        (tmp_path / GRAPH_FILES[target]).write_text("not a graph")
        with pytest.raises(runtimes.RuntimeFailure):
            run(feeds(TWO_WAYS))
        assert_close(written(TWO_WAYS, target, tmp_path)(feeds(TWO_WAYS)), reference(TWO_WAYS))


def test_a_runtime_that_dies_is_reported_and_started_again(tmp_path):
    proto, interface = node("Relu", "float[4]"), tmp_path / "a b.ncnn.io.json"
    with needs("ncnn"):
        run = written(proto, "ncnn", tmp_path)
        ports = json.loads(interface.read_text())
        ports["inputs"][0]["port"] = None  # ncnn crashes on an input that is not fed
        interface.write_text(json.dumps(ports))
        with pytest.raises(runtimes.RuntimeFailure, match="died"):
            run(feeds(proto))
        assert_close(written(proto, "ncnn", tmp_path)(feeds(proto)), reference(proto))


def test_a_missing_runtime_is_named_with_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "ncnn", None)
    with pytest.raises(runtimes.MissingRuntime, match="pip install ncnn"):
        runtimes.require_runtime("ncnn")


def test_a_browser_that_does_not_start_is_named(tmp_path, monkeypatch, request):
    with needs("webnn"):
        run = written(TWO_WAYS, "webnn", tmp_path)
    monkeypatch.setenv("PYCOMP_BROWSER", str(tmp_path / "nowhere"))
    runtimes.stop_runtimes()
    request.addfinalizer(runtimes.stop_runtimes)
    with pytest.raises(runtimes.MissingRuntime, match="nowhere does not start"):
        run(feeds(TWO_WAYS))


def test_the_reference_sums_int8_products_exactly_on_any_processor():
    x, w = np.full((4, 64), 255, np.uint8), np.full((64, 16), 127, np.int8)
    (sums,) = reference(model("y = MatMulInteger(x, w)", x="uint8[4,64]", w=w), [x])
    assert (sums == 64 * 255 * 127).all()
