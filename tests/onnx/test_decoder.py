"""With its cache in the ports, a decoder generates what onnxruntime does, token for token."""

from functools import partial

import numpy as np
import pytest

from pycomp.compiler import api
from pycomp.testing import run_files
from tests.decoders.one_token import make_model
from tests.support import BACKENDS, compiled, needs, reference, run

PROMPT, COUNT = [5, 17, 42], 8
PASTS = [f"past_{part}{layer}" for layer in (0, 1) for part in ("key", "value")]


@pytest.fixture(scope="module")
def decoder():
    return make_model()


@pytest.fixture(scope="module")
def expected(decoder):
    tokens = with_growing_cache(partial(reference, decoder))
    assert len(set(tokens)) > COUNT // 2
    return tokens


def with_growing_cache(step, hidden_slots=0):
    tokens, caches = list(PROMPT), [np.zeros((1, 2, hidden_slots, 16), np.float32)] * len(PASTS)
    for position in range(len(PROMPT) + COUNT - 1):
        inputs = {
            "input_ids": np.array([[tokens[position]]], np.int32),
            "position_ids": np.array([[position]]),
            "attention_mask": np.array([[0] * hidden_slots + [1] * (position + 1)], np.int32),
        }
        logits, *caches = step(inputs | dict(zip(PASTS, caches, strict=True)))
        tokens += [int(logits.argmax())] * (position == len(tokens) - 1)
    return tokens[len(PROMPT) :]


def with_fixed_cache(step, slots):
    tokens, caches = list(PROMPT), np.zeros((len(PASTS), 1, 2, slots, 16), np.float32)
    for position in range(len(PROMPT) + COUNT - 1):
        inputs = {
            "input_ids": np.array([[tokens[position]]]),
            "position_ids": np.array([[position]]),
            "attention_mask": np.array([[1] * position + [0] * (slots - position) + [1]]),
        }
        logits, *presents = step(inputs | dict(zip(PASTS, caches, strict=True)))
        caches[..., position, :] = np.stack(presents)[..., -1, :]
        tokens += [int(logits.argmax())] * (position == len(tokens) - 1)
    return tokens[len(PROMPT) :]


@pytest.mark.parametrize("target", BACKENDS)
def test_fixed_cache(decoder, expected, target, tmp_path):
    api.write(compiled(decoder, f"onnx-to-{target}", dims={"past": 16, "total": 17}), tmp_path)
    with needs(target):
        assert with_fixed_cache(partial(run_files, target, tmp_path, "model"), 16) == expected


@pytest.mark.parametrize(("target", "hidden_slots"), [("ngraph", 0), ("ncnn", 1)])
def test_growing_cache(decoder, expected, target, hidden_slots):
    module = compiled(decoder, f"onnx-to-{target}")
    assert with_growing_cache(lambda inputs: run(module, inputs, target), hidden_slots) == expected
