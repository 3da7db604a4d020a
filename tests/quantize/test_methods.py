"""Each method lowers the real error of a model that needs it, against the pipeline without it."""

import numpy as np
import pytest

from pycomp.passes.quantize import Quantize
from pycomp.passes.quantize.weights import RoundWeights
from tests.quantize.models import CASES, case, with_inputs
from tests.quantize.trying import INT8, WEIGHTS_4, tried, weights
from tests.support import compiled, op_names, random


def error(made, replaced=None, **options):
    """`replaced` has the passes that stand in for some, by name."""
    proto, samples = made
    passes = []
    for each in Quantize(**options).passes():
        passes += (replaced or {}).get(each.name, [each])
    return tried(proto, "onnx", samples, pipeline=["optimize", *passes]).errors[0]


def test_equalizing_evens_out_channels():
    made = CASES["uneven inputs"]()
    assert error(made, **INT8) < 0.2 * error(made, {"equalize-channels": []}, **INT8)


def test_equalizing_centres_channels():
    made = case("y = MatMul(x, w)", (64, 64), w=weights(64, 64))
    made = with_inputs(made, lambda x: x + 20 * random(64))
    assert error(made, **INT8) < 0.5 * error(made, {"equalize-channels": []}, **INT8)


def test_ranges_clip_outliers_that_count_for_nothing(monkeypatch):
    w = weights(64, 64)
    w[0] = 0
    made = with_inputs(case("y = MatMul(x, w)", (64, 64), w=w), lambda x: x * [8, *[1] * 63])
    alone = {"equalize-channels": []}
    chosen = error(made, alone, **INT8)
    monkeypatch.setattr("pycomp.passes.quantize.ranges._SHARES", np.ones(1))
    assert chosen < 0.6 * error(made, alone, **INT8)


class Nearest(RoundWeights):
    def _rows(self, module, readers):
        return None


def test_feedback_cancels_errors_among_correlated_inputs():
    made = case("y = MatMul(x, w)", (64, 64), w=weights(64, 64))
    made = with_inputs(made, lambda x: x[:, :8] @ random(8, 64) + x / 9)
    nearest = error(made, {"round-weights": [Nearest()]}, **WEIGHTS_4)
    assert error(made, **WEIGHTS_4) < 0.5 * nearest


def test_biases_restore_the_means():
    made = with_inputs(case("y = MatMul(x, w)", (64, 64), w=weights(64, 64)), lambda x: x + 9)
    plain = {"equalize-channels": [], "round-weights": [Nearest()]}
    assert error(made, plain, **INT8) < 0.5 * error(made, plain | {"correct-biases": []}, **INT8)


_SPREAD = np.geomspace(0.03, 30, 32, dtype=np.float32)


@pytest.mark.parametrize(
    "made",
    [
        case(
            "a = Conv(x, v) r = Relu(a) y = Conv<pads=[1,1,1,1]>(r, w)",
            (1, 32, 12, 12),
            v=weights(32, 32, 1, 1) * _SPREAD[:, None, None, None],
            w=weights(32, 32, 3, 3) / _SPREAD[:, None, None],
        ),
        case(
            "n = LayerNormalization(x, g, b) y = MatMul(n, w)",
            (64, 32),
            g=_SPREAD,
            b=_SPREAD * 3,
            w=weights(32, 64) / _SPREAD[:, None],
        ),
    ],
    ids=["convolution", "normalization"],
)
def test_scales_fold_into_what_makes_the_activation(made):
    proto, samples = made
    names = op_names(compiled(proto, "onnx-to-onnx", calibration=samples, **INT8))
    assert "onnx.Mul" not in names[names.index("onnx.Conv") if "onnx.Conv" in names else 0 :]
    unfolded = error(made, {"fold-channel-scales": []}, **INT8)
    assert error(made, **INT8) == pytest.approx(unfolded, rel=0.05)
    assert unfolded < 0.1


def test_a_limit_leaves_only_the_layer_that_hurts_in_float():
    w = [weights(64, 64, seed=seed) for seed in range(4)]
    w[2][0] *= 50  # outliers that take every output's codes, for an input that is always 0
    w[1][:, 0] = 0
    body = """m0 = MatMul(x, w0) t0 = Tanh(m0) m1 = MatMul(t0, w1) t1 = Tanh(m1)
              m2 = MatMul(t1, w2) t2 = Tanh(m2) y = MatMul(t2, w3)"""
    proto, samples = case(body, (32, 64), **{f"w{n}": each for n, each in enumerate(w)})
    unlimited = tried(proto, "ngraph", samples, weights="int8")
    assert unlimited.errors[0] > 0.05
    assert unlimited.report.layers[0].node == "m2"
    limited = tried(proto, "ngraph", samples, weights="int8", max_error=0.05)
    assert [each.node for each in limited.report.layers if each.form == "float"] == ["m2"]
    assert limited.errors[0] <= 0.05
    limited.assert_honest()
    by_hand = tried(proto, "ngraph", samples, weights="int8", keep_float32="m2")
    assert by_hand.errors == pytest.approx(limited.errors, rel=1e-3)


@pytest.mark.parametrize(("limit", "form"), [(0, "float"), (0.5, "int8")])
def test_limits_that_none_and_all_meet(limit, form):
    proto, samples = CASES["conv"]()
    result = tried(proto, "ncnn", samples, max_error=limit, **INT8)
    assert result.forms == [form] * 2
    assert result.errors[0] <= limit + 1e-5
