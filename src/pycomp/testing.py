"""A test helper for authors of passes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from pycomp.compiler import api
from pycomp.compiler.check.execution import Build, execute
from pycomp.compiler.check.verdict import check
from pycomp.compiler.check.worker import Ran
from pycomp.dialects.core import Array

__all__ = ["assert_same_results"]


def assert_same_results(
    model: Any,
    pipeline: str,
    inputs: Mapping[str, Array] | None = None,
    *,
    plugins: Sequence[Path | str] = (),
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    dims: Mapping[str, int] | None = None,
    seed: int = 0,
    tolerance: float | None = None,
) -> ModuleOp:
    """Assert that a pipeline keeps a model's results, and give the program that it made.

    The model is a module, which stays as it is, or whatever `pycomp.load` takes. The interpreter
    runs it before the pipeline; the interpreter or, for lowered IR, the real runtime runs it after.
    """
    __tracebackhide__ = True
    build = Build(pipeline, list(map(Path, plugins)))
    before = model
    if not isinstance(model, ModuleOp):
        before = api.load(model, input_shapes=input_shapes, dims=dims, plugins=build.plugins)
    build.apply(after := before.clone())
    verdict = check(
        before,
        None,
        build,
        lambda arrays: Ran(execute(after, arrays), 0),
        inputs=inputs,
        seed=seed,
        tolerance=tolerance,
    )
    if verdict.faults:
        raise AssertionError("\n".join(map(str, verdict.faults)))
    return after
