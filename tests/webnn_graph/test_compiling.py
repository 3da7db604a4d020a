"""A graph that never was ONNX, compiled for each target."""

import numpy as np
import pytest

import pycomp as api
from tests.support import BACKENDS, needs, random
from tests.text.command import pycomp

GRAPH = """webnn_graph "g" v1 {
  inputs { x: f32[1, 6, 6, 2]; w: f32[3, 3, 2, 4]; }
  consts { half: f32[] @scalar(0.5); }
  nodes {
    c = conv2d(x, w, inputLayout="nhwc", filterLayout="hwio", padding=[1, 1, 1, 1]);
    p = averagePool2d(c, windowDimensions=[3, 3], strides=[2, 2], padding=[1, 1, 1, 1],
                      layout="nhwc");
    large = greater(p, half);
    y = where(large, p, half);
  }
  outputs { y; }
}"""


@pytest.fixture
def source(tmp_path):
    (path := tmp_path / "g.webnn").write_text(GRAPH)
    return path


def expected(x, w):
    def windows(image, fill):
        padded = np.pad(image, [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=fill)
        return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))

    c = np.einsum("nhwiab,abio->nhwo", windows(x, 0), w)
    return np.maximum(np.nanmean(windows(c, np.nan)[:, ::2, ::2], (4, 5)), 0.5)


@pytest.mark.parametrize("target", [*BACKENDS, "onnx"])
def test_it_compiles_and_passes_the_check(target, source, tmp_path, capsys):
    with needs(target):
        pipeline = [] if target == "webnn" else ["--pipeline", f"onnx-to-{target}"]
        assert pycomp(source, *pipeline, "-o", tmp_path / "out", "--check") == 0
        assert "check  passed" in capsys.readouterr().err


@pytest.mark.parametrize("target", BACKENDS)
def test_the_api_takes_it_too(target, source):
    x, w, module = random(1, 6, 6, 2), random(3, 3, 2, 4), api.load(source)
    api.run_passes(module, f"onnx-to-{target}")
    with needs(target):
        np.testing.assert_allclose(api.run(module, [x, w])["y"], expected(x, w), 1e-4, 1e-5)


def test_a_pass_for_any_dialect_leaves_it_webnn(source):
    api.run_passes(module := api.load(source), "fold-casts")
    assert "onnx." not in api.to_text(module)
