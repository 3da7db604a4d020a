"""Which constants `--weights fp16` halves."""

import numpy as np
import pytest

from pycomp.compiler import api
from pycomp.dialects import onnx
from pycomp.dialects.core import FLOAT16
from tests.support import BACKENDS, assert_matches, compiled, model, random

WEIGHTS = random(64, 64)


def is_halved(body, w):
    module = compiled(model(body, x="float[64,64]", w=w.astype(np.float32)), "half-weights")
    return any(isinstance(op, onnx.Constant) and op.value.dtype is FLOAT16 for op in module.walk())


@pytest.mark.parametrize(
    ("w", "halved"),
    [
        (WEIGHTS, True),
        (np.where(WEIGHTS > 0, 0, -np.inf), True),
        (np.where(WEIGHTS > 0, 0, -3.4e38), False),
        (np.where(WEIGHTS > 3, 1e5, WEIGHTS), False),
        (WEIGHTS * 1e-6, False),
        (np.arange(64 * 64).reshape(64, 64), False),
    ],
    ids=["weights", "infinite mask", "finite mask", "overflow", "tiny", "indices"],
)
def test_only_what_float16_can_hold_is_halved(w, halved):
    assert is_halved("y = Add(x, w)", w) is halved


@pytest.mark.parametrize(
    "body",
    ["y = Div(x, w)", "y = Less(x, w)", "both = Concat<axis=0>(x, w) y = Cast<to=6>(both)"],
)
def test_constants_whose_last_bits_matter_stay(body):
    assert not is_halved(body, WEIGHTS)


@pytest.mark.parametrize("target", BACKENDS)
def test_the_file_halves_and_the_results_stay_close(target, tmp_path):
    proto = model("y = MatMul(x, w)", x="float[3,256]", w=random(256, 256))
    module = assert_matches(proto, target, weights="fp16", tolerance=2e-3)
    api.write(module, tmp_path, stem="model")
    assert max(path.stat().st_size for path in tmp_path.iterdir()) < 256 * 256 * 2.1
