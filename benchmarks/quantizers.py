"""The quantizers. Each starts from the ONNX file, and ends with the runtime's files."""

import shutil
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx

from benchmarks.case import Case, Failure
from benchmarks.converters import Converter, Ovc, Pnnx, Pycomp
from benchmarks.samples import Stacks
from pycomp.compiler.run.runtimes import run_onnx
from pycomp.dialects.core import Array
from pycomp.passes.quantize.errors import Reference

OPTIONS = {
    "float32": [],
    "int8": ["--quantize=int8", "--calibration=calibration.npz"],
    "int8 weights": ["--weights=int8"],
    "int4 weights": ["--weights=int4"],
}
"""pycomp's, for each mode."""


class SampledCase(Case):
    """A model with samples to calibrate with, and others that no quantizer sees."""

    def __init__(self, folder: Path, calibration: Stacks, trial: Stacks) -> None:
        super().__init__(folder)
        self.calibration = dict(zip(self.inputs, calibration, strict=True))
        self.trial = [dict(zip(self.inputs, s, strict=True)) for s in zip(*trial, strict=True)]
        self.inputs = self.trial[0]
        self.shapes = {name: self.inputs[name].shape for name in self.shapes}
        nodes = onnx.load(self.path, load_external_data=False).graph.node
        self.is_transformer = sum(node.op_type in ("Softmax", "Attention") for node in nodes) > 1
        exact = [run_onnx(self.path, sample).outputs for sample in self.trial]
        masks = [sample.get("attention_mask") for sample in self.trial]
        self._references = [Reference(column, masks) for column in zip(*exact, strict=True)]

    def error(self, outputs: list[Array]) -> float:
        """The worst output's. The outputs of the trial's samples follow each other."""
        count = len(self._references)
        squares = [
            [reference.squared_error(*each) for each in enumerate(outputs[index::count])]
            for index, reference in enumerate(self._references)
        ]
        return float(np.sqrt(np.mean(squares, 1)).max())


@dataclass
class Quantizer(Converter):
    case: SampledCase
    mode: str

    def prepare(self) -> None:
        np.savez(self.folder / "calibration.npz", **self.case.calibration)
        super().prepare()


class PycompQuantizer(Quantizer, Pycomp):
    def command(self) -> list[str]:
        return [*super().command(), *OPTIONS[self.mode]]


class Nncf(Quantizer, Ovc):
    title = "NNCF"

    def command(self) -> list[str]:
        if find_spec("nncf") is None:
            raise Failure("is not installed")
        script = Path(__file__).with_name("with_nncf.py")
        kind = "transformer" if self.case.is_transformer else "other"
        return [sys.executable, "-P", str(script), self.mode, str(self.case.path), kind]


class NcnnTools(Quantizer, Pnnx):
    title = "pnnx + ncnn2int8"

    def prepare(self) -> None:
        if not (shutil.which("ncnn2table") and shutil.which("ncnn2int8")):
            raise Failure("is not on PATH")
        super().prepare()
        self.run(1)  # so that the tools are not blamed for a model that fails in float
        lists, shapes = self._write_samples()
        plain = ["float.param", "float.bin"]
        small = ["model.ncnn.param", "model.ncnn.bin"]
        for old, new in zip(small, plain, strict=True):
            (self.folder / old).rename(self.folder / new)
        for command in (
            ["ncnn2table", *plain, lists, "table", f"shape={shapes}", "method=kl", "type=1"],
            ["ncnn2int8", *plain, *small, "table"],
        ):
            self.seconds += self.timed(command).seconds

    def _write_samples(self) -> tuple[str, str]:
        """ncnn2table takes a list of float32 .npy files for each input, without the batch axis."""
        lists, shapes = [], []
        for index, stack in enumerate(self.case.calibration.values()):
            port = self.port("in", index, stack[0])
            if (name := port["port"]) is None:
                continue
            dims = [n for axis, n in enumerate(port["shape"]) if axis != port.get("batch_index")]
            arrays = stack.astype(port["dtype"], order="C").view(np.float32).reshape(-1, *dims)
            files = [f"{name}-{number}.npy" for number in range(len(arrays))]
            for file, array in zip(files, arrays, strict=True):
                np.save(self.folder / file, array)
            (self.folder / f"{name}.txt").write_text("".join(f"{file}\n" for file in files))
            lists.append(f"{name}.txt")
            shapes.append(str(dims[::-1]).replace(" ", ""))
        return ",".join(lists), ",".join(shapes)
