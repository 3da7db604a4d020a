"""Ops that draw random numbers."""

import shlex

import numpy as np
import onnx
import pytest

from pycomp.compiler.cli import main
from tests.ngraph.in_turn import run_in_turn
from tests.support import compiled, model, run

COUNT = 20_000
DRAWS = model(
    f"""a = RandomNormalLike<mean=2.0, scale=3.0>(x) b = RandomNormalLike<mean=2.0, scale=3.0>(x)
    u = RandomUniform<low=-1.0, high=3.0, shape=[{COUNT}], seed=1.5>()
    hit = Bernoulli(x) drawn = Multinomial<sample_size={COUNT}>(logits)""",
    x="float[n]",
    logits=np.log(np.float32([[0.1, 0.6, 0.3]])),
)
FEED = {"x": np.full(COUNT, 0.2, np.float32)}


@pytest.mark.parametrize("target", ["numpy", "onnx", "ngraph"])
def test_each_node_has_its_distribution_and_its_own_numbers(target):
    module = compiled(DRAWS, "" if target == "numpy" else f"onnx-to-{target}")
    a, b, u, hit, drawn = run(module, FEED, target)
    np.testing.assert_allclose([a.mean(), a.std(), u.mean(), u.var()], [2, 3, 1, 4 / 3], atol=0.15)
    assert abs((abs(a - 2) < 3).mean() - 0.683) < 0.025
    assert -1 <= u.min() < u.max() <= 3
    shares = [hit.mean(), *np.bincount(drawn[0]) / COUNT]
    np.testing.assert_allclose(shares, [0.2, 0.1, 0.6, 0.3], atol=0.025)
    if target != "onnx":  # onnxruntime chooses the seeds
        assert abs(np.corrcoef(a, b)[0, 1]) < 0.05


def test_openvino_draws_anew_in_each_run():
    first, second = run_in_turn(compiled(DRAWS, "onnx-to-ngraph"), [FEED, FEED])
    assert not any(map(np.array_equal, first, second))


@pytest.mark.parametrize("target", ["ncnn", "webnn"])
def test_the_refusal_has_the_flags_that_make_all_noise_an_input(target, tmp_path, capsys):
    text = "a = RandomNormalLike(x) s = Add(x, a) b = RandomUniformLike(s) y = Mul(s, b)"
    onnx.save(model(text, x="float[n,3]"), path := tmp_path / "m.onnx")
    command = [str(path), "-p", f"onnx-to-{target}", "-o", str(tmp_path)]
    assert main(command) == 1
    flags = shlex.split(capsys.readouterr().err.splitlines()[-1])
    assert flags == ["--start-at", "a", "--start-at", "b"]
    assert main([*command, *flags]) == 0
