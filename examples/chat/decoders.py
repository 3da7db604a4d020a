"""Generating with the files of `pycomp model.onnx --decoder`, on OpenVINO or ncnn."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np


class Decoder:
    """A language model that remembers the tokens that it has read."""

    def __init__(self) -> None:
        self.tokens: list[int] = []

    def step(self, new: list[int]) -> np.ndarray:
        """Read more tokens, and give the logits of the next."""
        done, total = len(self.tokens), len(self.tokens) + len(new)
        feed = {
            "input_ids": np.array([new]),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(done, total)[None],
            "beam_idx": np.zeros(1, np.int32),
        }
        logits = self.infer(feed, anew=not done)
        self.tokens += new
        return logits

    def generate(self, prompt: list[int], temperature: float = 0) -> Iterator[int]:
        """Yield tokens for ever. A prompt that extends the earlier tokens reuses the cache."""
        if prompt[:-1][: len(self.tokens)] != self.tokens:
            self.tokens = []
        new, random = prompt[len(self.tokens) :], np.random.default_rng()
        while True:
            logits = self.step(new)
            # The Gumbel-max trick: this samples from softmax(logits / temperature).
            new = [int(np.argmax(logits + temperature * random.gumbel(size=logits.shape)))]
            yield new[0]

    def infer(self, feed: dict[str, np.ndarray], anew: bool) -> np.ndarray:
        raise NotImplementedError


class OpenVino(Decoder):
    """The inference request holds the key-value cache as its state."""

    def __init__(self, folder: Path, **properties: object) -> None:
        import openvino

        super().__init__()
        model = openvino.Core().compile_model(folder / "model.xml", "CPU", properties)
        self.request = model.create_infer_request()
        self.inputs = [port.any_name for port in model.inputs]

    def infer(self, feed: dict[str, np.ndarray], anew: bool) -> np.ndarray:
        if anew:
            self.request.reset_state()
        return self.request.infer({name: feed[name] for name in self.inputs})["logits"][0, -1]


class Ncnn(Decoder):
    """Each step's cache outputs ("presents") are fed to the next step as its "pasts"."""

    def __init__(self, folder: Path, **options: object) -> None:
        import ncnn

        super().__init__()
        self.ports = json.loads((folder / "model.ncnn.io.json").read_text())
        self.net, self.mat, self.cache = ncnn.Net(), ncnn.Mat, {}
        for name, value in options.items():
            setattr(self.net.opt, name, value)
        stem = folder / "model.ncnn"
        if self.net.load_param(f"{stem}.param") or self.net.load_model(f"{stem}.bin"):
            raise RuntimeError(f"ncnn cannot load the model in {folder}")

    def infer(self, feed: dict[str, np.ndarray], anew: bool) -> np.ndarray:
        with self.net.create_extractor() as extractor:
            for port in self.ports["inputs"]:
                if port["port"] is not None:
                    row = feed[port["name"]].ravel().astype(port["dtype"])
                    extractor.input(port["port"], self.mat(row).clone())
            for pair in self.ports["cache"]:
                extractor.input(pair["past"], self.mat() if anew else self.cache.pop(pair["past"]))
            status, logits = extractor.extract("logits")
            if status:
                raise RuntimeError(f"ncnn cannot compute the logits (status {status})")
            for pair in self.ports["cache"]:
                # 1: no copy or repacking
                _, self.cache[pair["past"]] = extractor.extract(pair["present"], 1)
            return logits.numpy().ravel().copy()
