"""The converters. A peer's files get an interface file like ours, so that one runner runs both."""

import json
import re
import subprocess
import sys
import sysconfig
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar, NamedTuple

import onnx

from benchmarks.case import Case, Failure
from pycomp.compiler.backend import Port, Ran
from pycomp.compiler.run.runtimes import run_files
from pycomp.compiler.write.interface import INTERFACE_VERSION
from pycomp.dialects.core import Array

TIMEOUT_SECONDS = 900
_SCRIPTS = Path(sysconfig.get_path("scripts"))
STOPWATCH = [sys.executable, "-S", "-P", str(Path(__file__).with_name("stopwatch.py"))]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


@dataclass
class Contender(ABC):
    """One way to get a model onto a target, with a folder for its files."""

    title: ClassVar[str]
    case: Case
    target: str
    folder: Path

    @abstractmethod
    def prepare(self) -> None:
        """Do whatever comes before `run`."""

    @abstractmethod
    def run(self, times: int) -> Ran: ...


class Converter(Contender):
    @abstractmethod
    def command(self) -> list[str]:
        """It writes `model.*` in the current folder."""

    def convert(self) -> Cost:
        return self.timed(self.command())

    def timed(self, command: list[str]) -> Cost:
        done = subprocess.run(
            [*STOPWATCH, str(TIMEOUT_SECONDS), *command],
            cwd=self.folder,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            raise Failure("does not convert", done.stderr)
        seconds, peak = map(float, done.stdout.split())
        return Cost(seconds, peak / 1e6)

    def prepare(self) -> None:
        self.seconds = self.convert().seconds

    def run(self, times: int) -> Ran:
        return run_files(self.target, self.folder, "model", self.case.inputs, times)


class Pycomp(Converter):
    title = "pycomp"

    def command(self) -> list[str]:
        shapes = (f"--input-shape={name}={_listed(s)}" for name, s in self.case.shapes.items())
        pipeline = f"--pipeline=onnx-to-{self.target}"
        return [str(_SCRIPTS / "pycomp"), str(self.case.path), pipeline, *shapes, "-o", "."]


class Peer(Converter):
    @abstractmethod
    def port(self, side: str, index: int, array: Array) -> Port:
        """How its model's port differs from the array. `side` is "in" or "out"."""

    def prepare(self) -> None:
        super().prepare()
        sides = {"in": self.case.inputs.items(), "out": [("", a) for a in self.case.expected]}
        interface = {
            f"{side}puts": [
                {"name": name, "shape": array.shape, "dtype": array.dtype.name}
                | {"onnx_shape": array.shape, "onnx_dtype": array.dtype.name}
                | self.port(side, index, array)
                for index, (name, array) in enumerate(arrays)
            ]
            for side, arrays in sides.items()
        }
        text = json.dumps({"version": INTERFACE_VERSION, **interface})
        (self.folder / f"model.{self.target}.io.json").write_text(text)


class Ovc(Peer):
    title = "ovc"

    def command(self) -> list[str]:
        arrays = self.case.inputs.items()
        shapes = ",".join(f"{name}[{_listed(array.shape)}]" for name, array in arrays)
        options = ["--output_model=model.xml", "--compress_to_fp16=False"]
        options += [f"--input={shapes}"] if self.case.shapes else []
        return [str(_SCRIPTS / "ovc"), str(self.case.path), *options]

    def port(self, side: str, index: int, array: Array) -> Port:
        return {"port": index}


class Pnnx(Peer):
    title = "pnnx"
    newest_ir_version = 10

    def command(self) -> list[str]:
        """Its binary, without the Python wrapper that loads PyTorch, on a copy that it can read."""
        if (package := find_spec("pnnx")) is None or not package.origin:
            raise Failure("is not installed")
        if not (copy := self.folder / "model.onnx").exists():
            model = onnx.load(self.case.path)
            model.ir_version = min(model.ir_version, self.newest_ir_version)
            onnx.save(model, copy)
        shapes = ",".join(
            f"[{_listed(array.shape)}]{array.dtype.kind}{8 * array.itemsize}"
            for array in self.case.inputs.values()
        )
        options = ["fp16=0", f"inputshape={shapes}"] if self.case.shapes else ["fp16=0"]
        return [str(Path(package.origin).with_name("pnnx")), copy.name, *options]

    def convert(self) -> Cost:
        cost = super().convert()
        if not (self.folder / "model_ncnn.py").exists():
            raise Failure("does not convert")
        return cost

    def port(self, side: str, index: int, array: Array) -> Port:
        """As the script that it writes beside the model feeds and reads it."""
        name, script = f"{side}{index}", (self.folder / "model_ncnn.py").read_text()
        embeds = b"\nEmbed " in (self.folder / "model.ncnn.param").read_bytes()
        port: Port = {
            "port": name if f'"{name}"' in script else None,
            "dtype": "int32" if side == "in" and embeds and array.dtype.kind in "iu" else "float32",
            "shape": array.shape or (1,),
        }
        if batch := re.search(rf"\b{name}\.numpy\(.*batch_index=(\d+)", script):
            port["batch_index"] = int(batch[1])
        return port


def _listed(dims: Iterable[int]) -> str:
    return ",".join(map(str, dims))
