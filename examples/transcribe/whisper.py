"""Whisper on OpenVINO: from the features of 30 seconds of sound to tokens."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import openvino

import pycomp


class Whisper:
    def __init__(self, export: Path, out: Path) -> None:
        """Compiles optimum's export into `out`."""
        pycomp.compile(export / "encoder_model.onnx", "onnx-to-openvino", out, stem="encoder")
        merged = export / "decoder_model_merged.onnx"
        one = {"batch_size": 1}
        pycomp.compile(merged, "onnx-to-openvino", out, stem="decoder", dims=one, decoder=True)
        core = openvino.Core()
        self.encoder = core.compile_model(out / "encoder.xml", "CPU")
        self.decoder = core.compile_model(out / "decoder.xml", "CPU").create_infer_request()
        self.config = json.loads((export / "generation_config.json").read_text())

    def transcribe(self, features: np.ndarray) -> Iterator[int]:
        """Greedy decoding, after detecting the spoken language."""
        config, encoded, tokens = self.config, self.encoder(features)[0], []

        def step(token: int) -> np.ndarray:
            tokens.append(token)
            feed = {
                "input_ids": [[token]],
                "encoder_hidden_states": encoded,  # only the first step reads it
                "attention_mask": np.ones((1, len(tokens)), np.int64),
                "beam_idx": np.zeros(1, np.int32),
            }
            return self.decoder.infer(feed)["logits"].ravel()

        self.decoder.reset_state()
        logits = step(config["decoder_start_token_id"])
        step(max(config["lang_to_id"].values(), key=lambda language: logits[language]))
        step(config["task_to_id"]["transcribe"])
        logits = step(config["no_timestamps_token_id"])
        logits[config["begin_suppress_tokens"]] = -np.inf
        while len(tokens) < config["max_length"]:
            logits[config["suppress_tokens"]] = -np.inf
            if (token := int(logits.argmax())) == config["eos_token_id"]:
                return
            yield token
            logits = step(token)
