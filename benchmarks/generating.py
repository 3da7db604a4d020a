"""One measurement of `generation`. Its arguments are a runtime, a folder and an .npz to write.

It imports only that runtime, and drives it with the loop of examples/chat.
"""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

from examples.chat.decoders import Decoder, Ncnn, OpenVino

CONTEXTS, STEPS = (32, 1000), 24
HEAD_SIZE = 64
"""SmolLM2's, which onnxruntime-genai's export leaves open."""


class OnnxRuntime(Decoder):
    """Each step's presents are the next step's pasts, which optimum's names pair."""

    def __init__(self, folder: Path) -> None:
        import onnxruntime

        super().__init__()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(folder / "model.onnx", options)
        self.shapes = {port.name: port.shape for port in self.session.get_inputs()}
        self.pasts = [name for name in self.shapes if name.startswith("past")]
        self.presents = [name.replace("past_key_values", "present") for name in self.pasts]
        self.cache: list[np.ndarray] = []

    def infer(self, feed: dict[str, np.ndarray], anew: bool) -> np.ndarray:
        if anew:
            heads = (self.shapes[name][1] for name in self.pasts)
            self.cache = [np.zeros((1, count, 0, HEAD_SIZE), np.float32) for count in heads]
        given = {name: array for name, array in feed.items() if name in self.shapes}
        given.update(zip(self.pasts, self.cache, strict=True))
        logits, *self.cache = self.session.run(["logits", *self.presents], given)
        return logits[0, -1].copy()


RUNTIMES = {
    "onnx": OnnxRuntime,
    "ngraph": partial(OpenVino, INFERENCE_NUM_THREADS=1, INFERENCE_PRECISION_HINT="f32"),
    "ncnn": partial(Ncnn, num_threads=1, use_fp16_storage=False, use_fp16_arithmetic=False),
}


def timed(decoder: Decoder, context: int) -> tuple[list[float], np.ndarray]:
    """The seconds for a prompt and for each later token, and the last logits."""
    tokens = np.random.default_rng(0).integers(20, 50, context + STEPS).tolist()
    decoder.tokens, seconds = [], []
    for new in [tokens[:context], *([token] for token in tokens[context:])]:
        start = time.perf_counter()
        logits = decoder.step(new)
        seconds.append(time.perf_counter() - start)
    return seconds, logits


def main(runtime: str, folder: str, results: str) -> None:
    decoder = RUNTIMES[runtime](Path(folder))
    timed(decoder, CONTEXTS[0])  # runtimes repack their weights in the first step
    seconds, logits = zip(*(timed(decoder, context) for context in CONTEXTS), strict=True)
    rates = [1 / np.median(each[1:]) for each in seconds]
    np.savez(results, figures=[*rates, seconds[-1][0]], logits=logits)


if __name__ == "__main__":
    main(*sys.argv[1:])
