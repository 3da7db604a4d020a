"""The examples' loops choose onnxruntime's tokens, on tiny models with optimum's ports."""

import json
import runpy
from itertools import islice
from pathlib import Path

import numpy as np
import onnx
import pytest

from pycomp.compiler import api
from tests.decoders.models import WIDTH, decoder, expected_logits, expected_of_merged, merged, steps
from tests.support import compiled, model, needs, random

EXAMPLES = Path(__file__).parents[2] / "examples"


def likeliest(proto, prompt, count):
    """By onnxruntime, which reads all tokens anew each time."""
    tokens = list(prompt)
    for _ in range(count):
        feed = next(steps([len(tokens)])) | {"input_ids": np.array([tokens])}
        tokens.append(int(expected_logits(proto, [feed])[0].argmax()))
    return tokens[len(prompt) :]


@pytest.mark.parametrize("form", ["products", "group-query"])
@pytest.mark.parametrize(
    ("target", "name", "options"),
    [
        ("ngraph", "OpenVino", {"INFERENCE_PRECISION_HINT": "f32"}),
        ("ncnn", "Ncnn", {"num_threads": 1, "use_fp16_storage": False}),
    ],
)
def test_chat_reads_only_what_is_new(target, name, options, form, tmp_path):
    proto = decoder(form)
    api.write(compiled(proto, f"onnx-to-{target}", decoder=True), tmp_path)
    with needs(target):
        chat = runpy.run_path(str(EXAMPLES / "chat/decoders.py"))[name](tmp_path, **options)
    step, read = chat.step, []
    chat.step = lambda new: read.append(len(new)) or step(new)
    first = [5, 17, 42]
    second = [*first, *likeliest(proto, first, 3), 7, 9]
    for prompt in (first, second, [8, *second], [8, 5]):
        assert list(islice(chat.generate(prompt), 3)) == likeliest(proto, prompt, 3)
    assert read[::3] == [3, 3, 9, 2]


def test_transcribe(tmp_path):
    proto = merged(masked=False, encoded="encoder_hidden_states")
    for port in proto.graph.input[:-1]:
        port.type.tensor_type.shape.dim[0].dim_param = "batch_size"
    onnx.save(proto, tmp_path / "decoder_model_merged.onnx")
    onnx.save(model("y = Neg(x)", x=f"float[1,7,{WIDTH}]"), tmp_path / "encoder_model.onnx")
    languages, suppressed = [1, 2, 3], list(range(10))
    config = {
        "decoder_start_token_id": 0,
        "lang_to_id": {str(each): each for each in languages},
        "task_to_id": {"transcribe": 4},
        "no_timestamps_token_id": 5,
        "eos_token_id": 6,
        "begin_suppress_tokens": [],
        "suppress_tokens": suppressed,
        "max_length": 8,
    }
    (tmp_path / "generation_config.json").write_text(json.dumps(config))
    with needs("ngraph"):
        example = runpy.run_path(str(EXAMPLES / "transcribe/whisper.py"))
    whisper = example["Whisper"](tmp_path, tmp_path / "out")

    def logits(tokens, features):
        feed = {"input_ids": np.array([tokens]), "encoded": -features}
        return expected_of_merged(merged(), [feed])[0].ravel()

    for features in random(2, 1, 7, WIDTH):
        tokens = [0, languages[logits([0], features)[languages].argmax()], 4, 5]
        while len(tokens) < config["max_length"]:
            tokens.append(len(suppressed) + logits(tokens, features)[len(suppressed) :].argmax())
        assert list(whisper.transcribe(features)) == tokens[4:]
