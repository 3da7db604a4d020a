"""Generate tokens with a decoder that was compiled for a cache of a fixed size."""

import argparse
import json
from pathlib import Path

import numpy as np

from pycomp.testing import run_files


def generate(folder: Path, target: str, prompt: list[int], count: int) -> list[int]:
    """The `count` likeliest tokens after the prompt, one by one."""
    ports = json.loads((folder / f"decoder.{target}.io.json").read_text())["inputs"]
    inputs = {port["name"]: np.zeros(port["onnx_shape"], port["dtype"]) for port in ports}
    caches = [array for name, array in inputs.items() if name.startswith("past")]
    mask, tokens, steps = inputs["attention_mask"], list(prompt), len(prompt) + count - 1
    if steps >= mask.size:
        raise SystemExit(f"{steps} tokens do not fit a cache of {mask.size - 1}")
    mask[0, -1] = 1  # the model puts the new token after the last slot
    for position in range(steps):
        inputs["input_ids"][:] = tokens[position]
        inputs["position_ids"][:] = position
        logits, *presents = run_files(target, folder, "decoder", inputs)
        for cache, present in zip(caches, presents, strict=True):
            cache[:, :, position] = present[:, :, -1]
        mask[0, position] = 1
        if position == len(tokens) - 1:
            tokens.append(int(logits.argmax()))
    return tokens[len(prompt) :]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where decoder.onnx was compiled to")
    parser.add_argument("target", choices=["webnn", "ngraph", "ncnn"])
    parser.add_argument("--prompt", type=int, nargs="+", default=[5, 17, 42])
    parser.add_argument("--count", type=int, default=12)
    print(*generate(**vars(parser.parse_args())))
