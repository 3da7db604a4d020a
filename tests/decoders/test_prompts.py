"""The interpreter runs a decoder's first step, so prompts can calibrate it."""

import numpy as np
import pytest

from pycomp.compiler.run.samples import read_samples
from pycomp.dialects.core import CompileError, program
from pycomp.passes.calibration import observe
from pycomp.passes.decoder import MakeDecoder
from tests.decoders.models import (
    FORMS,
    GROUPS,
    SIZE,
    WIDTH,
    decoder,
    expected_logits,
    expected_of_merged,
    merged,
    steps,
)
from tests.support import assert_close, compiled, random


def logits(proto, sample, batched=True):
    module = compiled(proto, MakeDecoder(batched))
    (outputs,) = observe(module, read_samples([sample]), lambda value, array: None)
    return outputs


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("form", FORMS)
def test_ids_are_enough(form, batch):
    proto, (feed,) = decoder(form), steps([5], batch)
    ids = feed["input_ids"].squeeze()
    assert_close(logits(proto, ids, batched=batch > 1), expected_logits(proto, [feed]))


def test_a_given_mask_counts_and_empty_pasts_do_not():
    proto, (feed,) = decoder("products"), steps([5])
    feed["attention_mask"][:, 0] = 0
    sample = feed | {"old_k0": np.zeros((1, GROUPS, 0, SIZE))}
    assert_close(logits(proto, sample), expected_logits(proto, [feed]))


def test_an_encoders_output_goes_with_the_prompt():
    sample = {"input_ids": next(steps())["input_ids"], "encoded": random(1, 7, WIDTH)}
    assert_close(logits(merged(), sample), expected_of_merged(merged(), [sample]))


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ({"old_k1": random(1, GROUPS, 2, SIZE)}, "'old_k1' holds earlier tokens"),
        ({"attention_mask": np.ones((1, 5))}, "the mask needs 3 columns"),
    ],
)
def test_a_sample_cannot_continue_earlier_tokens(more, reason):
    with pytest.raises(CompileError, match=reason):
        logits(decoder("products"), next(steps()) | more)


@pytest.mark.parametrize("target", ["ngraph", "ncnn"])
def test_prompts_show_what_needs_float32(target):
    def kept(**options):
        module = compiled(proto, f"onnx-to-{target}", decoder=True, **options)
        return sum(getattr(op, "full_precision", False) for op in program.body(module).ops)

    proto = decoder("products")
    weights = next(each for each in proto.graph.initializer if each.name == "wv0")
    weights.raw_data = (random(*weights.dims) * 1e4).tobytes()
    assert kept(calibration={"input_ids": np.arange(12).reshape(2, 6)}) > kept()
