"""The example decoder generates what onnxruntime does, token for token."""

import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from pycomp.compiler import api
from tests.support import BACKENDS, compiled, needs, reference, run

EXAMPLE = Path(__file__).parents[2] / "examples" / "decoder"
PROMPT, COUNT = [5, 17, 42], 8


@pytest.fixture(scope="module")
def decoder():
    return runpy.run_path(str(EXAMPLE / "make_model.py"))["make_model"]()


@pytest.fixture(scope="module")
def expected(decoder):
    tokens = with_growing_cache(partial(reference, decoder))
    assert len(set(tokens)) > COUNT // 2
    return tokens


def with_growing_cache(step, hidden_slots=0):
    names = [f"past_{part}{layer}" for layer in (0, 1) for part in ("key", "value")]
    tokens, caches = list(PROMPT), [np.zeros((1, 2, hidden_slots, 16), np.float32)] * len(names)
    for position in range(len(PROMPT) + COUNT - 1):
        inputs = {
            "input_ids": np.array([[tokens[position]]], np.int32),
            "position_ids": np.array([[position]]),
            "attention_mask": np.array([[0] * hidden_slots + [1] * (position + 1)], np.int32),
        }
        logits, *caches = step(inputs | dict(zip(names, caches, strict=True)))
        tokens += [int(logits.argmax())] * (position == len(tokens) - 1)
    return tokens[len(PROMPT) :]


@pytest.mark.parametrize("target", BACKENDS)
def test_fixed_cache(decoder, expected, target, tmp_path):
    module = compiled(decoder, f"onnx-to-{target}", dims={"past": 16, "total": 17})
    api.write(module, tmp_path, stem="decoder")
    generate = runpy.run_path(str(EXAMPLE / "generate.py"))["generate"]
    with needs(target):
        assert generate(tmp_path, target, PROMPT, COUNT) == expected


@pytest.mark.parametrize(("target", "hidden_slots"), [("ngraph", 0), ("ncnn", 1)])
def test_growing_cache(decoder, expected, target, hidden_slots):
    module = compiled(decoder, f"onnx-to-{target}")
    assert with_growing_cache(lambda inputs: run(module, inputs, target), hidden_slots) == expected
