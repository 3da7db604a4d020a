"""Compile ONNX models for WebNN, OpenVINO and ncnn: a right model or a clear refusal."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pycomp.compiler.api import (
        compile,
        load,
        load_plugins,
        parse,
        run,
        run_passes,
        to_text,
        validate,
        write,
    )
    from pycomp.compiler.backend import Backend, Job, Ran, Runner
    from pycomp.compiler.formats.onnx.by_name import emit_node
    from pycomp.compiler.plugins.extensions import Extensions
    from pycomp.compiler.write.files import Compiled
    from pycomp.dialects.core.errors import CompileError, CompileWarning, Diagnostic, Node

__version__ = "0.1.0"
__all__ = [
    "Backend",
    "CompileError",
    "CompileWarning",
    "Compiled",
    "Diagnostic",
    "Extensions",
    "Job",
    "Node",
    "Ran",
    "Runner",
    "compile",
    "emit_node",
    "load",
    "load_plugins",
    "parse",
    "run",
    "run_passes",
    "to_text",
    "validate",
    "write",
]
_HOMES = (
    "pycomp.compiler.backend",
    "pycomp.dialects.core.errors",
    "pycomp.compiler.api",
    "pycomp.compiler.formats.onnx.by_name",
)


def __getattr__(name: str) -> object:
    """The compiler loads on first use, so that `pycomp --help` need not wait for it."""
    if name == "testing":
        return import_module("pycomp.testing")
    if name not in __all__:
        raise AttributeError(f"module 'pycomp' has no attribute {name!r}")
    modules = map(import_module, _HOMES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return [*__all__, "testing", "__version__"]
