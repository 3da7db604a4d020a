"""A chat model as each exporter writes it, kept in the user's cache."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.case import Failure
from tests.chromium import CACHE

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_TASK = "--task=text-generation-with-past"
_OPTIMUM = (
    *("optimum==2.1.0", "optimum-onnx==0.1.0", "optimum-intel==1.27.0", "transformers==4.57.6"),
    *("tokenizers==0.22.2", "huggingface_hub==0.36.2", "requests", "urllib3", "charset_normalizer"),
)


class Exporter(NamedTuple):
    packages: tuple[str, ...]
    """They get a folder of their own, since they need other versions than the benchmark's."""
    command: tuple[str, ...]
    """A module and its arguments, which the folder to write follows."""


EXPORTS = {
    "smollm2": Exporter(_OPTIMUM, ("optimum.exporters.onnx", "--model", MODEL, _TASK)),
    "smollm2-int4": Exporter(
        ("onnxruntime-genai==0.18.0", "onnxruntime-genai-core==0.18.0"),
        (
            *("onnxruntime_genai.models.builder", "-m", MODEL, "-p", "int4", "-e", "cpu"),
            *("--extra_options", "hf_token=false", "-o"),  # a public model needs no login
        ),
    ),
}
OPTIMUM_INTEL = Exporter(
    _OPTIMUM,
    (
        *("optimum.commands.optimum_cli", "export", "openvino", "--model", MODEL, _TASK),
        *("--weight-format=fp32", "--disable-convert-tokenizer"),
    ),
)


def exported(name: str, exporter: Exporter) -> Path:
    """The folder of model.onnx or model.xml. It appears whole or not at all."""
    (root := CACHE / "chat-models").mkdir(parents=True, exist_ok=True)
    if not (root / name).exists():
        print(f"exporting {name} into {root}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=root) as scratch:
            packages, folder = Path(scratch, "packages"), Path(scratch, name)
            install = ["pip", "install", "--quiet", "--no-deps", "--no-compile", "--target"]
            environment = os.environ | {"PYTHONPATH": str(packages)}
            for arguments in [*install, packages, *exporter.packages], [*exporter.command, folder]:
                command = [sys.executable, "-m", *arguments]
                if subprocess.call(command, cwd=scratch, env=environment, stdout=sys.stderr):
                    raise Failure(f"cannot export {name}: {arguments[0]} failed")
            for file in folder.glob("openvino_model.*"):
                file.rename(file.with_stem("model"))
            folder.rename(root / name)
    return root / name
