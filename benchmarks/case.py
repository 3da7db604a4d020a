"""One model, with its inputs and what onnxruntime makes of them."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from pycomp.compiler import api
from pycomp.compiler.check.compare import tolerance_for
from pycomp.compiler.check.inputs import candidates
from pycomp.compiler.run.runtimes import run_onnx
from pycomp.dialects import onnx
from pycomp.dialects.core import Array, is_static, program

LEAST_TOLERANCE = 0.01
"""This check is for models that are plainly wrong, whose speed would mean nothing."""
_QUANTIZING = onnx.QuantizeLinear | onnx.DequantizeLinear | onnx.DynamicQuantizeLinear


class Failure(Exception):
    """Why a converter has no measurement for a model."""


def arrays_for(names: Sequence[str], file: Path) -> dict[str, Array]:
    """From an .npz file that has them by name or in order."""
    arrays = dict(np.load(file))
    keys = {name: name if name in arrays else f"arr_{i}" for i, name in enumerate(names)}
    if missing := [name for name, key in keys.items() if key not in arrays]:
        raise Failure(f"{file} has no array for the input {missing[0]!r}")
    return {name: arrays[key] for name, key in keys.items()}


class Case:
    """A folder with `model.onnx`, and perhaps `inputs.npz`, whose arrays bind its open sizes."""

    def __init__(self, folder: Path) -> None:
        self.name, self.path = folder.name, folder.absolute() / "model.onnx"
        module = api.load(self.path)
        ports = program.inputs(module)
        if (given := folder / "inputs.npz").exists():
            self.inputs = arrays_for([port.name for port in ports], given)
        else:
            self.inputs = next(candidates(module, seed=0))
        self.shapes = {p.name: self.inputs[p.name].shape for p in ports if not is_static(p.value)}
        self.is_quantized = any(isinstance(op, _QUANTIZING) for op in module.walk())
        self.tolerance = tolerance_for(module, {})
        if self.tolerance.share < LEAST_TOLERANCE:
            self.tolerance = tolerance_for(module, {}, share=LEAST_TOLERANCE)

    @cached_property
    def expected(self) -> list[Array]:
        return run_onnx(self.path, self.inputs).outputs

    def check(self, outputs: Sequence[Array]) -> None:
        if self.tolerance.fault(outputs, self.expected):
            raise Failure("wrong result")
