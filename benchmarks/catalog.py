"""The public models of the benchmark, fetched or exported once into the user's cache."""

import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.chromium import CACHE


@dataclass(frozen=True)
class Published:
    """An ONNX file of a text encoder, as its makers publish it."""

    repository: str
    file: str
    tokens: int = 128

    def write(self, folder: Path) -> None:
        from huggingface_hub import hf_hub_download

        shutil.copyfile(hf_hub_download(self.repository, self.file), folder / "model.onnx")
        ids = np.random.default_rng(0).integers(1000, 2000, (1, self.tokens))
        np.savez(
            folder / "inputs.npz", input_ids=ids, attention_mask=ids * 0 + 1, token_type_ids=ids * 0
        )


@dataclass(frozen=True)
class Exported:
    """A model of transformers through PyTorch's exporter: one input, and its first output."""

    repository: str
    auto_class: str
    shape: tuple[int, ...]
    """Of rank 2 for tokens."""
    submodule: str = ""

    def write(self, folder: Path) -> None:
        import torch
        import transformers

        loader = getattr(transformers, self.auto_class)
        whole = loader.from_pretrained(self.repository, dtype=torch.float32)
        whole.config.use_cache = False
        network = torch.nn.Sequential(whole.get_submodule(self.submodule)).eval()
        network.register_forward_hook(lambda _module, _inputs, outputs: outputs[0])
        torch.manual_seed(0)
        x = torch.randint(1000, self.shape) if len(self.shape) == 2 else torch.randn(self.shape)
        torch.onnx.export(network, (x,), folder / "model.onnx", opset_version=20, verbose=False)
        np.savez(folder / "inputs.npz", x.numpy())


_IMAGES = "AutoModelForImageClassification", (1, 3, 224, 224)
_TEXT = "AutoModelForCausalLM", (1, 32)
CATALOG = {
    "gpt2": Exported("openai-community/gpt2", *_TEXT),
    "minilm": Published("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm-int8": Published("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "resnet50": Exported("microsoft/resnet-50", *_IMAGES),
    "smollm2": Exported("HuggingFaceTB/SmolLM2-135M-Instruct", *_TEXT),
    "vit-base": Exported("google/vit-base-patch16-224", *_IMAGES),
    "whisper-encoder": Exported("openai/whisper-tiny", "AutoModel", (1, 80, 3000), "encoder"),
}


def public_models(only: re.Pattern[str]) -> Iterator[Path]:
    """The folder of each model whose name matches. One appears whole or not at all."""
    (root := CACHE / "models").mkdir(parents=True, exist_ok=True)
    for name in filter(only.search, CATALOG):
        if not (root / name).exists():
            print(f"fetching {name} into {root}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=root) as scratch, redirect_stdout(sys.stderr):
                (folder := Path(scratch, name)).mkdir()
                CATALOG[name].write(folder)
                folder.rename(root / name)
        yield root / name
