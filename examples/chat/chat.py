"""Fetch a chat model, compile it, and talk to it in the terminal."""

import argparse
import shutil
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path

import numpy as np
from decoders import Decoder, Ncnn, OpenVino
from transformers import AutoTokenizer, GenerationConfig, PreTrainedTokenizerBase, TextStreamer

import pycomp

HERE = Path(__file__).parent
RUNTIMES = {"openvino": OpenVino, "ncnn": Ncnn}
LONGEST_ANSWER = 512


def exported(name: str) -> Path:
    """The folder of the model's ONNX file and tokenizer, which the first call makes."""
    folder = HERE / "model" / name.replace("/", "--")
    if not folder.exists():
        from optimum.exporters.onnx import main_export

        unfinished = HERE / "model/unfinished"
        main_export(name, unfinished, "text-generation-with-past", do_validation=False)
        unfinished.rename(folder)
    return folder


def chat(
    decoder: Decoder, tokenizer: PreTrainedTokenizerBase, ends: set[int], temperature: float
) -> None:
    messages = []
    while question := input("> "):
        messages.append({"role": "user", "content": question})
        prompt = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=False
        )
        tokens = takewhile(lambda token: token not in ends, decoder.generate(prompt, temperature))
        answer, streamer = [], TextStreamer(tokenizer)
        for token in islice(tokens, LONGEST_ANSWER):
            answer.append(token)
            streamer.put(np.array([token]))
        streamer.end()
        messages.append({"role": "assistant", "content": tokenizer.decode(answer)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=[*RUNTIMES, "webnn"], default="openvino")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--temperature", type=float, default=0.2, help="0 takes the likeliest")
    args = parser.parse_args()

    source, out = exported(args.model), HERE / "out"
    tokenizer = AutoTokenizer.from_pretrained(source)
    if not tokenizer.chat_template:
        parser.error(f"{args.model} is no chat model: its tokenizer has no chat template")
    pycomp.compile(source / "model.onnx", f"onnx-to-{args.target}", out, decoder=True)
    if args.target == "webnn":
        # keeps the chat template in tokenizer_config.json
        tokenizer.save_pretrained(out, save_jinja_files=False)
        shutil.copy(source / "generation_config.json", out)
        print(f"Compiled into {out}. README.md says how to open the page.")
        return
    decoder = RUNTIMES[args.target](out)
    ends = set(np.ravel(GenerationConfig.from_pretrained(source).eos_token_id))
    print("Ask something. An empty line ends the chat.")
    with suppress(EOFError, KeyboardInterrupt):
        chat(decoder, tokenizer, ends, args.temperature)


if __name__ == "__main__":
    main()
