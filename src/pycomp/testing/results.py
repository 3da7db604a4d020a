"""Assertions about what programs and compiled files compute."""

from collections.abc import Mapping
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from pycomp.compiler import api
from pycomp.compiler.backend import Ran
from pycomp.compiler.check.verdict import check, with_blame
from pycomp.compiler.pass_manager import Passes
from pycomp.compiler.plugins.effect import in_effect
from pycomp.compiler.read import ModelSource
from pycomp.compiler.run import feeding, runtimes
from pycomp.compiler.run.execution import Build, execute
from pycomp.dialects.core import Array


def assert_same_results(
    source: "ModelSource | ModuleOp",
    pipeline: Passes,
    inputs: Mapping[str, Array] | None = None,
    *,
    plugins: api.Plugins = (),
    input_shapes: api.Shapes | None = None,
    dims: Mapping[str, int] | None = None,
    seed: int = 0,
    tolerance: float | None = None,
) -> ModuleOp:
    """Assert that a pipeline keeps a model's results, and give the program that it made.

    The source is a module, which stays as it is, or whatever `pycomp.load` takes. The interpreter
    runs it before the pipeline; the interpreter or, for lowered IR, the real runtime runs it after.
    """
    __tracebackhide__ = True
    build = Build(pipeline, api.load_plugins(plugins))
    if isinstance(source, ModuleOp):
        before = source
    else:
        before = api.load(source, input_shapes=input_shapes, dims=dims, plugins=build.extensions)
    build.apply(after := before.clone())
    with in_effect(build.extensions):
        verdict = check(
            before,
            None,
            after,
            build,
            lambda arrays: Ran(execute(after, arrays, build.extensions), 0),
            inputs=None if inputs is None else feeding.by_port(before, inputs),
            seed=seed,
            tolerance=tolerance,
        )
        if verdict.faults:
            raise AssertionError("\n".join(map(str, with_blame(verdict, before, None, build))))
    return after


def run_files(
    target: str,
    folder: api.StrPath,
    stem: str,
    inputs: Mapping[str, Array],
    *,
    plugins: api.Plugins = (),
) -> list[Array]:
    """Run compiled files once on their real runtime. The outputs come in the model's order."""
    extensions = api.load_plugins(plugins)
    return runtimes.run_files(target, Path(folder), stem, inputs, 1, extensions).outputs
