"""Running IR of any dialect: `onnx` in the interpreter, and a target's on its real runtime."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp, StringAttr

from pycomp.compiler import pass_manager
from pycomp.compiler.pass_manager import AfterPass, Passes, Step
from pycomp.compiler.plugins.blame import blaming_plugins
from pycomp.compiler.plugins.built_in import TARGETS
from pycomp.compiler.plugins.effect import in_effect
from pycomp.compiler.plugins.extensions import Extensions
from pycomp.compiler.run import runtimes
from pycomp.compiler.write.files import write
from pycomp.dialects.core import Array, program
from pycomp.dialects.core.errors import collect_warnings
from pycomp.dialects.onnx.interpreter import interpret
from pycomp.passes.options import Options


def is_onnx(module: ModuleOp, extensions: Extensions) -> bool:
    """Whether the program has not been lowered."""
    dialects = {op.dialect_name() for op in program.operations(program.body(module))}
    targets = {*(target.name for target in TARGETS), *extensions.backends}
    return program.TARGET not in module.attributes and not dialects & targets


def execute(module: ModuleOp, inputs: Mapping[str, Array], extensions: Extensions) -> list[Array]:
    """The outputs in the graph's order, with the shapes and types of the ONNX model."""
    if is_onnx(module, extensions):
        with in_effect(extensions), blaming_plugins(extensions, "running the model"):
            return interpreted(module, inputs)
    return _run_written(module, inputs, extensions)


def interpreted(module: ModuleOp, inputs: Mapping[str, Array]) -> list[Array]:
    return interpret(module, [inputs[port.name] for port in program.inputs(module)])


def _run_written(
    module: ModuleOp,
    inputs: Mapping[str, Array],
    extensions: Extensions,
    setting: str | None = None,
) -> list[Array]:
    if isinstance(target := module.attributes.get(program.TARGET), StringAttr):
        runtimes.require_runtime(target.data, extensions)
    with tempfile.TemporaryDirectory() as name:
        written = write(module, folder := Path(name), "model", None, extensions, ())
        ran = runtimes.run_files(written.target, folder, "model", inputs, 1, extensions, setting)
        return ran.outputs


@dataclass(frozen=True)
class Build:
    """A pipeline with its options, to be run again on parts of a model."""

    pipeline: Passes
    extensions: Extensions = field(default_factory=Extensions)
    options: Options = field(default_factory=Options)
    writes: bool = False
    """Whether even the `onnx` dialect runs as a file, and not in the interpreter."""
    setting: str | None = None
    """One of the runner's `settings`, for the files to run with."""

    def steps(self, module: ModuleOp) -> list[Step]:
        # a cut has new outputs, whose types may be narrowed
        lenient = replace(self.options, strict=False)
        with collect_warnings():
            return pass_manager.schedule(module, self.pipeline, self.extensions, lenient)

    def quantizes(self, module: ModuleOp) -> bool:
        return any(step.options.quantizes for step in self.steps(module))

    def apply(
        self, module: ModuleOp, after_pass: AfterPass | None = None, steps: Sequence[Step] = ()
    ) -> None:
        """Run all steps, or the given ones."""
        with collect_warnings():  # the user has seen those of the whole model
            pass_manager.run(module, steps or self.steps(module), self.extensions, after_pass)

    def run(self, module: ModuleOp, inputs: Mapping[str, Array]) -> list[Array]:
        self.apply(module)
        if self.writes:
            return _run_written(module, inputs, self.extensions, self.setting)
        return execute(module, inputs, self.extensions)
