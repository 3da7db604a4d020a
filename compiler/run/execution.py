"""Running IR of any dialect: `onnx` in the interpreter, and a target's on its real runtime."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp, StringAttr

from pycomp.compiler import api
from pycomp.compiler.check.reference import interpreted
from pycomp.compiler.pass_manager import AfterPass
from pycomp.compiler.plugins.registry import BACKENDS
from pycomp.compiler.run import runtimes
from pycomp.dialects.core import Array, program
from pycomp.dialects.core.errors import collect_warnings


def is_onnx(module: ModuleOp) -> bool:
    """Whether the program has not been lowered."""
    dialects = {op.dialect_name() for op in program.operations(program.body(module))}
    return program.TARGET not in module.attributes and not dialects & set(BACKENDS)


def execute(module: ModuleOp, inputs: Mapping[str, Array]) -> list[Array]:
    """The outputs in the graph's order, with the shapes and types of the ONNX model."""
    return interpreted(module, inputs) if is_onnx(module) else run_written(module, inputs)


def run_written(module: ModuleOp, inputs: Mapping[str, Array]) -> list[Array]:
    if isinstance(target := module.attributes.get(program.TARGET), StringAttr):
        runtimes.require_runtime(target.data)
    with tempfile.TemporaryDirectory() as name:
        compiled = api.write(module, folder := Path(name), stem="model")
        return runtimes.run_files(compiled.target, folder, "model", inputs).outputs


@dataclass(frozen=True)
class Build:
    """A pipeline with its options, to be run again on parts of a model."""

    pipeline: api.Passes
    plugins: api.Plugins = ()
    weights: str | None = None
    int8: bool = False
    writes: bool = False
    """Whether even the `onnx` dialect runs as a file, and not in the interpreter."""

    def apply(self, module: ModuleOp, after_pass: AfterPass | None = None) -> None:
        with collect_warnings():  # the user has seen those of the whole model
            api.run_passes(
                module,
                self.pipeline,
                plugins=self.plugins,
                weights=self.weights,
                int8=self.int8,
                after_pass=after_pass,
            )

    def run(self, module: ModuleOp, inputs: Mapping[str, Array]) -> list[Array]:
        self.apply(module)
        return (run_written if self.writes else execute)(module, inputs)
